package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/display"
	"remit/internal/job"
	"remit/internal/service"
	"remit/internal/workspace"
)

// ownedAction is the action of a command that changes one job,
// and may need the owner for it.
func (a *app) ownedAction(do jobVerb, render func(api.Job)) action {
	return presenting(a, render, func(ctx context.Context, args []string) (api.Job, error) {
		// Resolve the id first: another job may become "last" while the owner is asked to confirm.
		id, err := a.service.Identify(ctx, args[0])
		if err != nil {
			return api.Job{}, err
		}
		return asOwnerIfNeeded(ctx, a, func(c service.Caller) (api.Job, error) { return do(ctx, c, string(id)) })
	})
}

// A jobVerb is a call of the service that changes one job.
type jobVerb = func(ctx context.Context, c service.Caller, id string) (api.Job, error)

// orBatch returns an action that runs forBatch if the first argument is a batch, and forJob otherwise. With a
// batch, the flags named in jobFlags are refused.
func (a *app) orBatch(forJob, forBatch action, jobFlags ...string) action {
	return func(cmd *cobra.Command, args []string) error {
		if !service.IsBatch(args[0]) {
			return forJob(cmd, args)
		}
		if i := slices.IndexFunc(jobFlags, cmd.Flags().Changed); i >= 0 {
			return fmt.Errorf("--%s is for one job, not for a batch", jobFlags[i])
		}
		return forBatch(cmd, args)
	}
}

func (a *app) acceptCommand() *cobra.Command {
	var req service.AcceptRequest
	cmd := &cobra.Command{
		Use:   "accept JOB",
		Short: "Make a ready job's change final, so that it can be applied",
		Example: "  remit accept last\n  remit accept 7k2m --waive lint --reason \"fails on main too\"\n" +
			"  remit accept 7k2m --waive tests_silenced --reason \"that test was wrong\"\n  remit accept b-4f9x2m7q --keep-going",
		RunE: a.ownedAction(func(ctx context.Context, c service.Caller, ref string) (api.Job, error) {
			return a.service.Accept(ctx, c, ref, req)
		}, func(j api.Job) {
			a.stdout.Println(good.Render("Accepted"), fmt.Sprintf("job %s: tree %s, %s.", j.ID, j.Tree.Short(), count(len(j.Changes), "file")))
			if j.Moved != nil {
				a.row("Moved", display.Moved(*j.Moved))
			}
			a.printWarnings(j)
			a.printNext(j.Next)
		}),
	}
	a.takeBatches(cmd, func(ctx context.Context, c service.Caller, ref string, keepGoing bool) (api.BatchOutcome, error) {
		return a.service.AcceptBatch(ctx, c, ref, keepGoing)
	}, "tree", "waive", "reason")
	f := cmd.Flags()
	f.StringVar((*string)(&req.Tree), "tree", "", "accept only if the job's snapshot is still this `TREE`")
	f.StringArrayVar(&req.Waive, "waive", nil, "as the owner, accept despite the failed check, open finding or gate with this `NAME` (repeatable)")
	f.StringVar(&req.Reason, "reason", "", "the `TEXT` that the audit records for a waiver")
	return with(cmd, a.leaseFlags, a.ownerFlag)
}

func (a *app) applyCommand() *cobra.Command {
	var unaccepted bool
	cmd := &cobra.Command{
		Use:   "apply JOB",
		Short: "Write an accepted change into the work tree",
		Long: `Write an accepted change into the work tree: all of it or nothing, merged with
the edits that you have made meanwhile. The index and HEAD stay as they are.`,
		Example: "  remit apply last\n  remit apply b-4f9x2m7q --keep-going",
		RunE: a.ownedAction(func(ctx context.Context, c service.Caller, ref string) (api.Job, error) {
			return a.service.Apply(ctx, c, ref, unaccepted)
		}, func(j api.Job) {
			if j.AppliedAt.Before(a.began) {
				a.stdout.Println(fmt.Sprintf("Job %s was already applied at %s, so nothing was written.", j.ID, moment(*j.AppliedAt)))
				a.stdout.Println(fmt.Sprintf("remit verify %s says whether the change is still there; "+
					"remit diff %[1]s | git apply brings it back.", j.ID))
			} else {
				a.printApplied(j)
			}
			a.printWarnings(j)
		}),
	}
	a.takeBatches(cmd, func(ctx context.Context, c service.Caller, ref string, keepGoing bool) (api.BatchOutcome, error) {
		return a.service.ApplyBatch(ctx, c, ref, keepGoing)
	}, "unaccepted")
	cmd.Flags().BoolVar(&unaccepted, "unaccepted", false, "as the owner, apply a job that has not been accepted")
	return with(cmd, a.leaseFlags, a.ownerFlag)
}

