package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/setup"
)

// A SetupError says which command of a recipe failed, timed out or was stopped.
type SetupError struct{ Result job.CheckResult }

func (e *SetupError) Error() string {
	return fmt.Sprintf("the setup command %q did not pass", e.Result.Command)
}

func (w jobWorkspace) state() setup.State { return setup.State(w.workspace.StateDir()) }

func (w jobWorkspace) receipt() setup.Receipt { return w.state().Receipt(w.site.Job) }

// keepAll makes a sync restore the tree's files and leave all others.
func keepAll(change.Path) bool { return true }

// setUp makes sure that the recipe has run in the workspace, which holds tree.
// It is skipped only if this job's receipt for this workspace matches and the
// recipe's check passes. A recipe without a check goes by its receipt alone,
// unless that is from before the job last rested: for that, fresh is set.
func (w jobWorkspace) setUp(ctx context.Context, tree change.Tree, fresh bool, sink Sink) error {
	recipe := w.site.Policy.Setup
	if len(recipe.Commands) == 0 {
		return nil
	}
	inputs, err := w.project.Digest(ctx, tree, recipe.DependsOn)
	if err != nil {
		return err
	}
	identity := setup.Identify(recipe, w.profile.Name, inputs)
	deadline := time.Now().Add(recipe.Timeout.Std())
	if w.receipt().Identity == identity {
		if recipe.Check == "" && !fresh {
			return nil
		}
		if recipe.Check != "" {
			err := w.checkSetup(ctx, deadline, sink)
			if failure, ok := errors.AsType[*SetupError](err); !ok || failure.Result.Status == job.TimedOut || ctx.Err() != nil {
				return err
			}
		}
	}
	return w.redoSetup(ctx, tree, identity, deadline, sink)
}

// checkSetup runs the recipe's check. New files that it writes are output too.
func (w jobWorkspace) checkSetup(ctx context.Context, deadline time.Time, sink Sink) error {
	before, err := w.workspace.Dirty(ctx, w.rules())
	if err != nil {
		return err
	}
	checkErr := w.runRecipe(ctx, []contract.Command{w.site.Policy.Setup.Check}, deadline, sink)
	ctx = context.WithoutCancel(ctx)
	after, err := w.workspace.Dirty(ctx, w.rules())
	if err != nil {
		return err
	}
	receipt := w.receipt()
	for _, p := range after {
		if slices.Contains(before, p) {
			continue
		}
		if tracked, err := w.project.Holds(ctx, w.site.Base.Tree, p); err != nil {
			return err
		} else if !tracked {
			receipt.Output = append(receipt.Output, p)
		}
	}
	if err := w.state().Finish(receipt); err != nil {
		return err
	}
	return checkErr
}

// redoSetup runs the recipe, learns what it wrote, and writes the receipt.
func (w jobWorkspace) redoSetup(
	ctx context.Context, tree change.Tree, identity setup.Identity, deadline time.Time, sink Sink,
) error {
	recipe := w.site.Policy.Setup
	if w.side == layout.Build && w.receipt().Job != "" {
		// A builder has been here, and the sync below must not undo its work.
		current, err := w.workspace.Snapshot(ctx, w.rules())
		if err != nil {
			return err
		}
		tree = current.Tree
	}
	keep := recipe.Keep
	if last := w.receipt(); w.side == layout.Check && last.Job != "" && !last.Untouched(w.workspace.Dir()) {
		keep = nil // A new receipt would vouch for what a check has written there.
	}
	if err := w.state().Begin(); err != nil {
		return err
	}
	// With the manifest at tree, whatever differs afterwards is the recipe's.
	if err := w.sync(ctx, tree, keep.Covers); err != nil {
		return err
	}
	if err := w.runRecipe(ctx, recipe.Commands, deadline, sink); err != nil {
		return err
	}
	receipt, err := w.listSetupOutput(ctx, tree)
	if err != nil {
		return err
	}
	if w.side == layout.Build {
		if err := w.workspace.Sync(ctx, w.site.Base.Tree, keepAll); err != nil {
			return err
		}
		if err := w.workspace.Overlay(ctx, tree); err != nil {
			return err
		}
	}
	if err := setup.ShareDownloads(w.data().Home(w.site.Repo, layout.Setup), w.data().Home(w.site.Repo, w.side)); err != nil {
		return err
	}
	receipt.Job, receipt.Identity, receipt.At = w.site.Job, identity, time.Now()
	return w.state().Finish(receipt)
}

// listSetupOutput puts back any of tree's own files that the recipe rewrote,
// which must neither enter the change nor be what is tested, and lists the rest.
func (w jobWorkspace) listSetupOutput(ctx context.Context, tree change.Tree) (r setup.Receipt, err error) {
	err = w.workspace.Sync(ctx, tree, func(p change.Path) bool {
		r.Left = append(r.Left, p)
		return true
	})
	if err == nil {
		r.Output, err = w.workspace.Dirty(ctx, w.rules())
	}
	return r, err
}

// runRecipe runs commands until one does not pass, which is a [SetupError].
func (w jobWorkspace) runRecipe(ctx context.Context, commands []contract.Command, deadline time.Time, sink Sink) error {
	if err := w.workspace.ResetGit(ctx, w.site.Base.Tree, w.site.Base.History); err != nil {
		return err
	}
	for _, command := range commands {
		c := contract.Check{Name: "setup", Run: command, Timeout: contract.Duration(time.Until(deadline))}
		result, err := w.run(ctx, c, fmt.Sprintf("setup of the %s workspace", w.side), sink, func(p *process) {
			p.spec.Home = w.data().Home(w.site.Repo, layout.Setup)
			p.spec.Read = append(p.spec.Read, w.profile.SetupRead...)
		})
		if result.Status != "" && result.Status != job.Passed {
			err = errors.Join(err, &SetupError{result})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
