package git

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"

	"remit/internal/debuglog"
	"remit/internal/fault"
)

// An Error reports a git command that ran and failed.
type Error struct {
	Command string
	Exit    int
	Stderr  string
}

func (e *Error) Error() string {
	return fmt.Sprintf("git %s: exit %d: %s", e.Command, e.Exit, e.Stderr)
}

// answeredNo reports whether git exited with 1, by which a query says no.
func answeredNo(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Exit == 1
}

// A command is one run of git.
type command struct {
	*exec.Cmd
	ctx    context.Context
	name   string
	stderr strings.Builder
}

func (r Repo) command(ctx context.Context, args ...string) *command {
	c := &command{Cmd: exec.CommandContext(ctx, "git", slices.Concat(r.flags, args)...), ctx: ctx, name: args[0]}
	c.Dir, c.Env, c.Stderr = r.dir, r.env, &c.stderr
	return c
}

// run runs c to its end.
func (c *command) run() error { return c.explain(debuglog.Run(c.Cmd)) }

// explain words the result of starting or awaiting c.
func (c *command) explain(err error) error {
	switch exit, exited := errors.AsType[*exec.ExitError](err); {
	case err == nil:
		return nil
	case c.ctx.Err() != nil:
		return fmt.Errorf("git %s: %w", c.name, c.ctx.Err())
	case exited:
		return &Error{Command: c.name, Exit: exit.ExitCode(), Stderr: strings.TrimSpace(c.stderr.String())}
	case errors.Is(err, exec.ErrNotFound):
		return fault.New(fault.Unavailable, "git is not on PATH").WithHint(installHint)
	}
	return fmt.Errorf("git %s: %w", c.name, err)
}

// output runs git to its end. It returns what git printed even if git failed.
func (r Repo) output(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	var stdout strings.Builder
	c := r.command(ctx, args...)
	c.Stdin, c.Stdout = stdin, &stdout
	err := c.run()
	return stdout.String(), err
}

// A coprocess is a running command that is written to and read from.
type coprocess struct {
	cmd   *command
	stdin io.Closer
	in    *bufio.Writer
	out   *bufio.Reader
	ended func(error)
}

const pipeBuffer = 64 << 10

func (r Repo) start(ctx context.Context, args ...string) (*coprocess, error) {
	c := r.command(ctx, args...)
	stdin, err := c.StdinPipe()
	if err != nil {
		return nil, c.explain(err)
	}
	stdout, err := c.StdoutPipe()
	if err != nil {
		return nil, c.explain(err)
	}
	ended := debuglog.Cmd(c.Cmd)
	if err := c.Start(); err != nil {
		ended(err)
		return nil, c.explain(err)
	}
	return &coprocess{c, stdin, bufio.NewWriterSize(stdin, pipeBuffer), bufio.NewReaderSize(stdout, pipeBuffer), ended}, nil
}

// finish lets git end in its own time.
func (d *coprocess) finish() error {
	d.stdin.Close()
	err := d.cmd.Wait()
	d.ended(err)
	return d.cmd.explain(err)
}

// abort ends git because of cause. If git had failed first, cause is a mere
// symptom, and abort returns git's error in its place.
func (d *coprocess) abort(cause error) error {
	_ = d.cmd.Process.Kill() // It may be gone already.
	err := d.finish()
	if e, ok := errors.AsType[*Error](err); err == nil || ok && e.Exit < 0 && e.Stderr == "" {
		return cause
	}
	return err
}

// records splits the output of a command that ran with -z.
func records(out string) []string {
	fields := strings.Split(out, "\x00")
	return fields[:len(fields)-1]
}

// terminated returns items as input, each followed by end.
func terminated[S ~string](items []S, end byte) *bytes.Buffer {
	var b bytes.Buffer
	for _, item := range items {
		b.WriteString(string(item))
		b.WriteByte(end)
	}
	return &b
}
