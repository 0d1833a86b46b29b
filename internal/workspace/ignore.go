package workspace

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"remit/internal/change"
	"remit/internal/git"
)

// ignoreRules are those of a manifest's tree. Git applies them in a mock-up of
// the workspace that holds nothing but them and empty directories.
type ignoreRules struct {
	scratch string
	git     *git.Ignorer
}

// ignoreRules returns the rules that bear on extra paths and on all below them.
func (p *Project) ignoreRules(ctx context.Context, m *manifest, extra []file, excludes string) (*ignoreRules, error) {
	dirs := pathSet{top: true}
	for _, f := range extra {
		dirs.addLineage(parent(f.path))
	}
	files, err := m.filesNamed(".gitignore", top, m.root, dirs)
	if err != nil {
		return nil, err
	}
	scratch, err := p.tempDir(scratchDir)
	if err != nil {
		return nil, err
	}
	r := &ignoreRules{scratch: scratch}
	excludesFile := filepath.Join(scratch, "excludes")
	err = errors.Join(
		os.WriteFile(excludesFile, []byte(excludes), 0o600),
		os.Mkdir(r.mock(top), 0o700),
		p.store.ReadBlobs(ctx, files, r.write),
	)
	if err == nil {
		r.git, err = p.store.Over(r.mock(top)).Ignorer(ctx, excludesFile)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(scratch))
	}
	return r, nil
}

func (r *ignoreRules) mock(p change.Path) string { return filepath.Join(r.scratch, "tree", string(p)) }

func (r *ignoreRules) write(e git.Entry, size int64, content io.Reader) error {
	c, err := readContent(e, size, content)
	if err := errors.Join(err, os.MkdirAll(r.mock(parent(e.Path)), 0o700)); err != nil {
		return err
	}
	return os.WriteFile(r.mock(e.Path), c.Data, 0o600)
}

func (r *ignoreRules) covers(f file) (bool, error) {
	// A trailing slash would not do: "build/*" matches "build/", though not
	// the directory. A directory may also have replaced a .gitignore.
	if f.isDir() {
		if err := os.MkdirAll(r.mock(f.path), 0o700); err != nil && !errors.Is(err, syscall.ENOTDIR) {
			return false, err
		}
	}
	return r.git.Ignored(f.path)
}

func (r *ignoreRules) close() {
	r.git.Close()
	_ = os.RemoveAll(r.scratch) // Prune clears what stays.
}
