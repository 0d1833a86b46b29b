package proc

import (
	"encoding/gob"
	"net"
	"os"
	"syscall"
)

// Where a keeper finds its end of the lifeline, and any [Command.Locks].
const (
	lifelineFD  = 3
	firstLockFD = 4
)

// A lifeline is the connection between a starter, which is the process that calls [Run], and its
// keeper. The keeper sends a [greeting]. The starter answers with an [order], which permits the
// command to run, and then sends each new [Size] of a terminal. The keeper sends an [Exit] when the
// command ends. When its input ends, the keeper stops the command.
//
// It is a socket because a command could reopen a pipe through /proc, and so
// keep it open after the starter's death.
type lifeline struct {
	conn *net.UnixConn
	in   *gob.Decoder
	out  *gob.Encoder
}

// An order is what a keeper needs of a [Command].
type order struct {
	Argv     []string
	Subdir   string
	Daemon   bool
	Locks    int
	Terminal bool
	Size     Size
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
