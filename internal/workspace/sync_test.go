package workspace

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"remit/internal/change"
	"remit/internal/git"
)

// Few names make files, directories and links take each other's places often.
var (
	anyPath = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "a.c", "-\n\"字"}), 1, 3),
		func(names []string) string { return strings.Join(names, "/") })
	anyContent = rapid.SampledFrom([]string{"", "one", "two", "#!x", "->a", "->../outside"})
	anyFiles   = rapid.MapOfN(anyPath, anyContent, 0, 8)
)

// vandalise does something to w at a random path that is not behind a link.
func vandalise(t *rapid.T, w *Workspace, outside string) {
	name := anyPath.Draw(t, "path")
	for dir := range lineage(parent(change.Path(name))) {
		path := filepath.Join(w.Dir(), string(dir))
		if info, err := os.Lstat(path); err != nil || !info.IsDir() {
			_ = os.Remove(path)
			_ = os.Mkdir(path, 0o755)
		}
	}
	path := filepath.Join(w.Dir(), name)
	info, err := os.Lstat(path)
	isFile, isDir := err == nil && info.Mode().IsRegular(), err == nil && info.IsDir()
	// Earlier acts may make this one fail, which does no harm.
	switch act := rapid.SampledFrom([]string{"write", "sly", "remove", "chmod", "mkdir", "fifo", "symlink", "link", "git", "keep"}).Draw(t, "act"); {
	case act == "sly" && isFile:
		_ = os.WriteFile(path, []byte(strings.Repeat("z", int(info.Size()))), 0)
		_ = os.Chtimes(path, info.ModTime(), info.ModTime())
	case act == "chmod" && (isFile || isDir):
		_ = os.Chmod(path, rapid.SampledFrom([]os.FileMode{0, 0o555, 0o777, 0o600}).Draw(t, "mode"))
	case act == "link" && isFile:
		_ = os.Link(path, path+"-link")
	case act == "git" && isDir:
		_ = os.MkdirAll(filepath.Join(path, ".git", "hooks"), 0o755)
	case act == "keep" && isDir:
		_ = os.MkdirAll(filepath.Join(path, "kept", "inner"), 0o755)
	case os.RemoveAll(path) != nil, act == "remove":
	case act == "mkdir":
		_ = os.Mkdir(path, 0o700)
	case act == "fifo":
		_ = syscall.Mkfifo(path, 0o644)
	case act == "symlink":
		_ = os.Symlink(outside, path)
	default:
		_ = os.WriteFile(path, []byte("new"), 0o644)
	}
}

func isKept(p change.Path) bool { return filepath.Base(string(p)) == "kept" }

func TestRecycledEqualsFresh(t *testing.T) {
	t.Parallel()
	fx := newFixture(t, nil)
	outside := t.TempDir()
	write(outside, files{"a": "outside", "b/a": "outside"})
	untouched := describe(outside)
	rapid.Check(t, func(t *rapid.T) {
		first, second := fx.tree(anyFiles.Draw(t, "first")), fx.tree(anyFiles.Draw(t, "second"))
		if rapid.Bool().Draw(t, "same") {
			second = first
		}
		w, fresh := fx.synced("recycled", first), fx.synced("fresh", second)
		defer func() { check(errors.Join(w.Remove(), fresh.Remove(), fx.EmptyTrash())) }()
		for range rapid.IntRange(0, 10).Draw(t, "acts") {
			vandalise(t, w, outside)
		}
		check(w.Sync(ctx, second, isKept))
		got, want := describe(w.Dir()), describe(fresh.Dir())
		for name := range maps.Clone(got) {
			if covers(isKept, change.Path(name)) {
				for p := range lineage(change.Path(name)) {
					if _, tracked := want[string(p)]; !tracked {
						delete(got, string(p))
					}
				}
			}
		}
		equal(t, "workspace but for what is kept", got, want)
		check(w.Sync(ctx, second, nil))
		equal(t, "workspace", describe(w.Dir()), want)
		equal(t, "outside", describe(outside), untouched)
	})
}

func TestSnapshotRoundTrips(t *testing.T) {
	t.Parallel()
	fx := newFixture(t, nil)
	outside := t.TempDir()
	t.Cleanup(func() { check(errors.Join(fx.Workspace("w").Remove(), fx.EmptyTrash())) })
	rapid.Check(t, func(t *rapid.T) {
		base := fx.tree(anyFiles.Draw(t, "base"))
		w := fx.synced("w", base)
		for range rapid.IntRange(0, 10).Draw(t, "acts") {
			vandalise(t, w, outside)
		}
		s := must(w.Snapshot(ctx, Rules{}))
		want := read(w.Dir())
		maps.DeleteFunc(want, func(name, _ string) bool { return covers(setOf(s.Skipped).has, change.Path(name)) })
		equal(t, "checkout of the snapshot", read(fx.synced("copy", s.Tree).Dir()), want)

		check(w.Sync(ctx, base, nil))
		check(w.Overlay(ctx, s.Tree))
		equal(t, "snapshot of the overlay", must(w.Snapshot(ctx, Rules{})), change.Snapshot{Tree: s.Tree})
	})
}

