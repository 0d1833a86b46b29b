package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"remit/internal/job"
	"remit/internal/service"
)

// largeRepository has enough files for workspaces to be recycled at once.
func largeRepository() map[string]string {
	files := map[string]string{".gitignore": "*.log\ncache/\n", "dir/b.txt": "b\n"}
	for i := range 1000 {
		files[fmt.Sprintf("many/%d", i)] = ""
	}
	return files
}

// listing is a command that prints the names, modes and contents of a workspace.
const listing = `find . -path ./.git -prune -o -print | sort | xargs ls -ld | cut -c1-10 | cksum; ` +
	`find . -path ./.git -prune -o -type f -print | sort | xargs cksum | cksum`

var vandalism = map[string]string{
	"an ignored file":    "echo x >left.log",
	"an ignored tree":    "mkdir -p cache/deep && echo x >cache/deep/x && chmod 500 cache/deep",
	"an empty directory": "mkdir -p empty",
	"a FIFO":             "mkfifo many/fifo.log",
	"a nested .git":      "mkdir -p many/.git && echo x >many/.git/HEAD",
	"a mode":             "chmod 600 many/1",
	"a deletion":         "rm -rf dir",
	"a quiet edit":       "cp -p .gitignore /tmp/$TURN && tr l L </tmp/$TURN >.gitignore && touch -r /tmp/$TURN .gitignore && rm /tmp/$TURN",
	"a link":             "rm -f many/2 && ln -s ../a.txt many/2",
}

// Whatever each job does to its workspace, the next builder starts from what a
// fresh checkout gives; and no directory ever serves both a builder and a check.
func TestRecycledWorkspacesAreFreshAndNeverChangeSides(t *testing.T) {
	t.Parallel()
	w := newWorld(t, largeRepository())
	const identity = `echo "directory=$(ls -di . | tr -dc 0-9)"`
	sides := map[string]string{}
	fresh := ""
	deeds := rapid.SliceOfDistinct(rapid.SampledFrom(slices.Sorted(maps.Keys(vandalism))), rapid.ID)
	for seed := range 8 {
		script := []string{fmt.Sprintf("builder() { tool '%s; echo \"listing=$({ %s; } | cksum)\"'; echo two >a.txt", identity, listing)}
		done := deeds.Example(seed)
		for _, deed := range done {
			script = append(script, vandalism[deed])
		}
		j := w.job(job.Ready, "run", fakeTask(strings.Join(script, "\n")+"\n}"), "--check", identity)

		var seen []string
		for line := range strings.Lines(w.must("remit", "logs", string(j.ID))) {
			if name, value, _ := strings.Cut(strings.TrimSpace(line), "="); name == "directory" || name == "listing" {
				seen = append(seen, value)
			}
		}
		if len(seen) != 3 {
			t.Fatalf("the job logged %q", seen)
		}
		if seed == 0 {
			fresh = seen[1]
		} else if seen[1] != fresh {
			t.Errorf("job %d did not start from a fresh checkout", seed)
		}
		for side, dir := range map[string]string{"builder": seen[0], "check": seen[2]} {
			if before, known := sides[dir]; known && before != side {
				t.Errorf("after %v, a %s's directory served a %s", done, before, side)
			}
			sides[dir] = side
		}
	}
	if len(sides) != 2 {
		t.Errorf("%d workspaces were used, so they were not recycled", len(sides))
	}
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
	if j := decoded[service.Job](w, "revise", id, "--owner"); j.State != job.Ready || len(j.Changes) != 2 {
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
