// Remit-fleet lends a machine to Remit's fleet, and shows what the fleet does.
// Remit also starts it, as the supervisor of the jobs that run there.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/fleet"
	"remit/internal/host"
	"remit/internal/lists"
	"remit/internal/redact"
	"remit/internal/runner"
	"remit/internal/sandbox"
	"remit/internal/service"
	"remit/internal/supervisor"
)

func main() {
	sandbox.Main()
	os.Exit(run(os.Args[1:]))
}

func run(args []string) (status int) {
	if len(args) == 1 && args[0] == supervisor.Command {
		if err := supervisor.Main(new(fleet.Dispatcher).Seat); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		return 0
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends the process at once.

	var asJSON, parsed bool
	root := &cobra.Command{
		Use:              "remit-fleet",
		Short:            "Run Remit's jobs on many machines",
		Long:             "Run Remit's jobs on many machines. Each reads [fleet] in Remit's user config.",
		Version:          service.Version(),
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: func(*cobra.Command, []string) { parsed = true },
	}
	root.PersistentFlags().BoolVar(&asJSON, "json", false, "print one JSON object on stdout")
	root.AddCommand(workerCommand(), statusCommand(&asJSON), preflightCommand())
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !parsed {
		err = fault.New(fault.InvalidArgument, "%w", err).WithHint("%s --help", cmd.CommandPath())
	}
	return fail(api.ErrorOf(err), asJSON)
}

// fail prints an error as remit would, and returns the same exit status.
func fail(failure *api.Error, asJSON bool) int {
	if asJSON {
		_ = json.NewEncoder(os.Stdout).Encode(api.Failure{Error: failure})
	} else {
		fmt.Fprintf(os.Stderr, "remit-fleet: %s\nhint: %s\n", failure.Message, failure.Hint)
	}
	switch failure.Code {
	case fault.InvalidArgument, fault.InvalidConfig:
		return 2
	case fault.Conflict:
		return 3
	default:
		return 1
	}
}

// connected returns a cobra command function that connects to the fleet, and then calls do.
func connected(do func(context.Context, *host.Machine, *fleet.Fleet) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		note := func(line string) { fmt.Fprintln(os.Stderr, line) }
		if !cmd.Hidden { // Remit quotes the output of a hidden command in its errors.
			runner.ShowDebugLog(os.Environ(), note)
		}
		m, err := host.NewMachine("/", os.Environ(), note)
		if err != nil {
			return err
		}
		user, err := m.UserConfig()
		if err != nil {
			return err
		}
		f, err := fleet.Connect(cmd.Context(), user.Fleet)
		if err != nil {
			return err
		}
		defer f.Close()
		return do(cmd.Context(), m, f)
	}
}

func preflightCommand() *cobra.Command {
	return &cobra.Command{
		Use:    host.Preflight,
		Hidden: true,
		RunE: connected(func(ctx context.Context, _ *host.Machine, f *fleet.Fleet) error {
			return f.CheckWorkers(ctx)
		}),
	}
}

func statusCommand(asJSON *bool) *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "List the machines that are up, with their slots and jobs",
		Args:  cobra.NoArgs,
		RunE: connected(func(ctx context.Context, _ *host.Machine, f *fleet.Fleet) error {
			machines, err := f.Machines(ctx)
			if err != nil {
				return err
			}
			if *asJSON {
				public := func(m fleet.Machine) api.FleetMachine { return api.FleetMachine(m) }
				return json.NewEncoder(os.Stdout).Encode(api.Fleet{Machines: lists.Map(machines, public)})
			}
			return printMachines(machines)
		}),
	}
}

func printMachines(machines []fleet.Machine) error {
	if len(machines) == 0 {
		fmt.Println("No worker is up. Start one with remit-fleet worker.")
		return nil
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MACHINE\tSLOTS\tSANDBOX\tJOBS")
	for _, m := range machines {
		jobs := strings.Trim(fmt.Sprint(m.Jobs), "[]")
		row := fmt.Sprintf("%s\t%d/%d\t%s\t%s", m.Label, len(m.Jobs), m.Slots, m.Sandbox, jobs)
		fmt.Fprintln(table, redact.Printable(row))
	}
	return table.Flush()
}

func workerCommand() *cobra.Command {
	w := fleet.Worker{Log: slog.New(slog.NewTextHandler(os.Stderr, nil))}
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Take jobs from the fleet until stopped",
		Long: `Take jobs from the fleet until stopped. They run with this machine's OpenCode login,
sandbox and profiles. On Ctrl-C, TERM or a hang-up it stops its jobs and hands their work
back, for remit revise to go on from. A second Ctrl-C or TERM ends it at once.`,
		Example: "  remit-fleet worker --slots 2 --label build-1",
		Args:    cobra.NoArgs,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("slots") && w.Slots < 1 {
				return fault.New(fault.InvalidArgument, "a worker cannot have %d slots", w.Slots).
					WithHint("give it 1 or more")
			}
			return nil
		},
		RunE: connected(func(ctx context.Context, m *host.Machine, f *fleet.Fleet) (err error) {
			if w.Runner, err = m.Settings(); err != nil {
				return err
			}
			if err := m.Equip(ctx, w.Runner, contract.Local); err != nil {
				return err
			}
			if w.Sandbox, _, err = m.Confinement(ctx, w.Runner.User.Sandbox); err != nil {
				return err
			}
			// The worker keeps its copy of the executable apart, or remit gc would delete it as unused.
			if w.Runner.Self, err = host.Pin(w.Runner.Self, filepath.Join(m.Dirs.Cache, "fleet")); err != nil {
				return err
			}
			name, _ := os.Hostname()
			w.Label = cmp.Or(w.Label, name, "unnamed")
			w.Slots = cmp.Or(w.Slots, w.Runner.User.Parallel)
			ctx, stop := untilHangUp(ctx)
			defer stop()
			return f.Serve(ctx, w)
		}),
	}
	cmd.Flags().IntVar(&w.Slots, "slots", 0, "run up to `N` jobs at once (default: parallel in the user config)")
	cmd.Flags().StringVar(&w.Label, "label", "",
		"the `NAME` that jobs and status show for this machine (default: its host name)")
	return cmd
}

// untilHangUp returns a context that ends when the terminal goes away, unless the process runs under
// nohup. From then on, neither a hang-up nor a write to a closed pipe kills the process.
func untilHangUp(ctx context.Context) (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // Children would inherit signal.Ignore.
	if signal.Ignored(syscall.SIGHUP) {
		return context.WithCancel(ctx)
	}
	return signal.NotifyContext(ctx, syscall.SIGHUP)
}
