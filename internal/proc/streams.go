package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"time"
)

// maxBuffered is the most that a pipe holds unless root has raised the limit.
const maxBuffered = 1 << 20

// streams are the starter's ends of a command's standard pipes. The pipes of [exec.Cmd] will not do:
// they either wait for a process that has survived the command, or lose the output that a slow reader
// has not taken yet.
type streams struct {
	stdin, stdout, stderr *os.File
	copying               sync.WaitGroup
}

// startWithStreams starts cmd on new pipes, with one for both outputs if merged.
func startWithStreams(cmd *exec.Cmd, merged bool) (*streams, error) {
	stdin, toStdin, errIn := os.Pipe()
	fromStdout, stdout, errOut := os.Pipe()
	fromStderr, stderr, errErr := os.Pipe()
	defer closeAll(stdin, stdout, stderr)

	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	if merged {
		cmd.Stdout = stderr
	}
	err := errors.Join(errIn, errOut, errErr)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		closeAll(toStdin, fromStdout, fromStderr)
		return nil, err
	}
	return &streams{stdin: toStdin, stdout: fromStdout, stderr: fromStderr}, nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}

func sameWriter(a, b io.Writer) bool {
	return a != nil && reflect.ValueOf(a).Comparable() && a == b
}

// connect starts copying between the pipes and c's reader and writers.
func (s *streams) connect(c Command) {
	go func() {
		defer s.stdin.Close()
		if c.Stdin != nil {
			_, _ = io.Copy(s.stdin, c.Stdin) // A command need not read its input.
		}
	}()
	s.copying.Go(func() { pump(c.Stdout, s.stdout) })
	s.copying.Go(func() { pump(c.Stderr, s.stderr) })
}

// close delivers the output that is already written, and closes the pipes.
func (s *streams) close() {
	s.stdin.Close()
	_ = s.stdout.SetReadDeadline(time.Now())
	_ = s.stderr.SetReadDeadline(time.Now())
	s.copying.Wait()
	closeAll(s.stdout, s.stderr)
}

// pump copies pipe to w until it ends or its deadline passes.
func pump(w io.Writer, pipe *os.File) {
	if w == nil {
		w = io.Discard
	}
	switch _, err := io.Copy(struct{ io.Writer }{w}, pipe); {
	case errors.Is(err, os.ErrDeadlineExceeded):
		drain(w, pipe)
	case err != nil:
		// The command must not block on a full pipe.
		_, _ = io.Copy(io.Discard, pipe)
	}
}

// drain copies what pipe holds to w, and waits for nothing more.
func drain(w io.Writer, pipe *os.File) {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		buf := make([]byte, 64<<10)
		for left := maxBuffered; left > 0; {
			n, _ := syscall.Read(int(fd), buf)
			if n <= 0 {
				return
			}
			if _, err := w.Write(buf[:n]); err != nil {
				return
			}
			left -= n
		}
	})
}

// explain adds to err what the keeper or its wrapper printed.
func (s *streams) explain(err error) error {
	var output strings.Builder
	drain(&output, s.stderr)
	if text := strings.TrimSpace(output.String()); text != "" {
		return fmt.Errorf("%w: %s", err, text)
	}
	return err
}
