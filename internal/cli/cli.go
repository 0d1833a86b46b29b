// Package cli is Remit's command line. A command parses its arguments, calls
// the service, and renders the result for a person or, with --json, a program.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/runner"
	"remit/internal/service"
	"remit/internal/supervisor"
)

// An app is one run of the command line.
type app struct {
	stdin          *os.File
	stdout, stderr *screen

	// The global flags, and those that several commands share.
	json   bool
	dir    string
	lease  string
	holder string
	owner  bool

	service *service.Service
	// status is the exit status, unless there is an error.
	status int
}

// Main runs the command line, and returns its exit status.
func Main(args []string) int {
	if len(args) == 1 && args[0] == supervisor.Command {
		if err := supervisor.Main(nil); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return exitFailure
		}
		return exitOK
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second Ctrl-C ends the process at once.
	context.AfterFunc(ctx, stop)

	a := &app{stdin: os.Stdin, stdout: newScreen(os.Stdout), stderr: newScreen(os.Stderr)}
	root := a.rootCommand()
	root.SetArgs(shelterText(root, args))
	cmd, err := root.ExecuteContextC(ctx)
	if a.service != nil {
		a.service.Close()
	}
	if err != nil {
		return a.fail(ctx, cmd, args, err)
	}
	return a.status
}

// The groups of commands in the help.
const (
	groupStart    = "start"
	groupRead     = "read"
	groupSteer    = "steer"
	groupContract = "contract"
)

// Commands returns the tree of commands, to be described and not to be run.
func Commands() *cobra.Command { return new(app).rootCommand() }

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "remit",
		Short: "Hand off a coding job; get back a tested, reviewed change",
		Long: `Remit runs a coding job in a supervised OpenCode process, in a private workspace.
It checks the result's scope, runs your tests, has a separate reviewer judge it,
and accepts only that exact tree. Your repository is only read until you apply.

JOB is an id, a unique prefix of one, or "last".`,
		Example: `  remit demo
  remit run "Fix the off-by-one in pagination" --check "go test ./..."
  remit diff last && remit accept last && remit apply last`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON object on stdout; progress goes to stderr")
	root.PersistentFlags().StringVarP(&a.dir, "directory", "C", ".", "work as if started in `DIR`")
	groups := []struct {
		id, title string
		commands  []*cobra.Command
	}{
		{groupStart, "Start:", []*cobra.Command{a.demoCommand(), a.initCommand(), a.doctorCommand(), a.runCommand(), a.batchCommand()}},
		{groupRead, "Read:", []*cobra.Command{a.listCommand(), a.showCommand(), a.waitCommand(), a.logsCommand(), a.diffCommand(), a.watchCommand(), a.reportCommand()}},
		{groupSteer, "Steer and finish:", []*cobra.Command{
			a.answerCommand(), a.reviseCommand(), a.reviewCommand(), a.stopCommand(),
			a.acceptCommand(), a.applyCommand(), a.verifyCommand(), a.discardCommand(), a.gcCommand(),
		}},
		{groupContract, "Missions and main agents:", []*cobra.Command{a.missionCommand(), a.leaseCommand(), a.auditCommand(), a.mcpCommand(), a.connectCommand(), a.guardCommand()}},
	}
	cobra.EnableCommandSorting = false
	for _, g := range groups {
		root.AddGroup(&cobra.Group{ID: g.id, Title: g.title})
		for _, cmd := range g.commands {
			cmd.GroupID = g.id
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(a.schemaCommand(), a.versionCommand())
	a.addCompletion(root)
	return root
}

// A commandError is an error of a command's work, and not of its usage.
type commandError struct{ error }

func (e commandError) Unwrap() error { return e.error }

// An action is what cobra runs for a command.
type action = func(*cobra.Command, []string) error

// action adapts the work of a command to cobra, and gives it the service.
func (a *app) action(run func(ctx context.Context, args []string) error) action {
	return func(cmd *cobra.Command, args []string) error {
		err := a.connect(os.Environ())
		if err == nil {
			err = run(cmd.Context(), args)
		}
		if err != nil {
			return commandError{err}
		}
		return nil
	}
}

func (a *app) connect(environ []string) (err error) {
	if a.dir, err = filepath.Abs(a.dir); err != nil {
		return fault.New(fault.InvalidArgument, "cannot find the working directory: %w", err).WithHint("change to one that exists")
	}
	if info, err := os.Stat(a.dir); err != nil || !info.IsDir() {
		return fault.New(fault.InvalidArgument, "%s is not a directory", a.dir).WithHint("check the argument of -C")
	}
	if a.holder != "" {
		if a.holder, err = service.ParseHolder(a.holder); err != nil {
			return err
		}
	}
	note := func(line string) { a.stderr.Println(line) }
	runner.ShowDebugLog(environ, note)
	a.service, err = service.New(a.dir, environ, note)
	return err
}

// path resolves a file argument, as git does, against the directory of -C.
func (a *app) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(a.dir, name)
}

func (a *app) leaseFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.lease, "lease", "", "act under this `LEASE`, instead of taking a fresh one")
	a.holderFlag(cmd)
}

func (a *app) holderFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.holder, "holder", "", "the `NAME` for a lease that this takes (default \"cli\")")
}

func (a *app) ownerFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.owner, "owner", false, "act as the owner, without being asked to confirm")
}

func (a *app) caller() service.Caller {
	c := service.Caller{Holder: a.holder, Lease: contract.LeaseID(a.lease)}
	if a.owner {
		c.Owner = service.ByFlag
	}
	return c
}
