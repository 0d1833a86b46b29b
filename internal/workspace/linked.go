package workspace

import (
	"os"
	"path/filepath"
	"slices"

	"remit/internal/realpath"
)

// WorkTrees returns root and then the other work trees of its repository, the main one
// and the linked ones, as far as they exist. It runs no git, and reads the files
// that gitrepository-layout(5) describes.
func WorkTrees(root string) []string {
	common := filepath.Join(root, gitDir)
	common = follow(common, "gitdir: ", common)
	common = follow(filepath.Join(common, "commondir"), "", common)

	dotGits := []string{common}
	linked, _ := os.ReadDir(filepath.Join(common, "worktrees")) // Most repositories have none.
	for _, e := range linked {
		// Where one was deleted by hand, another repository may have taken its place.
		own := filepath.Join(common, "worktrees", e.Name())
		dotGit := follow(filepath.Join(own, "gitdir"), "", "")
		if realpath.Resolve(follow(dotGit, "gitdir: ", dotGit)) == realpath.Resolve(own) {
			dotGits = append(dotGits, dotGit)
		}
	}
	trees := []string{root}
	for _, dotGit := range dotGits {
		if filepath.Base(dotGit) != gitDir || !exists(dotGit) {
			continue
		}
		if tree, err := filepath.EvalSymlinks(filepath.Dir(dotGit)); err == nil && !slices.Contains(trees, tree) {
			trees = append(trees, tree)
		}
	}
	return trees
}
