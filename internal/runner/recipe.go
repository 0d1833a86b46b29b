package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/setup"
	"remit/internal/workspace"
)

// A SetupError says which command of a recipe, or which service, failed, timed out or was stopped.
type SetupError struct{ Result evidence.CheckResult }

func (e *SetupError) Error() string { return job.SetupFailure(e.Result) }

// setupFailure returns the [SetupError] in err. It returns nil if there is none,
// or if ctx has ended, because the command was then stopped and has not failed.
func setupFailure(ctx context.Context, err error) *SetupError {
	if failure, ok := errors.AsType[*SetupError](err); ok && ctx.Err() == nil {
		return failure
	}
	return nil
}

// setUp makes sure that the recipe has run in the workspace, which holds tree.
// The recipe is skipped only if this job's receipt for the workspace matches and the
// recipe's check passes. For a recipe without a check the receipt is enough, unless
// fresh is set. Callers set it if the receipt may date from before the job last rested.
func (w jobWorkspace) setUp(ctx context.Context, tree change.Tree, fresh bool, sink Sink) error {
	recipe := w.site.Policy.Setup
	if len(recipe.Commands) == 0 {
		return nil
	}
	inputs, err := w.project.Digest(ctx, tree, recipe.DependsOn)
	if err != nil {
		return err
	}
	// What a recipe makes may remember its path, as a virtual environment does.
	identity := setup.Identify(recipe, w.profile.Name, inputs, w.box().WorkspacePath(w.spec(forRecipe)))
	deadline := time.Now().Add(recipe.Timeout.Std())
	if w.receipt().Identity == identity {
		if recipe.Check == "" && !fresh {
			return nil
		}
		if recipe.Check != "" {
			err := w.checkSetup(ctx, deadline, sink)
			if failure := setupFailure(ctx, err); failure == nil || failure.Result.Status == evidence.TimedOut {
				return err
			}
		}
	}
	return w.redoSetup(ctx, tree, identity, deadline, sink)
}

// checkSetup runs the recipe's check. Any new files that the check writes count as the recipe's output.
func (w jobWorkspace) checkSetup(ctx context.Context, deadline time.Time, sink Sink) error {
	written, checkErr := w.newPaths(ctx, func() error {
		return w.withRecipe(ctx, sink, func(s *stage) error {
			return s.runRecipe(ctx, deadline, w.site.Policy.Setup.Check)
		})
	})
	receipt := w.receipt()
	receipt.Output = append(receipt.Output, written...)
	if err := w.state().Finish(receipt); err != nil {
		return err
	}
	return checkErr
}

// newPaths returns the paths that do adds to the workspace, and that a snapshot would take in.
func (w jobWorkspace) newPaths(ctx context.Context, do func() error) (added []change.Path, err error) {
	before, err := w.workspace.Dirty(ctx, w.rules())
	if err != nil {
		return nil, err
	}
	failure := do()
	ctx = context.WithoutCancel(ctx)
	after, err := w.workspace.Dirty(ctx, w.rules())
	if err != nil {
		return nil, errors.Join(failure, err)
	}
	for _, p := range after {
		if slices.Contains(before, p) {
			continue
		}
		tracked, err := w.project.Holds(ctx, w.workspace.Tree(), p)
		if err != nil {
			return added, errors.Join(failure, err)
		}
		if !tracked {
			added = append(added, p)
		}
	}
	return added, failure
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
	if err := w.state().Begin(); err != nil {
		return err
	}
	// With the manifest at tree, whatever differs afterwards is the recipe's.
	if err := w.sync(ctx, tree, recipe.Keep.Covers); err != nil {
		return err
	}
	err := w.withRecipe(ctx, sink, func(s *stage) error {
		if err := s.runRecipe(ctx, deadline, recipe.Commands...); err != nil {
			return err
		}
		// Downloads are shared with other jobs only if no builder's script can have made them, and
		// they cannot hold a login.
		hadLogins := len(w.profile.SetupRead) > 0
		return errors.Join(
			setup.CollectDownloads(s.spec.Home(), s.spec.Caches, tree == w.site.Base.Tree && !hadLogins),
			w.state().KeepHome(s.spec.Home(), hadLogins),
		)
	})
	if err != nil {
		return err
	}
	receipt := setup.Receipt{Job: w.site.Job, Identity: identity}
	if receipt.Left, receipt.Output, err = w.recipeOutput(ctx, tree); err != nil {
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
	downloads := w.data().Caches(w.site.Repo, layout.Setup)
	if err := setup.ShareCaches(downloads, w.data().Caches(w.site.Repo, w.caches)); err != nil {
		return err
	}
	return w.state().Finish(receipt)
}

// recipeOutput returns what the recipe has written, as a receipt's Left and Output. It restores any files of
// tree that the recipe rewrote, because those edits must neither enter the change nor be tested.
func (w jobWorkspace) recipeOutput(ctx context.Context, tree change.Tree) (left, output []change.Path, err error) {
	// The profile's files are copied in anew each time, so they must not count as the recipe's output.
	if err := w.workspace.Delete(w.state().Noted(setup.Copied)); err != nil {
		return nil, nil, err
	}
	err = w.workspace.Sync(ctx, tree, func(p change.Path) bool {
		left = append(left, p)
		return true
	})
	if err == nil && w.side == layout.Check {
		err = w.state().TakeInventory(w.workspace.Dir(), left)
	}
	if err == nil {
		output, err = w.workspace.Dirty(ctx, w.rules())
	}
	copyErr := w.copyIn() // The copies are put back even after an error.
	return left, output, cmp.Or(err, copyErr)
}

// withRecipe calls do with a stage for the recipe's commands.
func (w jobWorkspace) withRecipe(ctx context.Context, sink Sink, do func(*stage) error) error {
	if err := w.resetGit(ctx, workspace.ForCommands); err != nil {
		return err
	}
	s, err := w.openStage(ctx, forRecipe, sink)
	if err != nil {
		return err
	}
	return errors.Join(do(s), s.close())
}

// runRecipe runs commands until one does not pass, which is a [SetupError].
func (s *stage) runRecipe(ctx context.Context, deadline time.Time, commands ...contract.Command) error {
	for _, command := range commands {
		c := contract.Check{Name: contract.RecipeLabel, Run: command, Timeout: contract.Duration(time.Until(deadline))}
		result, err := s.newProcess().runCheck(ctx, c, fmt.Sprintf("setup of the %s workspace", s.side), io.Discard)
		if result.Status != "" && result.Status != evidence.Passed {
			err = errors.Join(err, &SetupError{result})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
