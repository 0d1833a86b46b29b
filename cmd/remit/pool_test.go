package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"remit/internal/api"
	"remit/internal/job"
)

// largeRepository has enough files for workspaces to be recycled at once.
func largeRepository() map[string]string {
	files := map[string]string{".gitignore": "*.log\ncache/\n", "dir/b.txt": "b\n"}
	for i := range 1000 {
		files[fmt.Sprintf("many/%d", i)] = ""
	}
	return files
}

func TestAnEditIsSavedBeforeItsWorkspaceIsRecycled(t *testing.T) {
	t.Parallel()
	w := newWorld(t, largeRepository())
	task := fakeTask(`builder() { [ ! -e by-hand.txt ] || [ "$ROUND" = 2 ] || exit 9; echo "$ROUND" >a.txt; }`)
	first := w.job(job.Ready, "run", task)
	w.check(os.WriteFile(filepath.Join(*first.Workspace, "by-hand.txt"), []byte("mine\n"), 0o644))
	w.job(job.Ready, "run", task)

	id := string(first.ID)
	if j := w.job(job.NeedsReview, "show", id); j.Workspace != nil || !strings.Contains(w.must("remit", "diff", id), "+mine") {
		t.Fatalf("the workspace is %v, and the changes are %v", j.Workspace, j.Changes)
	}
	if j := decoded[api.Job](w, "revise", id, "--owner"); j.State != job.Ready || len(j.Changes) != 2 {
		t.Errorf("in its new workspace the job is %s, with the changes %v", j.State, j.Changes)
	}
}

func TestAWorkspaceWithAShellInItIsNotRecycled(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows working directories")
	}
	w := newWorld(t, largeRepository())
	task := fakeTask(`builder() { echo two >a.txt; }`)
	first := w.job(job.Ready, "run", task)
	shell := w.command("sleep", "7200")
	shell.Dir = filepath.Join(*first.Workspace, "dir")
	w.check(shell.Start())
	defer shell.Wait()         //nolint:errcheck // It is killed.
	defer shell.Process.Kill() //nolint:errcheck // It is this test's own.

	w.job(job.Ready, "run", task)
	if w.job(job.Ready, "show", string(first.ID)).Workspace == nil {
		t.Error("the workspace was taken")
	}
}

func TestADamagedManifestCostsNoEdit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, largeRepository())
	j := w.job(job.Ready, "run", fakeTask(`builder() { echo $ROUND >a.txt; [ $(git status --short | wc -l) -le 3 ] || exit 9; }`))
	id := string(j.ID)
	damage := func() {
		w.check(writeFiles(filepath.Dir(*j.Workspace), map[string]string{"manifest": "of another age"}))
	}

	damage()
	w.check(writeFiles(*j.Workspace, map[string]string{"dir/b.txt": "c\n", "by-hand.txt": "mine\n", "ignored.log": ""}))
	w.check(matches(w.must("sh", "-c", "remit diff last | sed -n 's|^+++ b/||p'"), "a.txt\nby-hand.txt\ndir/b.txt\n"))
	damage()
	if j = w.job(job.Ready, "revise", id, "--owner", "Again."); len(j.Changes) != 3 {
		t.Errorf("the changes are %v", j.Changes)
	}
}
