package proc

import (
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

// Keep makes the calling process the keeper of one command for the [Run] that
// started it. It starts the command by calling start, such as [exec.Cmd.Start].
//
// When the command exits, the starter cancels or dies, or TERM arrives, Keep
// sends TERM to every process below it, and two seconds later KILL. It returns
// nil only when none is left; the process must then exit with status 0, and
// otherwise with another.
func Keep(start func(*exec.Cmd) error) error {
	line, err := openLifeline(lifelineFD)
	if err != nil {
		return fmt.Errorf("open the lifeline: %w", err)
	}
	if err := adoptOrphans(); err != nil {
		return fmt.Errorf("become a subreaper: %w", err)
	}
	stop := make(chan os.Signal, 1)
	// A terminal's relay gets SIGPIPE once the starter has died.
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE)
	orders, resized := make(chan order), make(chan Size)
	go func() {
		var o order
		if line.in.Decode(&o) == nil {
			orders <- o
			for size := (Size{}); line.in.Decode(&size) == nil; size = (Size{}) {
				resized <- size
			}
		}
		stop <- syscall.SIGHUP
	}()
	line.send(greeting{PID: os.Getpid()})

	var o order
	select {
	case <-stop:
		line.send(Exit{Code: signalled(syscall.SIGTERM)})
		return nil
	case o = <-orders:
	}
	cmd, awaitOutput, err := o.carryOut(start, resized)
	if err != nil {
		line.send(notStarted(err))
		return nil
	}

	var tree family
	go tree.follow(cmd.Process.Pid)
	exited, childless := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(childless)
		collectChildren(cmd.Process.Pid, func(code int) {
			line.send(Exit{Code: code})
			if !o.Daemon || code != 0 {
				close(exited)
			}
		})
	}()
	var idle <-chan struct{}
	if seesOrphans { // Or else a daemon is no child, and may well be running.
		idle = childless
	}
	select {
	case <-exited:
	case <-idle:
	case <-stop:
	}
	if o.Terminal {
		tree.signal(syscall.SIGHUP) // An interactive shell ignores TERM.
	}
	tree.stop(childless)
	awaitOutput()
	return nil
}

// carryOut starts the command.
func (o order) carryOut(
	start func(*exec.Cmd) error, resized <-chan Size,
) (cmd *exec.Cmd, awaitOutput func(), err error) {
	for i := range o.Locks {
		syscall.CloseOnExec(firstLockFD + i)
	}
	// The program is looked up from there too.
	if err := os.Chdir(cmp.Or(o.Subdir, ".")); err != nil {
		return nil, nil, err
	}
	cmd = command(o.Argv)
	if !o.Terminal {
		return cmd, func() {}, start(cmd)
	}
	awaitOutput, err = startOnTerminal(cmd, start, o.Size, resized)
	return cmd, awaitOutput, err
}

func command(argv []string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil // A relative entry in PATH means what it means to a shell.
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	// A script's "kill 0" must not reach the keeper.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// notStarted describes a failure to start, with the code that a shell would give.
func notStarted(err error) Exit {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return Exit{Code: 127, StartError: err.Error()}
	}
	return Exit{Code: 126, StartError: err.Error()}
}

// collectChildren waits for children until there are none, and calls exited
// with the exit code of the one named.
func collectChildren(command int, exited func(code int)) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return
		case pid == command:
			command = 0 // An orphan may be given the same pid.
			if status.Signaled() {
				exited(signalled(status.Signal()))
			} else {
				exited(status.ExitStatus())
			}
		}
	}
}

// stop returns when nothing is left below this process.
func (f *family) stop(childless <-chan struct{}) {
	// A stopped process acts on TERM only once it is continued.
	f.signal(syscall.SIGTERM, syscall.SIGCONT)
	deadline := time.Now().Add(grace)
	for {
		select {
		case <-childless:
			if seesOrphans || len(f.members()) == 0 {
				return
			}
			time.Sleep(pollInterval)
		case <-time.After(pollInterval):
		}
		if time.Now().After(deadline) {
			f.signal(syscall.SIGKILL)
		}
	}
}

// signal signals every process below this one, and no other.
func (f *family) signal(signals ...syscall.Signal) {
	if os.Getpid() == 1 {
		// The whole namespace is ours. An error means that it is empty.
		for _, sig := range signals {
			_ = syscall.Kill(-1, sig)
		}
		return
	}
	for _, p := range f.members() {
		p.signal(signals...)
	}
}

// Where a keeper finds its end of the lifeline, and any [Command.Locks].
const (
	lifelineFD  = 3
	firstLockFD = 4
)

// A lifeline joins a starter and its keeper. It carries a [greeting] to the
// starter, an [order] to the keeper, and an [Exit] back. The order is the
// permission to run, and each new [Size] of a terminal follows it. The end of
// input tells the keeper to stop.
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
