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
	"remit/internal/opencode"
	"remit/internal/redact"
	"remit/internal/workspace"
)

// A PatchFile is a diff that a worker gets as a file.
type PatchFile struct {
	Name     string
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
	return errors.Join(d.project.Diff(ctx, w, patch.From, patch.To, workspace.DiffOptions{}), w.Close(), f.Close())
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
