package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/lists"
	"remit/internal/proc"
	"remit/internal/service"
)

func (a *app) shellCommand() *cobra.Command {
	var req service.ShellRequest
	cmd := &cobra.Command{
		Use:   "shell JOB [-- COMMAND...]",
		Short: "As the owner, open a shell or run a command in a job's sandbox",
		Long: `See what a job sees: its sandbox, paths, variables, git, home and services.
The shell opens in the builder's workspace. If you edit a file there, the job needs a
new review. With --checks it opens in a throwaway copy of the latest snapshot instead,
which also works while the job runs.

COMMAND is a program and its arguments, or one quoted command line. The exit
status is the command's.`,
		Example: `  remit shell last
  remit shell 7k2m --checks -- go test ./...
  remit shell last --owner -- 'env | sort'`,
		Args: func(cmd *cobra.Command, args []string) error {
			own := len(args)
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				own = dash
			}
			if own > 1 {
				return fmt.Errorf("%.60q is one argument too many; put -- before a command", args[1])
			}
			return errors.Join(
				arguments(1, 1)(cmd, args[:own]), refuseIf(a.json, "shell has no --json: its output is the command's"),
			)
		},
		RunE: a.action(func(ctx context.Context, args []string) error { return a.shell(ctx, args[0], req, args[1:]) }),
	}
	cmd.Flags().BoolVar(&req.Checks, "checks", false, "open a throwaway copy, as the checks would find it")
	return with(cmd, a.ownerFlag)
}

func (a *app) shell(ctx context.Context, ref string, req service.ShellRequest, words []string) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	// A reader that has gone must not end Remit before it has closed the shell.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	// Resolve the id first: another job may become "last" while the owner is asked to confirm.
	id, err := a.service.Identify(ctx, ref)
	if err != nil {
		return err
	}
	req.Quiet = !a.stderr.terminal
	sh, err := asOwnerIfNeeded(ctx, a, func(c service.Caller) (*service.Shell, error) {
		return a.service.OpenShell(ctx, c, string(id), req)
	})
	if err != nil {
		return err
	}
	defer func() {
		if err := sh.Close(ctx); err != nil {
			a.complain(api.ErrorOf(fault.From(err))) // The exit status stays the command's.
		}
	}()
	for _, failure := range sh.Failures {
		if output := failure.Result.Output; strings.Contains(output, "\n") {
			a.stderr.Println(output)
		}
		a.stderr.Println(caution.Render("remit:"), failure.Error()+"; the shell opens without it")
	}

	run, command := a.runPiped, proc.Command{Argv: shellArgv(sh, words), Stdin: a.stdin}
	if a.interactive() && term.IsTerminal(int(a.stdout.file.Fd())) {
		run = a.runOnTerminal
		a.stderr.Println(caution.Render("remit:"), describeShell(sh, req))
	} else if sh.InCopy && !req.Checks {
		a.stderr.Println(caution.Render("remit:"), describeShell(sh, req)) // An edit may be meant to last.
	}
	exit, err := run(ctx, sh, command)
	if exit.StartError != "" {
		a.stderr.Println(bad.Render("remit:"), plain(exit.StartError))
	}
	a.status = exit.Code
	return err
}

// openShell is a script that starts bash, or else sh, with its argument as the prompt. The usual prompt would
// look like a shell in the owner's checkout. No rc file is read.
const openShell = `export PS1="$1"; command -v bash >/dev/null && exec bash --norc; exec sh`

func shellArgv(sh *service.Shell, words []string) []string {
	switch len(words) {
	case 0:
		return []string{"/bin/sh", "-c", openShell, "sh", fmt.Sprintf("(remit %s) ${PWD##*/}$ ", sh.Job)}
	case 1:
		return contract.Command(words[0]).Argv()
	}
	return words
}

// describeShell says in a line where a shell is, and what the checks are.
func describeShell(sh *service.Shell, req service.ShellRequest) string {
	place, edits := "the builder's workspace", "An edit here needs a new review."
	if req.Checks {
		place, edits = "a copy of the checks' workspace", "Nothing here is kept."
	} else if sh.InCopy {
		place, edits = "a copy of the builder's workspace", "Nothing here is kept, since "+sh.Uneditable+"."
	}
	text := fmt.Sprintf("job %s, in %s at %s (sandbox: %s). %s", sh.Job, place, sh.Dir, sh.Level, edits)
	if sh.HasServices {
		text += " The project's other jobs wait for its services."
	}
	if len(sh.Checks) == 0 {
		return plain(text + " It has no checks.")
	}
	return plain(text + " Checks: " + strings.Join(lists.Map(sh.Checks, func(c contract.Check) string {
		if c.Dir != "" {
			return fmt.Sprintf("`%s` in %s", c.Run, c.Dir)
		}
		return fmt.Sprintf("`%s`", c.Run)
	}), ", "))
}

// runPiped runs c on Remit's own stdout and stderr. If the reader of either goes away, the command ends as if
// by SIGPIPE.
func (a *app) runPiped(ctx context.Context, sh *service.Shell, c proc.Command) (proc.Exit, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	c.Stdout, c.Stderr = watchedWriter{a.stdout.file, stop}, watchedWriter{a.stderr.file, stop}
	exit, err := sh.Run(ctx, c)
	if errors.Is(err, syscall.EPIPE) {
		return proc.Exit{Code: 128 + int(syscall.SIGPIPE)}, nil
	}
	return exit, err
}

// A watchedWriter calls failed with the error of each write that fails.
type watchedWriter struct {
	to     io.Writer
	failed func(error)
}

func (w watchedWriter) Write(p []byte) (int, error) {
	n, err := w.to.Write(p)
	if err != nil {
		w.failed(err)
	}
	return n, err
}

// runOnTerminal runs c on a terminal of its own, and relays between that and the owner's terminal. Given the
// owner's terminal, a command could type into the shell that started Remit.
func (a *app) runOnTerminal(ctx context.Context, sh *service.Shell, c proc.Command) (proc.Exit, error) {
	fd := int(a.stdin.Fd())
	size := func() (s proc.Size) {
		s.Columns, s.Rows, _ = term.GetSize(fd) // Programs take 0 for unknown.
		return s
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)

	modes, err := term.MakeRaw(fd)
	if err != nil {
		return proc.Exit{}, fmt.Errorf("set up the terminal: %w", err)
	}
	defer func() { _ = term.Restore(fd, modes) }() // It may have hung up.
	c.Stdout, c.Terminal = a.stdout.file, &proc.Terminal{Size: size, Resized: resized}
	return sh.Run(ctx, c)
}
