package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/realpath"
)

// WorkTrees returns root, followed by the other work trees of its repository that still exist: the
// main one and the linked ones. It runs no git, and reads the files that gitrepository-layout(5)
// describes.
func WorkTrees(root string) []string {
	common := commonDirOf(root)
	dotGits := []string{common}
	linked, _ := os.ReadDir(filepath.Join(common, "worktrees")) // Most repositories have none.
	for _, e := range linked {
		// If a work tree was deleted by hand, another repository may have taken its place.
		// So its .git must point back here.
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
		tree, err := filepath.EvalSymlinks(filepath.Dir(dotGit))
		if err == nil && !slices.Contains(trees, tree) {
			trees = append(trees, tree)
		}
	}
	return trees
}

// Extent returns the directories that make up the repository whose work tree
// is root: root itself and, if they lie elsewhere, its git directory and the
// main work tree. It runs no git, and so needs no repository in working order.
func Extent(root string) []string {
	dir, err := filepath.EvalSymlinks(commonDirOf(root))
	if err != nil || strings.HasPrefix(dir, root+"/") {
		return []string{root}
	}
	if filepath.Base(dir) == gitDir {
		dir = filepath.Dir(dir)
	}
	return []string{root, dir}
}

// gitDirOf returns the git directory of the work tree at root, where .git may be a file that names it.
func gitDirOf(root string) string {
	dotGit := filepath.Join(root, gitDir)
	return follow(dotGit, "gitdir: ", dotGit)
}

// commonDirOf returns the git directory that the work tree at root shares with its linked work trees.
func commonDirOf(root string) string {
	dir := gitDirOf(root)
	return follow(filepath.Join(dir, "commondir"), "", dir)
}

// follow returns the path that file holds after prefix, or else fallback.
func follow(file, prefix, fallback string) string {
	text, err := os.ReadFile(file)
	path, ok := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), prefix)
	switch {
	case err != nil || !ok:
		return fallback
	case filepath.IsAbs(path):
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}
