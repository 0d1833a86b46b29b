package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"remit/internal/change"
	"remit/internal/job"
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
	redacted := r.Sparing().Writer(f)
	err = w.Project(patch.Repo).Diff(ctx, redacted, patch.From, patch.To, workspace.DiffOptions{})
	if err = errors.Join(err, redacted.Close(), f.Close()); err != nil || !w.guarded {
		return err
	}
	// OpenCode's own tools may see the trusted .git in place of the shell's.
	return os.Link(f.Name(), filepath.Join(w.workspace.TrustedGit(), patch.Name))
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
	return r.Project(e.Repo).Workspace("exhibit-" + string(id) + "-" + e.Name)
}
