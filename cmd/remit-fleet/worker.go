package main

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/fleet"
	"remit/internal/host"
)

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
				return fault.New(fault.InvalidArgument, "a worker cannot have %d slots", w.Slots).WithHint("give it 1 or more")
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
			// Where remit gc, which knows of no worker, leaves it alone.
			if w.Runner.Self, err = host.Pin(w.Runner.Self, filepath.Join(m.Dirs().Cache, "fleet")); err != nil {
				return err
			}
			name, _ := os.Hostname()
			w.Label, w.Slots = cmp.Or(w.Label, name, "unnamed"), cmp.Or(w.Slots, w.Runner.User.Parallel)
			ctx, stop := untilHangUp(ctx)
			defer stop()
			return f.Serve(ctx, w)
		}),
	}
	cmd.Flags().IntVar(&w.Slots, "slots", 0, "run up to `N` jobs at once (default: parallel in the user config)")
	cmd.Flags().StringVar(&w.Label, "label", "", "the `NAME` that jobs and status show for this machine (default: its host name)")
	return cmd
}

// untilHangUp returns a context that ends when the terminal goes away, unless
// under nohup. Neither that, nor a log that nobody reads, then kills the process.
func untilHangUp(ctx context.Context) (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // Ignoring it would pass to children.
	if signal.Ignored(syscall.SIGHUP) {
		return context.WithCancel(ctx)
	}
	return signal.NotifyContext(ctx, syscall.SIGHUP)
}
