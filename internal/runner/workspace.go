package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/layout"
	"remit/internal/setup"
	"remit/internal/workspace"
)

// A jobWorkspace is one of a job's two workspaces, with all that it takes to work there.
type jobWorkspace struct {
	*Runner
	site      Site
	side      layout.Side
	project   *workspace.Project
	workspace *workspace.Workspace
	profile   config.Profile
}

func (r *Runner) workspaceOf(site Site, side layout.Side) jobWorkspace {
	project := r.Project(site.Repo)
	profile, _ := r.User.Profile(site.Policy.Profile, site.Repo)
	return jobWorkspace{
		Runner: r, site: site, side: side, profile: profile,
		project: project, workspace: project.Workspace(side.Workspace(site.Job)),
	}
}

// A PrepareRequest asks for a job's workspaces.
type PrepareRequest struct {
	Site Site
	// Tree is the snapshot that the work goes on from.
	Tree change.Tree
	// Filled is true if the builder's workspace was last seen to hold that work.
	Filled bool
	// SkipSetup leaves the recipe out, for a builder who is to mend its inputs.
	SkipSetup bool
}

// Prepare readies the builder's workspace. If there is a recipe, it runs in
// both workspaces, so that it cannot fail after tokens have been spent.
func (r *Runner) Prepare(ctx context.Context, req PrepareRequest, sink Sink) error {
	w := r.workspaceOf(req.Site, layout.Build)
	if !req.Filled || !w.usable() {
		// Only a run of the recipe tells what is kept from a builder's work.
		keep := func(p change.Path) bool { return !req.SkipSetup && req.Site.Policy.Setup.Keep.Covers(p) }
		if err := w.sync(ctx, req.Site.Base.Tree, keep); err != nil {
			return err
		}
		if err := errors.Join(w.workspace.Overlay(ctx, req.Tree), w.state().Clear()); err != nil {
			return err
		}
	} else if err := w.workspace.Mend(ctx, req.Site.Base.Tree); err != nil {
		return err
	}
	if req.SkipSetup || len(req.Site.Policy.Setup.Commands) == 0 {
		return nil
	}
	if err := w.setUp(ctx, req.Tree, true, sink); err != nil {
		return err
	}
	clean := r.workspaceOf(req.Site, layout.Check)
	if err := clean.fill(ctx, req.Tree); err != nil {
		return err
	}
	return clean.setUp(ctx, req.Tree, true, sink)
}

// Warm checks the base out in a new clean workspace, so that checks and reviews
// later have only the change to write. It may run beside a builder's turn.
func (r *Runner) Warm(ctx context.Context, site Site) error {
	w := r.workspaceOf(site, layout.Check)
	if w.workspace.Exists() {
		return nil // A recycled one has most of it already.
	}
	return w.fill(ctx, site.Base.Tree)
}

// Snapshot captures the builder's workspace as it is now.
func (r *Runner) Snapshot(ctx context.Context, site Site) (change.Snapshot, error) {
	w := r.workspaceOf(site, layout.Build)
	if err := w.workspace.Mend(ctx, site.Base.Tree); err != nil {
		return change.Snapshot{}, err
	}
	return w.workspace.Snapshot(ctx, w.rules())
}

// Workspace returns the directory of the builder's workspace, and whether that
// is there and fit to take a snapshot of.
func (r *Runner) Workspace(site Site) (string, bool) {
	w := r.workspaceOf(site, layout.Build)
	return w.workspace.Dir(), w.usable()
}

func (w jobWorkspace) usable() bool { return w.workspace.Exists() && !w.state().Unfinished() }

// fill makes the clean workspace hold tree and the output of this job's setup.
// Of another job's, it keeps what the recipe allows, provided that no check,
// which runs a builder's code, has touched it.
func (w jobWorkspace) fill(ctx context.Context, tree change.Tree) error {
	receipt, latest := w.receipt(), w.state().Latest()
	var keep contract.Patterns
	allowed := w.site.Policy.Setup.Keep
	if receipt.Job == "" && len(allowed) > 0 && latest.Untouched(w.workspace.Dir()) {
		keep = allowed
	}
	stays := func(p change.Path) bool { return receipt.Keeps(p) || keep.Covers(p) && latest.Keeps(p) }
	if err := w.sync(ctx, tree, stays); err != nil || receipt.Job != "" {
		return err
	}
	return w.state().Clear() // Another job's output has just been swept away.
}

// sync makes the workspace hold tree, the profile's files and what keep says.
func (w jobWorkspace) sync(ctx context.Context, tree change.Tree, keep func(change.Path) bool) error {
	if err := w.workspace.Sync(ctx, tree, keep); err != nil {
		return err
	}
	for _, file := range w.profile.Copy {
		if err := w.copyIn(file); err != nil {
			return fmt.Errorf("copy %s for profile %s: %w", file.Display(), w.profile.Name, err)
		}
	}
	return nil
}

// copyIn copies a file of the source into the workspace, if there is one.
func (w jobWorkspace) copyIn(file change.Path) error {
	content, err := os.ReadFile(filepath.Join(w.site.Repo, string(file)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	// The tree is a worker's, and may have a link where a directory belongs.
	root, err := os.OpenRoot(w.workspace.Dir())
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(string(file)), 0o755); err != nil {
		return err
	}
	return root.WriteFile(string(file), content, 0o600)
}

func (w jobWorkspace) rules() workspace.Rules {
	receipt := w.receipt()
	return workspace.Rules{
		Withhold: w.site.Policy.Withholds,
		Omit: func(p change.Path) bool {
			// In the clean workspace, the ignore rules are the change's.
			return receipt.Wrote(p) || w.side == layout.Check && receipt.Keeps(p) || slices.Contains(w.profile.Copy, p)
		},
		Excludes: w.site.Base.Excludes,
		Moved:    w.site.Moved,
		Ignore:   receipt.Keeps, // even if the builder drops the rule that covered it
	}
}

// A SetupError says which command of a recipe failed, timed out or was stopped.
type SetupError struct{ Result evidence.CheckResult }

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
			if failure, ok := errors.AsType[*SetupError](err); !ok || failure.Result.Status == evidence.TimedOut || ctx.Err() != nil {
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
	return cmp.Or(w.state().Finish(receipt), checkErr)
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
	// This puts back any of tree's own files that the recipe rewrote, which must
	// neither enter the change nor be what is tested, and lists the rest.
	receipt := setup.Receipt{Job: w.site.Job, Identity: identity}
	err := w.workspace.Sync(ctx, tree, func(p change.Path) bool {
		receipt.Left = append(receipt.Left, p)
		return true
	})
	if err == nil {
		receipt.Output, err = w.workspace.Dirty(ctx, w.rules())
	}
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
	setupHome := w.data().Home(w.site.Repo, layout.Setup)
	if err := setup.ShareDownloads(setupHome, w.data().Home(w.site.Repo, w.side)); err != nil {
		return err
	}
	receipt.At = time.Now()
	return w.state().Finish(receipt)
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
		if result.Status != "" && result.Status != evidence.Passed {
			err = errors.Join(err, &SetupError{result})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
