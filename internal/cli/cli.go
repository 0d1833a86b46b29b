// Package cli is Remit's command line. A command parses its arguments, calls
// the service, and renders the result for a person or, with --json, a program.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/runner"
	"remit/internal/service"
	"remit/internal/store"
	"remit/internal/supervisor"
)

// An app is one run of the command line.
type app struct {
	stdin          *os.File
	stdout, stderr *screen

	// The global flags, and those that several commands share.
	json      bool
	dir       string
	lease     string
	holder    string
	owner     bool
	detach    bool
	overrides service.Overrides

	service *service.Service
	// began is when the command started.
	began time.Time
	// working is set once the arguments are parsed. Any error before then is a usage error.
	working bool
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

	a := &app{began: time.Now(), stdin: os.Stdin, stdout: newScreen(os.Stdout), stderr: newScreen(os.Stderr)}
	root := a.rootCommand()
	root.AddCommand(a.notifyCommand())
	root.SetArgs(escapeDashedText(root, args))
	cmd, err := root.ExecuteContextC(ctx)
	if a.service != nil {
		a.service.Close()
	}
	if err != nil {
		return a.fail(ctx, cmd, args, err)
	}
	return a.status
}

func (a *app) notifyCommand() *cobra.Command {
	return &cobra.Command{
		Use: host.NotifyCommand, Hidden: true, Args: cobra.ExactArgs(2),
		RunE: a.action(func(ctx context.Context, args []string) error {
			return a.service.Notify(ctx, job.Occasion(args[0]), job.ID(args[1]))
		}),
	}
}

// Commands returns the tree of commands, for generating documentation. They cannot be run.
func Commands() *cobra.Command { return new(app).rootCommand() }

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "remit",
		Short: "Hand off a coding job; get back a tested, reviewed change",
		Long: `Remit runs a coding job in a supervised OpenCode process, in a private workspace.
It checks which files changed, runs your tests, and has a separate reviewer judge the
change. Remit only reads your repository until you apply or land that change.

JOB is an id, a unique prefix of one, or "last".`,
		Example: `  remit demo
  remit run "Fix the off-by-one in pagination" --check "go test ./..."
  remit diff last && remit accept last && remit apply last`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON object on stdout; progress goes to stderr")
	root.PersistentFlags().StringVarP(&a.dir, "directory", "C", ".", "work as if started in `DIR`")
	cobra.EnableCommandSorting = false
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	section("Start:", a.demoCommand(), a.initCommand(), a.doctorCommand(), a.runCommand(), a.batchCommand())
	section("Read:", a.listCommand(), a.showCommand(), a.waitCommand(), a.logsCommand(), a.diffCommand(),
		a.watchCommand(), a.reportCommand(), a.shellCommand())
	section("Steer and finish:", a.answerCommand(), a.reviseCommand(), a.reviewCommand(), a.rebaseCommand(),
		a.stopCommand(), a.acceptCommand(), a.applyCommand(), a.landCommand(), a.verifyCommand(), a.discardCommand(), a.gcCommand())
	section("Missions and main agents:", a.missionCommand(), a.leaseCommand(), a.auditCommand(),
		a.mcpCommand(), a.connectCommand(), a.guardCommand())
	root.AddCommand(a.schemaCommand(), a.versionCommand())
	argumentsByUsage(root)
	a.addCompletion(root)
	return root
}

// An action is what cobra runs for a command.
type action = func(*cobra.Command, []string) error

// action adapts the work of a command to cobra, and gives it the service.
func (a *app) action(run func(ctx context.Context, args []string) error) action {
	return func(cmd *cobra.Command, args []string) error {
		a.working = true
		if err := a.connect(os.Environ()); err != nil {
			return err
		}
		if err := a.checkSandbox(cmd); err != nil {
			return err
		}
		return run(cmd.Context(), args)
	}
}

// connect validates the shared flags, and opens the service in the given environment.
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

// with adds shared flags to cmd, and returns it.
func with(cmd *cobra.Command, flags ...func(*cobra.Command)) *cobra.Command {
	for _, add := range flags {
		add(cmd)
	}
	return cmd
}

func (a *app) leaseFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.lease, "lease", "", "act under this `LEASE`, instead of taking a fresh one")
	a.holderFlag(cmd)
}

func (a *app) holderFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.holder, "holder", "", "the holder's `NAME` on the lease that this command takes (default \"cli\")")
}

func (a *app) ownerFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.owner, "owner", false, "act as the owner, without being asked to confirm")
}

func (a *app) caller() service.Caller {
	c := service.Caller{Holder: a.holder, Lease: contract.LeaseID(a.lease)}
	if a.owner {
		c.Owner = store.ByFlag
	}
	return c
}

// escapeDashedText lets a task or an answer begin with a dash, as a Markdown list does. It moves the first argument
// that begins with a dash, contains a space and sets no known flag to the end, after "--".
func escapeDashedText(root *cobra.Command, args []string) []string {
	cmd, _, err := root.Find(args)
	if err != nil || slices.Contains(args, "--") {
		return args
	}
	for i := 0; i < len(args); i++ {
		name, _, hasValue := strings.Cut(args[i], "=")
		switch {
		case !strings.HasPrefix(name, "-"):
		case strings.ContainsFunc(args[i], unicode.IsSpace) && !takesValue(cmd, name):
			return slices.Concat(args[:i], args[i+1:], []string{"--", args[i]})
		case !hasValue && takesValue(cmd, name):
			i++
		}
	}
	return args
}

// takesValue reports whether arg names a flag of cmd that requires a value.
func takesValue(cmd *cobra.Command, arg string) (takes bool) {
	visit := func(f *pflag.Flag) {
		named := arg == "--"+f.Name || f.Shorthand != "" && arg == "-"+f.Shorthand
		if named && f.NoOptDefVal == "" {
			takes = true
		}
	}
	cmd.Flags().VisitAll(visit)
	cmd.InheritedFlags().VisitAll(visit)
	return takes
}

// argumentsByUsage makes each command below parent require the arguments that its usage line names, as in
// "verify JOB [REV]". A command that validates its own arguments is left alone.
func argumentsByUsage(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.Args == nil {
			most := strings.Count(cmd.Use, " ")
			cmd.Args = arguments(most-strings.Count(cmd.Use, "["), most)
		}
		argumentsByUsage(cmd)
	}
}

// refuseIf returns mistake as a usage error if made is true, and nil otherwise.
func refuseIf(made bool, mistake string) error {
	if made {
		return errors.New(mistake)
	}
	return nil
}

// arguments requires between least and most positional arguments.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing: the usage is %s", cmd.UseLine())
		case len(args) > most:
			return fmt.Errorf("%.60q is one argument too many; put quotes around text and globs", args[most])
		}
		return nil
	}
}

// optional returns the i'th argument, or "".
func optional(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}

// group makes cmd the parent of subcommands, and refuses an unknown one.
func group(cmd *cobra.Command, subcommands ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(subcommands...)
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	return cmd
}

// readText reads the named file, or the standard input if name is "-".
func (a *app) readText(name string, limit int64) (string, error) {
	if name == "-" {
		return config.ReadText(a.stdin, "the standard input", limit)
	}
	return config.ReadTextFile(a.path(name), limit)
}
