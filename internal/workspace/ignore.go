package workspace

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"remit/internal/change"
	"remit/internal/git"
)

// maxIgnoreBytes bounds the .gitignore files that one inspection reads, taken together.
const maxIgnoreBytes = 16 << 20

// ignoreRules are the ignore rules of a workspace as it is on disk. Git never runs in a workspace, so
// it applies them in a mock-up that holds only the .gitignore files and empty directories.
type ignoreRules struct {
	disk    *disk
	always  func(change.Path) bool
	scratch string
	git     git.Ignorer
	copied  pathSet // the directories whose rules the mock-up has
	room    int64   // what is left of maxIgnoreBytes
}

func (p *Project) ignoreRules(ctx context.Context, d *disk, rules Rules) (*ignoreRules, error) {
	scratch, err := p.tempDir(scratchDir)
	if err != nil {
		return nil, err
	}
	r := &ignoreRules{disk: d, always: rules.Ignore, scratch: scratch, copied: pathSet{}, room: maxIgnoreBytes}
	excludesFile := filepath.Join(scratch, "excludes")
	err = errors.Join(os.WriteFile(excludesFile, []byte(rules.Excludes), 0o600), r.copyRules(top))
	if err == nil {
		r.git, err = p.store.Over(r.mock(top)).Ignorer(ctx, excludesFile)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(scratch))
	}
	return r, nil
}

func (r *ignoreRules) mock(p change.Path) string { return filepath.Join(r.scratch, "tree", string(p)) }

// copyRules gives the mock-up the .gitignore of dir, and those above it.
// Git reads one only when it is first asked about a path below it.
func (r *ignoreRules) copyRules(dir change.Path) error {
	if r.copied[dir] {
		return nil
	}
	r.copied[dir] = true
	if err := errors.Join(r.copyRules(parent(dir)), os.MkdirAll(r.mock(dir), 0o700)); err != nil {
		return err
	}
	p := join(dir, ".gitignore")
	st, err := r.disk.stamp(p)
	// Git also skips a .gitignore that is a link or is very large.
	if !st.kind().IsFile() || st.size > r.room {
		return err
	}
	r.room -= st.size
	if err := r.disk.grant(file{p, st}, 0o400); err != nil {
		return err
	}
	text, err := r.disk.read(file{p, st})
	if err != nil {
		return err
	}
	return os.WriteFile(r.mock(p), text, 0o600)
}

// covers reports whether f is ignored, and by which .gitignore, if by any.
func (r *ignoreRules) covers(f file) (ignored bool, by change.Path, err error) {
	if covers(r.always, f.path) {
		return true, "", nil
	}
	err = r.copyRules(parent(f.path))
	// The directory has to exist in the mock-up. Asking about "build/" instead would be wrong,
	// because "build/*" matches that, though it does not match the directory.
	if err == nil && f.isDir() {
		err = os.MkdirAll(r.mock(f.path), 0o700)
	}
	if err != nil {
		return false, "", err
	}
	return r.git.Ignored(f.path)
}

// coversAllIn reports whether a new file in dir is ignored whatever its name,
// as under "dist/", "dist/*" or a .gitignore there that says "*".
func (r *ignoreRules) coversAllIn(dir change.Path) (bool, error) {
	ignored, _, err := r.covers(file{path: join(dir, "a name that no rule has")})
	return ignored, err
}

func (r *ignoreRules) close() {
	r.git.Close()
	_ = os.RemoveAll(r.scratch) // Prune clears what stays.
}
