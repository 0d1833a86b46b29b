package workspace

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"remit/internal/change"
	"remit/internal/git"
)

// Digest returns a hash of the names, modes and contents of those files of
// tree that match.
func (p *Project) Digest(ctx context.Context, tree change.Tree, match func(change.Path) bool) (string, error) {
	files, err := p.store.Deltas(ctx, git.EmptyTree, tree, git.FilesOnly)
	if err != nil {
		return "", err
	}
	h := sha256.New()
	for _, f := range files {
		if match(f.Path) {
			fmt.Fprintf(h, "%q %o %s\n", f.Path, f.New.Mode, f.New.ID)
		}
	}
	return hex.EncodeToString(h.Sum(nil)), nil
}

// StateDir returns a directory for the caller's own notes on w. It is out of a
// worker's reach, and goes wherever w goes.
func (w *Workspace) StateDir() string { return w.home() }
