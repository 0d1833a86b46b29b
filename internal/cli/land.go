package cli

import (
	"context"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/display"
	"remit/internal/lists"
	"remit/internal/service"
)

func (a *app) rebaseCommand() *cobra.Command {
	var onto string
	cmd := with(&cobra.Command{
		Use:   "rebase JOB",
		Short: "Move a change onto the work tree as it is now, and check it there",
		Long: `Move a change onto the work tree as it is now, or onto a revision, and run its checks
there. If they pass and the patch is the same, its approval carries over and no model
is called. If the patch differs, it is reviewed again. After a conflict or a failed
check, the builder gets another round first.

An accepted job is final, so a new job takes over its change. JOB may be a batch.`,
		Example: "  remit rebase last\n  remit rebase b-x4nq2b7c --onto origin/main",
		RunE: a.action(func(ctx context.Context, args []string) error {
			if service.IsBatch(args[0]) {
				return a.steerBatch(ctx, func(c service.Caller) (api.Batch, error) {
					b, err := a.service.RebaseBatch(ctx, c, args[0], onto, a.overrides)
					if err == nil && lists.All(b.Jobs, a.untouched) {
						a.stderr.Println(fmt.Sprintf("Batch %s has no change to move.", b.ID))
					}
					return b, err
				})
			}
			return a.steer(ctx, args[0], func(c service.Caller, id string) (api.Job, error) {
				j, err := a.service.Rebase(ctx, c, id, service.RebaseRequest{Onto: onto, Overrides: a.overrides})
				if err == nil && a.untouched(j) {
					a.stderr.Println(fmt.Sprintf("Job %s is on that base already.", j.ID))
				}
				return j, err
			})
		}),
	}, a.overrideFlags, a.steerFlags)
	cmd.Flags().StringVar(&onto, "onto", "", "move it onto this revision (`REV`), and not onto the work tree")
	return cmd
}

// untouched reports whether this command has left j as it was.
func (a *app) untouched(j api.Job) bool { return !j.State.Active() && j.UpdatedAt.Before(a.began) }

func (a *app) landCommand() *cobra.Command {
	var req service.LandRequest
	cmd := &cobra.Command{
		Use:   "land JOB...",
		Short: "As the owner, test jobs together, and commit them on a branch",
		Long: `Merge the jobs' changes onto a revision, and run all their checks on the result. Each job
that passes is accepted, and becomes one commit on a branch. JOB may be a batch.
The work tree, the index and HEAD stay as they are, no hook runs, and nothing is pushed.

The exit status is 0 if every job has landed, and 4 if any was left out.`,
		Example: "  remit land last\n  remit land b-x4nq2b7c --onto origin/main --branch night --mend",
		Args:    arguments(1, math.MaxInt),
		RunE: presenting(a, a.printLanding, func(ctx context.Context, args []string) (api.Landing, error) {
			for _, ref := range args {
				// Resolve the ids first: another job may become "last" while the owner is asked to confirm.
				if !service.IsBatch(ref) {
					id, err := a.service.Identify(ctx, ref)
					if err != nil {
						return api.Landing{}, err
					}
					ref = string(id)
				}
				req.Refs = append(req.Refs, ref)
			}
			l, err := asOwnerIfNeeded(ctx, a, func(c service.Caller) (api.Landing, error) { return a.service.Land(ctx, c, req) })
			if len(l.Left) > 0 {
				a.status = exitNeedsYou
			}
			return l, err
		}),
	}
	f := cmd.Flags()
	f.StringVar(&req.Onto, "onto", "", "the revision (`REV`) to start from (default HEAD)")
	f.StringVar((*string)(&req.Branch), "branch", "", "the `NAME` of the branch (default remit/ID); if land made it earlier, commits are added to it")
	f.BoolVar(&req.Mend, "mend", false, "have the builder fix each job that cannot land, on top of the others, and try again")
	return with(cmd, a.holderFlag, a.ownerFlag)
}

func (a *app) printLanding(l api.Landing) {
	a.stdout.Println(display.LandingHeadline(l))
	a.stdout.Println()
	a.stdout.printLines(display.Landing(a.stdout.width(), l))
	// A command that is not wrapped can be copied.
	for _, step := range []struct {
		label   string
		command *string
	}{{"To mend", l.Mend}, {"To push", l.Push}, {"Then", l.PullRequest}} {
		if step.command != nil {
			a.stdout.printLines(display.Row(0, step.label, *step.command))
		}
	}
	a.printNext(l.Next)
}
