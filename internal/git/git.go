// Package git is a small, exact API over the git program, 2.39 or later.
//
// Paths are raw bytes with slashes, never patterns. No command runs a hook or
// a file system monitor, takes an optional lock, or uses the network.
package git

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"remit/internal/debuglog"
	"remit/internal/fault"
)

// A Repo says where, and under whose configuration, git runs.
type Repo struct {
	dir   string
	flags []string
	env   []string
}

// repoVariables would point git at another repository than the one in its
// directory, or change what a path means. Git sets them for hooks and aliases.
var repoVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX",
	"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_NAMESPACE",
	"GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_CONFIG", "GIT_ATTR_SOURCE",
	"GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS",
}

// User returns the repository that git finds from dir, under the user's own
// configuration.
func User(dir string) Repo {
	return newRepo(dir, func(name string) bool { return slices.Contains(repoVariables, name) })
}

// Nested returns the repository whose work tree is exactly dir. Unlike [User],
// it never falls back on a repository that encloses dir.
func Nested(dir string) Repo {
	return User(dir).with("--git-dir=.git", "--work-tree=.")
}

// Private returns the repository at the absolute path gitDir, out of reach of
// the user's and the system's configuration and of all GIT_ variables.
func Private(gitDir string) Repo {
	return newRepo(gitDir, func(name string) bool { return strings.HasPrefix(name, "GIT_") }).
		withEnv("GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_ATTR_NOSYSTEM=1").
		with("--git-dir="+gitDir, "-c", "core.attributesFile=/dev/null", "-c", "core.excludesFile=/dev/null")
}

func newRepo(dir string, drop func(variable string) bool) Repo {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return drop(name)
	})
	// Git before 2.39.4 ignores GIT_NO_LAZY_FETCH, so no protocol is allowed either.
	return Repo{dir: dir, env: env}.
		withEnv("LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none").
		with("-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null")
}

// Over returns r with the absolute path dir as its work tree.
func (r Repo) Over(dir string) Repo {
	r.dir = dir
	return r.with("--work-tree=" + dir)
}

func (r Repo) with(flags ...string) Repo {
	r.flags = slices.Concat(r.flags, flags)
	return r
}

func (r Repo) withEnv(pairs ...string) Repo {
	r.env = slices.Concat(r.env, pairs)
	return r
}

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
	c.Dir = r.dir
	c.Env = r.env
	c.Stderr = &c.stderr
	return c
}

// explain turns the error from starting or awaiting c into one for the caller.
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

// run runs git to its end. Either stream may be nil.
func (r Repo) run(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	c := r.command(ctx, args...)
	c.Stdin, c.Stdout = stdin, stdout
	return c.explain(debuglog.Run(c.Cmd))
}

// output runs git to its end. It returns what git printed even if git failed.
func (r Repo) output(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	var stdout strings.Builder
	err := r.run(ctx, stdin, &stdout, args...)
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
	stdin, errIn := c.StdinPipe()
	stdout, errOut := c.StdoutPipe()
	if err := errors.Join(errIn, errOut); err != nil {
		return nil, c.explain(err)
	}
	ended := debuglog.Cmd(c.Cmd)
	if err := c.Start(); err != nil {
		ended(err)
		return nil, c.explain(err)
	}
	in, out := bufio.NewWriterSize(stdin, pipeBuffer), bufio.NewReaderSize(stdout, pipeBuffer)
	return &coprocess{c, stdin, in, out, ended}, nil
}

// finish closes git's input, and waits for it to exit.
func (d *coprocess) finish() error {
	d.stdin.Close()
	err := d.cmd.Wait()
	d.ended(err)
	return d.cmd.explain(err)
}

// abort kills git and returns cause. If git had already failed, cause is only a symptom, and abort
// returns git's error instead.
func (d *coprocess) abort(cause error) error {
	_ = d.cmd.Process.Kill() // It may be gone already.
	err := d.finish()
	e, failed := errors.AsType[*Error](err)
	killed := failed && e.Exit < 0 && e.Stderr == ""
	if err == nil || killed {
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

const installHint = "install git 2.39 or later, and put it first on PATH"

// Version returns the version of the git on PATH, such as "2.39.5".
// A git that is missing or too old is [fault.Unavailable].
func Version(ctx context.Context) (string, error) {
	out, err := User("/").output(ctx, nil, "version")
	if err != nil {
		return "", err
	}
	version := strings.TrimSpace(strings.TrimPrefix(out, "git version "))
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil {
		return "", fault.New(fault.Unavailable, "git reports the unknown version %q", version).WithHint(installHint)
	}
	if major < 2 || major == 2 && minor < 39 {
		return "", fault.New(fault.Unavailable, "git %s is too old", version).WithHint(installHint)
	}
	return version, nil
}

// line returns the only line that a command prints.
func (r Repo) line(ctx context.Context, args ...string) (string, error) {
	out, err := r.output(ctx, nil, args...)
	return strings.TrimSuffix(out, "\n"), err
}
