package workspace

import (
	"fmt"
	"io"
	"path/filepath"
	"testing"
	"time"

	"remit/internal/git"
)

// BenchmarkGoTree measures each operation on a copy of Go's own tree.
func BenchmarkGoTree(b *testing.B) {
	root := b.TempDir()
	sh(root, `cp -R "$(go env GOROOT)/." .; chmod -R u+w .; git init -q; git add -A; git -c gc.auto=0 commit -qm go`)
	time.Sleep(coarsestTick)
	src, p := must(FindSource(ctx, root)), OpenProject(filepath.Join(b.TempDir(), "project"))
	w := p.Workspace("w")

	start := time.Now()
	base := must(p.Capture(ctx, src, nil))
	captured := time.Now()
	check(w.Sync(ctx, base.Tree, nil))
	b.Logf("%d files: first capture %v, first sync %v", w.Files(), captured.Sub(start), time.Since(captured))

	measure := func(name string, f func()) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				f()
			}
		})
	}
	edit := func() { write(w.Dir(), files{"src/fmt/print.go": fmt.Sprint(time.Now()), "src/fmt/new.go": "new"}) }
	sh(root, "git status")
	measure("git status", func() { sh(root, "git status") })
	measure("capture", func() { must(p.Capture(ctx, src, nil)) })
	measure("capture revision", func() { must(p.CaptureRevision(ctx, src, "HEAD")) })
	measure("sync unchanged", func() { check(w.Sync(ctx, base.Tree, nil)) })
	measure("sync two files", func() { edit(); check(w.Sync(ctx, base.Tree, nil)) })
	measure("reset git", func() { check(w.ResetGit(ctx, base, ForBuilder)) })
	measure("snapshot unchanged", func() { must(w.Snapshot(ctx, Rules{})) })
	measure("snapshot two files", func() { edit(); must(w.Snapshot(ctx, Rules{})) })
}

// BenchmarkLargeDiff measures the diff that adds a text file of 50 MB.
func BenchmarkLargeDiff(b *testing.B) {
	root := b.TempDir()
	sh(root, `git init -q; seq -f "line %g of a text file that is fifty megabytes" 1000000 >big.txt`)
	p := OpenProject(filepath.Join(b.TempDir(), "project"))
	base := must(p.Capture(ctx, must(FindSource(ctx, root)), nil))
	for b.Loop() {
		check(p.Diff(ctx, io.Discard, git.EmptyTree, base.Tree, DiffOptions{}))
	}
}