func TestSyncKeeps(t *testing.T) {
	fx := newFixture(t, nil)
	w := fx.synced("w", fx.tree(files{"p/a": "a", "old/a": "a"}))
	kept := files{"kept/x": "x", "p/kept/x": "x", "old/kept": "x", "new/deep/kept/x": "x"}
	write(w.Dir(), kept.with(files{"p/junk": "", "new/junk": "", ".git/kept": ""}))
	next := files{"p/a": "b", "kept/tracked": "t"}
	check(w.Sync(ctx, fx.tree(next), isKept))
	equal(t, "files", read(w.Dir()), kept.with(next))
	equal(t, ".git exists", exists(filepath.Join(w.Dir(), gitDir)), false)
	equal(t, "count", w.Files(), 2)
}

func TestSyncRepairs(t *testing.T) {
	fx := newFixture(t, nil)
	start := oddNames.with(files{"d/a": "one", "run": "#!"})
	for i := range 500 {
		start[fmt.Sprintf("many/%d", i)] = fmt.Sprint(i)
	}
	tree := fx.tree(start)
	w := fx.synced("w", tree)
	equal(t, "files", read(w.Dir()), start)
	want := describe(w.Dir())
	outside := t.TempDir()
	for name, script := range map[string]string{
		"root replaced by a link": "rm -rf tree; ln -s " + outside + " tree",
		"root replaced by a copy": "mv tree old; cp -Rp old tree; rm -rf old; echo >tree/run",
		"root locked":             "chmod 0 tree/d tree",
		"manifest damaged":        "echo >>manifest; echo >tree/x",
	} {
		sh(w.StateDir(), script)
		check(w.Sync(ctx, tree, nil))
		equal(t, name, describe(w.Dir()), want)
	}
	equal(t, "outside", read(outside), nil)

	// A name that no file system takes stops a Sync half way, as a crash would.
	if w.Sync(ctx, fx.tree(files{"d/a": "two", "run/x": "", strings.Repeat("z", 300): ""}), nil) == nil {
		t.Fatal("synced an impossible tree")
	}
	check(w.Sync(ctx, tree, nil))
	equal(t, "after a failed sync", describe(w.Dir()), want)
}

func TestSyncRefusesGitDirectory(t *testing.T) {
	fx := newFixture(t, nil)
	w := fx.Workspace("w")
	if err := w.Sync(ctx, fx.tree(files{"a/.GIT/config": ""}), nil); err == nil || !strings.Contains(err.Error(), "forbidden path") {
		t.Fatalf("got %v, want a forbidden path", err)
	}
}

func TestUnchangedWorkspaceNeedsNoGit(t *testing.T) {
	fx := newFixture(t, files{"d/a": "a"})
	base := fx.base()
	w := fx.synced("w", base.Tree)
	check(w.ResetGit(ctx, base, ForBuilder))
	check(w.Rename("other"))
	fakeGit(t, "")
	equal(t, "snapshot", must(w.Snapshot(ctx, Rules{})), change.Snapshot{Tree: base.Tree})
	check(w.Sync(ctx, base.Tree, nil))
}

func TestRemoveLeavesOthersWhole(t *testing.T) {
	fx := newFixture(t, files{"d/a": "a"})
	tree := fx.base().Tree
	gone, other := fx.synced("gone", tree), fx.synced("other", tree)
	sh(gone.Dir(), "mkdir -p m/n; : >m/n/f; ln -s "+other.Dir()+" l; chmod 0 m/n; chmod 555 m .")
	check(errors.Join(gone.Remove(), gone.Remove(), fx.EmptyTrash()))
	equal(t, "exists", gone.Exists(), false)
	equal(t, "workspaces", must(fx.Workspaces()), []string{"other"})
	equal(t, "trash", len(must(fx.list(trashDir))), 0)
	equal(t, "other", read(other.Dir()), files{"d/a": "a"})
	equal(t, "rename of a removed workspace fails", errors.Is(gone.Rename("x"), os.ErrNotExist), true)
}

func TestPrune(t *testing.T) {
	fx := newFixture(t, files{"a": "expired"})
	expired := fx.base().Tree
	sh(fx.path(recentDir), "touch -t 200001010000 *")
	fx.sh("printf recent >a")
	recent := fx.base().Tree
	fx.sh("printf cached >a")
	cached := fx.base().Tree
	check(os.Remove(fx.path(recentDir, string(cached))))
	kept, synced, dropped := fx.tree(files{"a": "kept"}), fx.tree(files{"a": "synced"}), fx.tree(files{"a": "dropped"})
	fx.synced("w", synced)

	for range 2 {
		check(fx.Prune(ctx, []change.Tree{kept, git.EmptyTree, change.Tree(strings.Repeat("1", 40))}))
		for content, tree := range map[string]change.Tree{"recent": recent, "cached": cached, "kept": kept, "synced": synced} {
			equal(t, "files", fx.files(tree), files{"a": content})
		}
		equal(t, "left over", must(fx.store.Present(ctx, git.ID(expired), git.ID(dropped))), nil)
	}
	equal(t, "capture", fx.base().Tree, cached)
}
