package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"remit/internal/change"
	"remit/internal/job"
	"remit/internal/opencode"
	"remit/internal/redact"
	"remit/internal/workspace"
)

// A PatchFile is a diff that a worker gets as a file.
type PatchFile struct {
	Name     string
	Repo     string
	From, To change.Tree
}

// Path returns where the worker finds the file. Within .git it is inside the
// workspace, which the worker may read, and outside the tree that it judges.
func (f PatchFile) Path() string { return path.Join(".git", f.Name) }

func (d desk) writePatch(ctx context.Context, patch PatchFile, r redact.Redactor) error {
	f, err := os.Create(filepath.Join(d.workspace.Dir(), patch.Path()))
	if err != nil {
		return fmt.Errorf("hand over %s: %w", patch.Name, err)
	}
	w := r.Writer(f)
	return errors.Join(workspace.OpenProject(d.data().Project(patch.Repo)).Diff(ctx, w, patch.From, patch.To, workspace.DiffOptions{}), w.Close(), f.Close())
}

// An Exhibit is a tree of some repository that a reviewer may read as well.
type Exhibit struct {
	Name string
	Repo string
	Tree change.Tree
}

// ExhibitDir returns where a worker of the given job finds an exhibit.
func (r *Runner) ExhibitDir(id job.ID, e Exhibit) string { return r.exhibit(id, e).Dir() }

func (r *Runner) exhibit(id job.ID, e Exhibit) *workspace.Workspace {
	return workspace.OpenProject(r.data().Project(e.Repo)).Workspace("exhibit-" + string(id) + "-" + e.Name)
}

// withExhibits calls do while the exhibits are checked out, and reports
// whether any was altered meanwhile.
func (d desk) withExhibits(ctx context.Context, exhibits []Exhibit, do func() error) (altered bool, err error) {
	for _, e := range exhibits {
		w := d.exhibit(d.site.Job, e)
		defer func() {
			err = errors.Join(err, w.Remove(), workspace.OpenProject(d.data().Project(e.Repo)).EmptyTrash())
		}()
		if err := w.Sync(ctx, e.Tree, nil); err != nil {
			return false, err
		}
	}
	if err := do(); err != nil || ctx.Err() != nil {
		return false, err
	}
	for _, e := range exhibits {
		if dirty, err := d.exhibit(d.site.Job, e).Dirty(ctx, workspace.Rules{}); err != nil || len(dirty) > 0 {
			return true, err
		}
	}
	return false, nil
}

// guidance returns the repository's instructions for agents. They come from
// the base, so a builder cannot write its reviewer's.
func (d desk) guidance(ctx context.Context, r redact.Redactor) ([]opencode.Guidance, error) {
	var all []opencode.Guidance
	for _, name := range []string{"AGENTS.md", "CLAUDE.md"} {
		file, err := d.project.ReadFile(ctx, d.site.Base.Tree, change.Path(name))
		if target := path.Clean(string(file.Data)); err == nil && file.Link && filepath.IsLocal(target) {
			file, err = d.project.ReadFile(ctx, d.site.Base.Tree, change.Path(target))
		}
		if err != nil {
			return nil, err
		}
		text := []byte(r.String(string(file.Data)))
		if file.Exists && !file.Link && !slices.ContainsFunc(all, func(g opencode.Guidance) bool { return bytes.Equal(g.Text, text) }) {
			all = append(all, opencode.Guidance{Name: name, Text: text})
		}
	}
	return all, nil
}
