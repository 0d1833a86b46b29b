package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"remit/internal/change"
	"remit/internal/git"
	"remit/internal/lists"
)

// captureGrace is how long a caller may take to record a tree that it captured.
const captureGrace = 10 * time.Minute

// Prune deletes every object that is not needed by a tree in keep, by a
// workspace or by a recent capture. No job of the project may be active.
func (p *Project) Prune(ctx context.Context, keep []change.Tree) error {
	if _, err := os.Stat(p.store.Objects()); err != nil {
		return unlessAbsent(err)
	}
	unlock, err := p.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()

	recent, err := p.recent()
	if err != nil {
		return fmt.Errorf("prune: %w", err)
	}
	trees := slices.Clone(keep)
	for tree, marked := range recent {
		if time.Since(marked) < captureGrace {
			trees = append(trees, tree)
		} else if err := os.Remove(p.path(recentDir, string(tree))); err != nil {
			return fmt.Errorf("prune: %w", err)
		}
	}
	manifests, err := p.manifests()
	if err != nil {
		return err
	}
	for _, file := range manifests {
		m, err := openOrEmpty(file)
		if err != nil {
			return err
		}
		trees = append(trees, m.tree())
		m.close()
	}
	return errors.Join(p.retain(ctx, trees), os.RemoveAll(p.path(scratchDir)))
}

// retain is [git.Store.Retain] for a store that may need mending. It collects the garbage even if some
// objects cannot be restored.
func (p *Project) retain(ctx context.Context, trees []change.Tree) error {
	if !exists(p.path(damagedDir)) {
		if err := p.store.Retain(ctx, trees); !git.SuggestsDamage(err) {
			return err
		}
	}
	if _, err := p.Mend(ctx, trees); err != nil {
		return err
	}
	return errors.Join(p.store.Retain(ctx, trees), os.RemoveAll(p.path(damagedDir)))
}

// manifests returns the paths of the workspaces' manifests and of the last capture's. The files need
// not exist.
func (p *Project) manifests() ([]string, error) {
	names, err := p.Workspaces()
	files := lists.Map(names, func(name string) string { return p.Workspace(name).manifestFile() })
	return append(files, p.path(captureFile)), err
}

// markRecent protects tree from [Project.Prune] for a while.
func (p *Project) markRecent(tree change.Tree) error {
	if err := os.MkdirAll(p.path(recentDir), 0o700); err != nil {
		return err
	}
	return os.WriteFile(p.path(recentDir, string(tree)), nil, 0o600)
}

// recent returns when each tree was last marked as recent.
func (p *Project) recent() (map[change.Tree]time.Time, error) {
	marks, err := p.list(recentDir)
	marked := map[change.Tree]time.Time{}
	for _, mark := range marks {
		if info, failed := mark.Info(); failed == nil {
			marked[change.Tree(mark.Name())] = info.ModTime()
		} else {
			err = errors.Join(err, unlessAbsent(failed))
		}
	}
	return marked, err
}
