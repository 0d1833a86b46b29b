package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"remit/internal/change"
	"remit/internal/git"
)

// captureGrace is how long a caller may take to record a tree that it captured.
const captureGrace = 10 * time.Minute

// Prune deletes every object that is not needed by a tree in keep, by a
// workspace or by a recent capture. No job of the project may be active.
func (p *Project) Prune(ctx context.Context, keep []change.Tree) error {
	if _, err := os.Stat(p.store.Objects()); err != nil {
		return unlessAbsent(err)
	}
	lock, err := p.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()

	trees, err := p.recentTrees()
	if err != nil {
		return fmt.Errorf("prune: %w", err)
	}
	for _, tree := range keep {
		trees = append(trees, git.ID(tree))
	}
	names, err := p.Workspaces()
	if err != nil {
		return err
	}
	manifests := []string{p.path(captureFile)}
	for _, name := range names {
		manifests = append(manifests, p.Workspace(name).manifestFile())
	}
	for _, file := range manifests {
		m, err := openOrEmpty(file)
		if err != nil {
			return err
		}
		trees = append(trees, git.ID(m.tree()))
		m.close()
	}
	return errors.Join(p.store.Retain(ctx, trees), os.RemoveAll(p.path(scratchDir)))
}

// markRecent protects tree from [Project.Prune] for a while.
func (p *Project) markRecent(tree change.Tree) error {
	if err := os.MkdirAll(p.path(recentDir), 0o700); err != nil {
		return err
	}
	return os.WriteFile(p.path(recentDir, string(tree)), nil, 0o600)
}

// recentTrees returns the trees that are still protected, and forgets the others.
func (p *Project) recentTrees() ([]git.ID, error) {
	marks, err := p.list(recentDir)
	if err != nil {
		return nil, err
	}
	var trees []git.ID
	for _, mark := range marks {
		info, err := mark.Info()
		if err != nil {
			return nil, err
		}
		if time.Since(info.ModTime()) < captureGrace {
			trees = append(trees, git.ID(mark.Name()))
		} else if err := os.Remove(p.path(recentDir, mark.Name())); err != nil {
			return nil, err
		}
	}
	return trees, nil
}
