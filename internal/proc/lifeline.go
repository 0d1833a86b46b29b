package proc

import (
	"encoding/gob"
	"net"
	"os"
	"syscall"
)

// lifelineFD is where a keeper finds its end of the lifeline.
const lifelineFD = 3

// A lifeline joins a starter and its keeper. It carries a [greeting] to the
// starter, the command's arguments to the keeper, and an [Exit] back. The
// arguments are the permission to run; the end of input is the order to stop.
//
// It is a socket because a command could reopen a pipe through /proc, and so
// keep it open after the starter's death.
type lifeline struct {
	conn *net.UnixConn
	in   *gob.Decoder
	out  *gob.Encoder
}

// A greeting says that a keeper is ready.
type greeting struct {
	PID int // in the keeper's own namespace
}

// newLifeline returns the starter's end, and the file to hand to the keeper.
func newLifeline() (*lifeline, *os.File, error) {
	// Darwin has no SOCK_CLOEXEC.
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	far := os.NewFile(uintptr(fds[1]), "lifeline")
	line, err := openLifeline(fds[0])
	if err != nil {
		far.Close()
		return nil, nil, err
	}
	return line, far, nil
}

// openLifeline replaces fd with a descriptor that no child inherits.
func openLifeline(fd int) (*lifeline, error) {
	file := os.NewFile(uintptr(fd), "lifeline")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		conn.Close()
		return nil, syscall.EPROTOTYPE
	}
	return &lifeline{conn: socket, in: gob.NewDecoder(socket), out: gob.NewEncoder(socket)}, nil
}

// send fails only if the other side is dead, which the next read will show.
func (l *lifeline) send(message any) { _ = l.out.Encode(message) }

// cut ends the keeper's input, as the starter's death would.
func (l *lifeline) cut() { _ = l.conn.CloseWrite() }
