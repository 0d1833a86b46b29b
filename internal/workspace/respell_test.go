package workspace

import (
	"os"
	"path/filepath"
	"testing"

	"remit/internal/git"
)

func TestOnlyAWholeDirectoryIsRenamedByCase(t *testing.T) {
	fx := newFixture(t, files{"lib/sub/a": "a", "doc/a": "a", "doc/b": "b", "file": "f", "old/a": "a"})
	tree := fx.tree(files{"Lib/Sub/a": "a", "doc/b": "b", "File/a": "f", "new/a": "a"})
	deltas := must(fx.store.Deltas(ctx, fx.base().Tree, tree, git.WithDirectories))
	equal(t, "respellings", findRespellings(deltas), respellings{"Lib": "lib", "Lib/Sub": "lib/sub"})
}

// Where TMPDIR ignores case, as on macOS, the directory itself has to be renamed.
func TestApplyRenamesADirectoryByCase(t *testing.T) {
	fx := newFixture(t, files{"lib/a": "a", "lib/sub/b": "b"})
	base, want := fx.base().Tree, files{"Lib/a": "a", "Lib/Sub/b": "changed"}
	tree := fx.tree(want)
	untracked := "lib/mine"
	if _, err := os.Stat(filepath.Join(fx.src.Root, "LIB")); err == nil {
		untracked = "Lib/mine"
	}
	write(fx.src.Root, files{"lib/mine": "mine"})
	fx.apply(base, tree)
	equal(t, "files", read(fx.src.Root), want.with(files{untracked: "mine"}))
}