func (a *app) printApplied(j api.Job) {
	how := "exact"
	if *j.Applied == api.Merged {
		how = "merged with your later edits, so test the result"
	} else if slices.Contains(j.WarningCodes(), job.WarnUntestedMerge) {
		how = "beside other changes, so test the result"
	}
	a.stdout.Println(good.Render("Applied"), fmt.Sprintf("job %s to %s (%s).", j.ID, plain(j.Repo), how))
	for _, line := range lines(j.Changes, mostListed, describeChange) {
		a.stdout.Println("  " + line)
	}
	a.stdout.Println("Nothing is staged or committed.")
}

func (a *app) verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "verify JOB [REV]",
		Short: "Prove that a revision holds an accepted change",
		Long: `Check that REV (default: the work tree) holds a job's change. The exit status is 0 only
if the job was accepted, the audit chain is whole, and each changed file has the job's
edits, either exactly or among later ones.

For a batch it verifies each accepted task, and names the others. Their paths must
then hold the batch's changes, and no other edit.`,
		Example: "  remit verify last\n  remit verify 7k2m origin/main\n  remit verify b-4f9x2m7q remit/b-4f9x2m7q",
		RunE: a.orBatch(presenting(a, a.printVerification, func(ctx context.Context, args []string) (api.Verification, error) {
			v, err := a.service.Verify(ctx, args[0], optional(args, 1))
			a.status = statusOfError(v.Error)
			return v, err
		}), presenting(a, a.printBatchVerification, func(ctx context.Context, args []string) (api.BatchVerification, error) {
			v, err := a.service.VerifyBatch(ctx, args[0], optional(args, 1))
			a.status = statusOfError(v.Error)
			return v, err
		})),
	}
}

func (a *app) printMatches(indent string, v api.Verification) {
	for _, p := range v.Paths {
		style := good
		if p.Status == workspace.Differs {
			style = bad
		} else if p.Status == workspace.Contained && !v.OK {
			style = caution
		}
		a.stdout.Println(indent+style.Render(fmt.Sprintf("%-9s", p.Status)), p.Path.Display())
	}
	for _, w := range v.Waivers {
		a.stdout.Println(indent+caution.Render("Waived:"), w.Name+":", w.Reason)
	}
}

func (a *app) printVerification(v api.Verification) {
	a.printMatches("", v)
	if v.OK {
		a.stdout.Println(good.Render("Verified:"), fmt.Sprintf("the accepted change of job %s is there, and the audit chain is whole.", v.Job))
	}
	a.complain(v.Error)
}

func (a *app) discardCommand() *cobra.Command {
	return with(&cobra.Command{
		Use:     "discard JOB",
		Short:   "As the owner, drop one job's work for good",
		Example: "  remit discard 7k2m",
		RunE: a.ownedAction(func(ctx context.Context, c service.Caller, ref string) (api.Job, error) {
			return a.service.Discard(ctx, c, ref)
		}, func(j api.Job) { a.stdout.Println(fmt.Sprintf("Discarded job %s.", j.ID)) }),
	}, a.ownerFlag)
}

func (a *app) gcCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "gc",
		Short: "Free disk space, without losing any job's work",
		Long: `Free the workspaces and sessions of final jobs, build caches, and the snapshots of
discarded jobs. The diff of every other job stays. Then list the largest items
that remain, each with the command that frees it.`,
		Example: "  remit gc",
		RunE: a.action(func(ctx context.Context, _ []string) error {
			freed, err := a.service.Collect(ctx)
			return present(a, freed, err, func(c api.Collection) {
				a.stdout.Println(fmt.Sprintf("Freed %.1f MB, with %s.", float64(c.FreedBytes)/1e6, count(c.Workspaces, "workspace")))
				for _, held := range c.Held {
					a.stdout.Println("Kept:", plain(held.String()))
				}
			})
		}),
	}
}
