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
	"remit/internal/layout"
	"remit/internal/workspace"
)

// A desk is one of a job's two workspaces, with all that it takes to work there.
type desk struct {
	*Runner
	site      Site
	side      layout.Side
	project   *workspace.Project
	workspace *workspace.Workspace
	profile   config.Profile
}

func (r *Runner) desk(site Site, side layout.Side) desk {
	project := workspace.OpenProject(r.data().Project(site.Repo))
	profile, _ := r.User.Profile(site.Policy.Profile, site.Repo)
	return desk{Runner: r, site: site, side: side, project: project, workspace: project.Workspace(side.Workspace(site.Job)), profile: profile}
}

// A PrepareRequest asks for the builder's workspace.
type PrepareRequest struct {
	Site Site
	// Tree is the snapshot that the work goes on from.
	Tree change.Tree
	// Filled is true if the workspace was last seen to hold that work.
	Filled bool
}

// Prepare readies the builder's workspace.
func (r *Runner) Prepare(ctx context.Context, req PrepareRequest) error {
	d := r.desk(req.Site, layout.Build)
	if req.Filled && d.workspace.Exists() {
		return nil
	}
	if err := d.fill(ctx, req.Site.Base.Tree); err != nil {
		return err
	}
	return d.workspace.Overlay(ctx, req.Tree)
}

// Warm checks the base out in the clean workspace, so that checks and reviews
// later have only the change to write. It may run beside a builder's turn.
func (r *Runner) Warm(ctx context.Context, site Site) error {
	return r.desk(site, layout.Check).fill(ctx, site.Base.Tree)
}

// Snapshot captures the builder's workspace as it is now.
func (r *Runner) Snapshot(ctx context.Context, site Site) (change.Snapshot, error) {
	d := r.desk(site, layout.Build)
	return d.workspace.Snapshot(ctx, d.rules())
}

// Workspace returns the directory of the builder's workspace, if it exists.
func (r *Runner) Workspace(site Site) (string, bool) {
	w := r.desk(site, layout.Build).workspace
	return w.Dir(), w.Exists()
}

// fill makes the workspace hold tree and the profile's files, and nothing else
// but what the recipe keeps.
func (d desk) fill(ctx context.Context, tree change.Tree) error {
	if err := d.workspace.Sync(ctx, tree, d.site.Policy.Setup.Keep.Covers); err != nil {
		return err
	}
	for _, file := range d.profile.Copy {
		if err := d.copyIn(file); err != nil {
			return fmt.Errorf("copy %s for profile %s: %w", file.Display(), d.profile.Name, err)
		}
	}
	return nil
}

// copyIn copies a file of the source into the workspace, if there is one.
func (d desk) copyIn(file change.Path) error {
	content, err := os.ReadFile(filepath.Join(d.site.Repo, string(file)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	// The tree is a worker's, and may have a link where a directory belongs.
	root, err := os.OpenRoot(d.workspace.Dir())
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(string(file)), 0o755); err != nil {
		return err
	}
	return root.WriteFile(string(file), content, 0o600)
}

func (d desk) rules() workspace.Rules {
	return workspace.Rules{
		Withhold: d.site.Policy.Withholds,
		Omit:     func(p change.Path) bool { return slices.Contains(d.profile.Copy, p) },
		Excludes: d.site.Base.Excludes,
	}
}
