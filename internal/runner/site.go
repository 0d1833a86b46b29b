package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/layout"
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
	project := r.openProject(site.Repo)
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
	if allowed := w.site.Policy.Setup.Keep; receipt.Job == "" && len(allowed) > 0 && latest.Untouched(w.workspace.Dir()) {
		keep = allowed
	}
	stays := func(p change.Path) bool { return receipt.Keeps(p) || keep.Covers(p) && latest.Keeps(p) }
	if err := w.sync(ctx, tree, stays); err != nil {
		return err
	}
	if receipt.Job == "" {
		return w.state().Clear() // Another job's output has just been swept away.
	}
	return nil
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
	}
}
