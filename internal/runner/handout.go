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

func (w jobWorkspace) writePatch(ctx context.Context, patch PatchFile, r redact.Redactor) error {
	f, err := os.Create(filepath.Join(w.workspace.Dir(), patch.Path()))
	if err != nil {
		return fmt.Errorf("hand over %s: %w", patch.Name, err)
	}
	redacted := r.Writer(f)
	err = w.openProject(patch.Repo).Diff(ctx, redacted, patch.From, patch.To, workspace.DiffOptions{})
	return errors.Join(err, redacted.Close(), f.Close())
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
	return r.openProject(e.Repo).Workspace("exhibit-" + string(id) + "-" + e.Name)
}

// withExhibits calls do while the exhibits are checked out, and reports
// whether any was altered meanwhile.
func (w jobWorkspace) withExhibits(ctx context.Context, exhibits []Exhibit, do func() error) (altered bool, err error) {
	for _, e := range exhibits {
		copied := w.exhibit(w.site.Job, e)
		defer func() { err = errors.Join(err, copied.Remove(), w.openProject(e.Repo).EmptyTrash()) }()
		if err := copied.Sync(ctx, e.Tree, nil); err != nil {
			return false, err
		}
	}
	if err := do(); err != nil || ctx.Err() != nil {
		return false, err
	}
	for _, e := range exhibits {
		if dirty, err := w.exhibit(w.site.Job, e).Dirty(ctx, workspace.Rules{}); err != nil || len(dirty) > 0 {
			return true, err
		}
	}
	return false, nil
}

// guidance returns the repository's instructions for agents. They come from
// the base, so a builder cannot write its reviewer's.
func (w jobWorkspace) guidance(ctx context.Context, r redact.Redactor) ([]opencode.Guidance, error) {
	var all []opencode.Guidance
	for _, name := range []string{"AGENTS.md", "CLAUDE.md"} {
		file, err := w.project.ReadFile(ctx, w.site.Base.Tree, change.Path(name))
		if target := path.Clean(string(file.Data)); err == nil && file.Link && filepath.IsLocal(target) {
			file, err = w.project.ReadFile(ctx, w.site.Base.Tree, change.Path(target))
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
