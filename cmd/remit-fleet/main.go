// Remit-fleet lends a machine to Remit's fleet, and shows what the fleet does.
// Remit also starts it, as the supervisor of the jobs that run there.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"remit/internal/fault"
	"remit/internal/fleet"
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

	var asJSON, understood bool
	root := &cobra.Command{
		Use:              "remit-fleet",
		Short:            "Run Remit's jobs on many machines",
		Long:             "Run Remit's jobs on many machines. Each reads [fleet] in Remit's user config.",
		Version:          service.Version(),
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: func(*cobra.Command, []string) { understood = true },
	}
	root.PersistentFlags().BoolVar(&asJSON, "json", false, "print one JSON object on stdout")
	root.AddCommand(workerCommand(), statusCommand(&asJSON), preflightCommand())
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !understood {
		err = fault.New(fault.InvalidArgument, "%w", err).WithHint("%s --help", cmd.CommandPath())
	}
	return fail(fault.From(err), asJSON)
}

// fail prints an error as remit would, and returns the same exit status.
func fail(failure *fault.Error, asJSON bool) int {
	if asJSON {
		_ = json.NewEncoder(os.Stdout).Encode(map[string]*fault.Error{"error": failure})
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

// connected adapts the work of a command to cobra, and gives it the fleet.
func connected(do func(context.Context, *service.Service, *fleet.Fleet) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		note := func(line string) { fmt.Fprintln(os.Stderr, line) }
		if !cmd.Hidden { // Remit quotes the output of a hidden command in its errors.
			runner.ShowDebugLog(os.Environ(), note)
		}
		s, err := service.New("/", os.Environ(), note)
		if err != nil {
			return err
		}
		user, err := s.UserConfig()
		if err != nil {
			return err
		}
		f, err := fleet.Connect(cmd.Context(), user.Fleet)
		if err != nil {
			return err
		}
		defer f.Close()
		return do(cmd.Context(), s, f)
	}
}

func preflightCommand() *cobra.Command {
	return &cobra.Command{
		Use:    service.Preflight,
		Hidden: true,
		RunE: connected(func(ctx context.Context, _ *service.Service, f *fleet.Fleet) error {
			return f.CheckWorkers(ctx)
		}),
	}
}
