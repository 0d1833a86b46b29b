package runner

import (
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/fault"
	"remit/internal/layout"
	"remit/internal/lists"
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
	// caches says which side's shared caches its processes use.
	caches layout.Side
	// lock, if set, is held for as long as any of its processes lives: see [ShellRequest].
	lock *os.File
	// scratch is the directory for its stages' homes and temporary files.
	scratch string
	// guarded is true if a worker with a shell works in it.
	guarded bool
	// provider is the address of the model's provider, if the worker must reach it without the gateway.
	provider *url.URL
}

func (r *Runner) workspaceOf(site Site, side layout.Side) jobWorkspace {
	project := r.Project(site.Repo)
	profile, _ := r.User.Profile(site.Policy.Profile, site.Repo)
	return jobWorkspace{
		Runner: r, site: site, side: side, caches: side, profile: profile,
		project: project, workspace: project.Workspace(side.Workspace(site.Job)),
		scratch: r.data().Scratch(site.Job), guarded: side == layout.Build,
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
	// Checks are those whose programs to look for, once the recipe has run.
	Checks []contract.Check
}

// Prepare readies the builder's workspace. If there is a recipe, it runs in
// both workspaces, so that it cannot fail after tokens have been spent.
// It returns a result for each of the request's checks whose program is missing.
func (r *Runner) Prepare(ctx context.Context, req PrepareRequest, sink Sink) ([]evidence.CheckResult, error) {
	w := r.workspaceOf(req.Site, layout.Build)
	if err := w.prepare(ctx, req, sink); err != nil {
		return nil, err
	}
	return w.missingPrograms(ctx, req.Checks, sink)
}

func (w jobWorkspace) prepare(ctx context.Context, req PrepareRequest, sink Sink) error {
	if !req.Filled || !w.usable() {
		// Kept files are told apart from a builder's work only by running the recipe, so without
		// it nothing is kept.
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
	clean := w.workspaceOf(req.Site, layout.Check)
	if err := clean.fill(ctx, req.Tree); err != nil {
		return err
	}
	return clean.setUp(ctx, req.Tree, true, sink)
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

// fill makes the clean workspace hold tree, and the output of this job's recipe as the recipe left it. Of
// another job's output, it keeps what the recipe's keep list covers. If a check has changed the output,
// both the output and its receipt are dropped, because a check runs a builder's code.
func (w jobWorkspace) fill(ctx context.Context, tree change.Tree) error {
	latest := w.state().Latest()
	own, keep := latest.Job == w.site.Job, w.site.Policy.Setup.Keep
	intact := (own || len(keep) > 0) && w.state().Restore(w.workspace.Dir())
	stays := func(p change.Path) bool { return intact && latest.Keeps(p) && (own || keep.Covers(p)) }
	if err := w.sync(ctx, tree, stays); err != nil || own && intact {
		return err
	}
	return w.state().Clear()
}

// sync makes the workspace hold tree, the profile's files and what keep says.
func (w jobWorkspace) sync(ctx context.Context, tree change.Tree, keep func(change.Path) bool) error {
	if err := w.workspace.Sync(ctx, tree, keep); err != nil {
		return err
	}
	return w.copyIn()
}

func (w jobWorkspace) copyIn() error {
	copied, err := w.workspace.CopyIn(w.site.Repo, w.profile.Copy)
	if err != nil {
		return fault.New(fault.InvalidConfig, "profile %s: %w", w.profile.Name, err).
			WithHint("check the paths in its copy, and their permissions")
	}
	return w.state().Note(setup.Copied, copied)
}

// rules returns the rules that keep the recipe's files and the user's out of a snapshot. A file within one of
// their directories is ignored rather than omitted, because a builder may move a tracked file there.
func (w jobWorkspace) rules() workspace.Rules {
	receipt, state := w.receipt(), w.state()
	lent, copied := state.Noted(setup.Lent), state.Noted(setup.Copied)
	isFileIn := func(dir string) func(change.Path) bool {
		return func(p change.Path) bool {
			info, err := os.Lstat(filepath.Join(dir, string(p)))
			return err == nil && !info.IsDir()
		}
	}
	// The profile's own list is included, because the first release did not record what it had copied.
	files := lists.Filter(slices.Concat(receipt.Output, copied, w.profile.Copy), isFileIn(w.workspace.Dir()))
	return workspace.Rules{
		Withhold: w.site.Policy.Withholds,
		Omit: func(p change.Path) bool {
			// The clean workspace has the change's ignore rules, which may no longer cover the recipe's output.
			return slices.Contains(lent, p) || slices.Contains(files, p) || w.side == layout.Check && receipt.Keeps(p)
		},
		Ignore: func(p change.Path) bool {
			return receipt.Keeps(p) || receipt.Wrote(p) || slices.ContainsFunc(copied, p.Within) && isFileIn(w.site.Repo)(p)
		},
		Excludes: w.site.Base.Excludes,
		Moved:    w.site.Moved,
	}
}

func (w jobWorkspace) state() setup.State { return setup.State(w.workspace.StateDir()) }

func (w jobWorkspace) receipt() setup.Receipt { return w.state().Receipt(w.site.Job) }

// keepAll makes a sync restore the tree's files and leave all others.
func keepAll(change.Path) bool { return true }
