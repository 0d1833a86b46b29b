package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/layout"
	"remit/internal/setup"
)

// A SetupError says which command of a recipe failed, timed out or was stopped.
type SetupError struct{ Result evidence.CheckResult }

func (e *SetupError) Error() string {
	return fmt.Sprintf("the setup command %q did not pass", e.Result.Command)
}

func (d desk) book() setup.Book { return setup.Book(d.workspace.StateDir()) }

func (d desk) receipt() setup.Receipt { return d.book().Receipt(d.site.Job) }

// keepAll makes a sync restore the tree's files and leave all others.
func keepAll(change.Path) bool { return true }

// setUp makes sure that the recipe has run in the workspace, which holds tree.
// It is skipped only if this job's receipt for this workspace matches and the
// recipe's check passes. A recipe without a check goes by its receipt alone,
// unless that is from before the job last rested: for that, fresh is set.
func (d desk) setUp(ctx context.Context, tree change.Tree, fresh bool, sink Sink) error {
	recipe := d.site.Policy.Setup
	if len(recipe.Commands) == 0 {
		return nil
	}
	inputs, err := d.project.Digest(ctx, tree, recipe.DependsOn)
	if err != nil {
		return err
	}
	identity := setup.Identify(recipe, d.profile.Name, inputs)
	deadline := time.Now().Add(recipe.Timeout.Std())
	if d.receipt().Identity == identity {
		if recipe.Check == "" && !fresh {
			return nil
		}
		if recipe.Check != "" {
			err := d.taste(ctx, deadline, sink)
			if failure, ok := errors.AsType[*SetupError](err); !ok || failure.Result.Status == evidence.TimedOut || ctx.Err() != nil {
				return err
			}
		}
	}
	return d.cook(ctx, tree, identity, deadline, sink)
}

// taste runs the recipe's check. New files that it writes are output too.
func (d desk) taste(ctx context.Context, deadline time.Time, sink Sink) error {
	before, err := d.workspace.Dirty(ctx, d.rules())
	if err != nil {
		return err
	}
	checkErr := d.runRecipe(ctx, []contract.Command{d.site.Policy.Setup.Check}, deadline, sink)
	ctx = context.WithoutCancel(ctx)
	after, err := d.workspace.Dirty(ctx, d.rules())
	if err != nil {
		return err
	}
	receipt := d.receipt()
	for _, p := range after {
		if slices.Contains(before, p) {
			continue
		}
		if tracked, err := d.project.Holds(ctx, d.site.Base.Tree, p); err != nil {
			return err
		} else if !tracked {
			receipt.Output = append(receipt.Output, p)
		}
	}
	return cmp.Or(d.book().Finish(receipt), checkErr)
}

// cook runs the recipe, learns what it wrote, and writes the receipt.
func (d desk) cook(ctx context.Context, tree change.Tree, identity setup.Identity, deadline time.Time, sink Sink) error {
	recipe := d.site.Policy.Setup
	if d.side == layout.Build && d.receipt().Job != "" {
		// A builder has been here, and the sync below must not undo its work.
		current, err := d.workspace.Snapshot(ctx, d.rules())
		if err != nil {
			return err
		}
		tree = current.Tree
	}
	keep := recipe.Keep
	if last := d.receipt(); d.side == layout.Check && last.Job != "" && !last.Untouched(d.workspace.Dir()) {
		keep = nil // A new receipt would vouch for what a check has written there.
	}
	if err := d.book().Begin(); err != nil {
		return err
	}
	// With the manifest at tree, whatever differs afterwards is the recipe's.
	if err := d.sync(ctx, tree, keep.Covers); err != nil {
		return err
	}
	if err := d.runRecipe(ctx, recipe.Commands, deadline, sink); err != nil {
		return err
	}
	receipt, err := d.takeStock(ctx, tree)
	if err != nil {
		return err
	}
	if d.side == layout.Build {
		if err := d.workspace.Sync(ctx, d.site.Base.Tree, keepAll); err != nil {
			return err
		}
		if err := d.workspace.Overlay(ctx, tree); err != nil {
			return err
		}
	}
	if err := setup.ShareDownloads(d.data().Home(d.site.Repo, layout.Setup), d.data().Home(d.site.Repo, d.side)); err != nil {
		return err
	}
	receipt.Job, receipt.Identity, receipt.At = d.site.Job, identity, time.Now()
	return d.book().Finish(receipt)
}

// takeStock puts back any of tree's own files that the recipe rewrote, which
// must neither enter the change nor be what is tested, and lists the rest.
func (d desk) takeStock(ctx context.Context, tree change.Tree) (r setup.Receipt, err error) {
	err = d.workspace.Sync(ctx, tree, func(p change.Path) bool {
		r.Left = append(r.Left, p)
		return true
	})
	if err == nil {
		r.Output, err = d.workspace.Dirty(ctx, d.rules())
	}
	return r, err
}

// runRecipe runs commands until one does not pass, which is a [SetupError].
func (d desk) runRecipe(ctx context.Context, commands []contract.Command, deadline time.Time, sink Sink) error {
	if err := d.workspace.ResetGit(ctx, d.site.Base.Tree, d.site.Base.History); err != nil {
		return err
	}
	for _, command := range commands {
		c := contract.Check{Name: "setup", Run: command, Timeout: contract.Duration(time.Until(deadline))}
		result, err := d.run(ctx, c, fmt.Sprintf("setup of the %s workspace", d.side), sink, func(p *process) {
			p.spec.Home = d.data().Home(d.site.Repo, layout.Setup)
			p.spec.Read = append(p.spec.Read, d.profile.SetupRead...)
		})
		if result.Status != "" && result.Status != evidence.Passed {
			err = errors.Join(err, &SetupError{result})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
