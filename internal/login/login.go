// Package login asks the user's login shell for their PATH and their git identity.
// A terminal has those, but a program that another program has started may not.
package login

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"remit/internal/debuglog"
	"remit/internal/environ"
)

// names are the variables that are taken from a login shell.
var names = []string{
	"PATH", "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "EMAIL",
}

// replyVariable names the file to which the shell writes its answer. On stdout, the answer would be
// mixed with whatever the start-up files print.
const replyVariable = "REMIT_LOGIN_REPLY"

// Timeout is how long one run of a shell is worth waiting for.
const Timeout = 4 * time.Second

// An Environment holds the variables that a login shell reported. The zero value adds nothing.
type Environment struct {
	// Shell is the program that was asked.
	Shell  string
	values map[string]string
}

// Ask runs the login shell of the user with the given environment. It tries an
// interactive one first, which is where version managers set PATH, and then a
// plain one. Each has no input and no terminal, and is killed after patience.
func Ask(ctx context.Context, env []string, patience time.Duration) (Environment, error) {
	if _, nested := environ.Lookup(env, replyVariable); nested {
		return Environment{}, errors.New("a login shell that Remit is asking has started Remit")
	}
	shell := environ.Get(env, "SHELL")
	if shell == "" {
		shell = accountShell(ctx)
	}
	values, err := run(ctx, env, patience, shell, "-i")
	if err != nil {
		values, err = run(ctx, env, patience, shell)
	}
	if err != nil {
		err = fmt.Errorf("the login shell %s gave no environment: %w", shell, err)
	}
	return Environment{Shell: shell, values: values}, err
}

func run(
	ctx context.Context, env []string, patience time.Duration, shell string, flags ...string,
) (map[string]string, error) {
	reply, err := os.CreateTemp("", "remit-login-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(reply.Name())
	reply.Close()

	// The C shells accept -l only as the sole option. The dash before their name has the same effect.
	if !strings.HasSuffix(shell, "csh") {
		flags = append([]string{"-l"}, flags...)
	}
	// Every shell, even fish, parses this command in the same way. The quoted part is left to sh.
	script := fmt.Sprintf(`exec /bin/sh -c 'printf "%%s\0" "$%s" >"$%s"'`, strings.Join(names, `" "$`), replyVariable)
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := exec.CommandContext(limited, shell, append(flags, "-c", script)...)
	cmd.Args[0] = "-" + filepath.Base(shell)
	cmd.Dir = "/"
	cmd.Env = append(slices.Clone(env), replyVariable+"="+reply.Name())
	// With a session of its own, an interactive shell cannot take the terminal.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	runErr := debuglog.Run(cmd)

	text, err := os.ReadFile(reply.Name())
	fields := strings.Split(string(text), "\x00")
	switch {
	case len(fields) == len(names)+1:
		values := map[string]string{}
		for i, name := range names {
			values[name] = fields[i]
		}
		return values, nil
	case limited.Err() != nil:
		return nil, fmt.Errorf("it did not finish within %s", patience)
	case err != nil || runErr != nil:
		return nil, errors.Join(err, runErr)
	}
	return nil, errors.New("it exited without running its command")
}

// Additions returns the variables that e adds to env: those that env lacks, and env's PATH followed by
// any further absolute directories of e's PATH.
func (e Environment) Additions(env []string) map[string]string {
	additions := map[string]string{}
	for name, value := range e.values {
		own, set := environ.Lookup(env, name)
		if name == "PATH" {
			value, set = extendPath(own, value), false
		}
		if !set && value != own {
			additions[name] = value
		}
	}
	return additions
}

// Extend returns a copy of env with the [Environment.Additions] of e.
func (e Environment) Extend(env []string) []string {
	extended := slices.Clone(env)
	for name, value := range e.Additions(env) {
		extended = slices.DeleteFunc(extended, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
		extended = append(extended, name+"="+value)
	}
	return extended
}

func extendPath(own, more string) string {
	dirs := filepath.SplitList(own)
	for _, dir := range filepath.SplitList(more) {
		if filepath.IsAbs(dir) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return strings.Join(dirs, string(filepath.ListSeparator))
}

// accountShell returns the shell in the user's passwd entry, or else sh.
func accountShell(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	uid := strconv.Itoa(os.Getuid())
	// Only the system's own tool knows the accounts of a directory service.
	cmd := exec.CommandContext(ctx, "/usr/bin/getent", "passwd", uid)
	if runtime.GOOS == "darwin" {
		cmd = exec.CommandContext(ctx, "/usr/bin/id", "-P", uid)
	}
	ended := debuglog.Cmd(cmd)
	entries, err := cmd.Output()
	ended(err)
	if err != nil {
		entries, _ = os.ReadFile("/etc/passwd") // If this fails too, the shell is sh.
	}
	for line := range strings.Lines(string(entries)) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if shell := fields[len(fields)-1]; len(fields) >= 7 && fields[2] == uid && shell != "" {
			return shell
		}
	}
	return "/bin/sh"
}
