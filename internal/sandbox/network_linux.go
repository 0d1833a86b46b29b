package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"remit/internal/debuglog"
)

const (
	// nsenter puts a command in a network. Go cannot: only a process with one thread may join a user namespace.
	nsenter = "nsenter"
	// handoverFD is the socket on which [runNetwork] sends its files.
	handoverFD = 3
)

// openNetwork has bubblewrap create the namespaces for a helper process, which sends them back and
// exits. Commands join them later through nsenter. They cannot run below this bubblewrap, since Ubuntu
// would not let it start another.
func openNetwork(ctx context.Context, self string, ports []uint16) (*Network, error) {
	if _, err := exec.LookPath(nsenter); err != nil {
		return nil, fmt.Errorf("it needs nsenter, from the package util-linux: %w", err)
	}
	// With --dev, bubblewrap would make two user namespaces, and map the user to root in the one that we keep.
	args := []string{"--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "--cap-drop", "ALL"}
	if slices.ContainsFunc(ports, func(port uint16) bool { return 0 < port && port < 1024 }) {
		args = append(args, "--cap-add", "CAP_NET_BIND_SERVICE")
	}
	args = append(args, "--", self, networkMode)
	for _, port := range ports {
		args = append(args, strconv.Itoa(int(port)))
	}
	files, err := filesFrom(briefBubblewrap(ctx, "bwrap", args), 1+len(ports))
	if err != nil {
		return nil, errors.Join(ctx.Err(), err)
	}
	defer closeFiles(files[1:])

	n := &Network{netNS: files[0]}
	owner, err := unix.IoctlRetInt(int(n.netNS.Fd()), unix.NS_GET_USERNS) // It is closed on exec.
	if err != nil {
		return nil, errors.Join(os.NewSyscallError("ioctl NS_GET_USERNS", err), n.Close())
	}
	n.userNS = os.NewFile(uintptr(owner), "user namespace")
	for _, file := range files[1:] {
		listener, err := net.FileListener(file)
		if err != nil {
			return nil, errors.Join(err, n.Close())
		}
		n.Listeners = append(n.Listeners, listener)
	}
	return n, nil
}

// filesFrom runs cmd, and returns the count files that it sends on [handoverFD].
func filesFrom(cmd *exec.Cmd, count int) ([]*os.File, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	defer unix.Close(fds[0])
	far := os.NewFile(uintptr(fds[1]), "handover")

	var output strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.ExtraFiles = "/", []string{}, &output, []*os.File{far}
	ended := debuglog.Cmd(cmd)
	err = cmd.Start()
	far.Close()
	if err != nil {
		ended(err)
		return nil, err
	}
	files, err := receiveFiles(fds[0], count)
	_ = unix.Shutdown(fds[0], unix.SHUT_RD) // A sender that is not done must not wait for us.
	failure := cmd.Wait()
	ended(failure)
	if failure != nil {
		err = fmt.Errorf("%w: %s", failure, strings.TrimSpace(output.String()))
	}
	if err != nil {
		closeFiles(files)
		return nil, err
	}
	return files, nil
}

// receiveFiles receives count files. With an error, it returns those that came before it.
func receiveFiles(socket, count int) (files []*os.File, err error) {
	for range count {
		file, err := receiveFile(socket)
		if err != nil {
			return files, err
		}
		files = append(files, file)
	}
	return files, nil
}

func receiveFile(socket int) (*os.File, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := unix.Recvmsg(socket, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("recvmsg", err)
	}
	messages, err := unix.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) == 0 {
		return nil, errors.Join(io.ErrUnexpectedEOF, err)
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(fds) == 0 {
		return nil, errors.Join(io.ErrUnexpectedEOF, err)
	}
	return os.NewFile(uintptr(fds[0]), "received"), nil
}

func closeFiles(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// runNetwork sends this process's network namespace, and then a listener for each of ports.
func runNetwork(ports []string) error {
	namespace, err := os.Open("/proc/self/ns/net")
	if err != nil {
		return err
	}
	listeners := make([]*os.File, len(ports))
	// The fixed ports go first, or the kernel might choose one of them as a free one.
	for _, fixed := range []bool{true, false} {
		for i, port := range ports {
			if (port != "0") == fixed {
				if listeners[i], err = listen(port); err != nil {
					return err
				}
			}
		}
	}
	for _, file := range append([]*os.File{namespace}, listeners...) {
		err := unix.Sendmsg(handoverFD, []byte{0}, unix.UnixRights(int(file.Fd())), nil, 0)
		file.Close()
		if err != nil {
			return os.NewSyscallError("sendmsg", err)
		}
	}
	return nil
}

func listen(port string) (*os.File, error) {
	listener, err := net.Listen("tcp4", net.JoinHostPort("127.0.0.1", port))
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	return listener.(*net.TCPListener).File()
}

// enter returns the command line, up to the program, that runs a program in n. The command line is
// valid until release is called, even if n is closed meanwhile.
//
// nsenter opens the namespaces through /proc, so the program inherits no descriptor for them. The
// paths name duplicates of n's descriptors, because after Close the original numbers could be reused
// for another network.
func (n *Network) enter() (argv []string, release func(), err error) {
	self, err := os.Readlink("/proc/self")
	if err != nil {
		return nil, nil, err
	}
	user, errUser := duplicate(n.userNS)
	network, errNetwork := duplicate(n.netNS)
	release = func() { closeFiles([]*os.File{user, network}) }
	if err := errors.Join(errUser, errNetwork); err != nil {
		release()
		return nil, nil, err
	}
	path := func(file *os.File) string { return fmt.Sprintf("/proc/%s/fd/%d", self, file.Fd()) }
	argv = []string{nsenter, "--user=" + path(user), "--net=" + path(network), "--preserve-credentials", "--"}
	return argv, release, nil
}

func duplicate(file *os.File) (*os.File, error) {
	raw, err := file.SyscallConn()
	if err != nil {
		return nil, err
	}
	var copied int
	if raw.Control(func(fd uintptr) { copied, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) }) != nil {
		return nil, os.ErrClosed
	}
	if err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	return os.NewFile(uintptr(copied), file.Name()), nil
}
