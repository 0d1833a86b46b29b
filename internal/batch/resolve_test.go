package batch

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"remit/internal/config"
	"remit/internal/fault"
	"remit/internal/workspace"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// site returns the options for a directory that holds the given files and the
// repositories api, where the submitter is, and web.
func site(t *testing.T, files map[string]string) Options {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	t.Setenv("HOME", dir)
	for _, name := range []string{"api", "web"} {
		must(t, exec.Command("git", "init", "-q", filepath.Join(dir, name)).Run())
	}
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return Options{Dir: filepath.Join(dir, "api"), Home: dir, Reach: workspace.FindSource, Policy: config.LoadPolicy}
}

func resolve(t *testing.T, o Options, text string) Plan {
	t.Helper()
	path := filepath.Join(o.Home, "plans", "batch.toml")
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
	p, err := Resolve(t.Context(), path, o)
	must(t, err)
	return p
}

// tasksOf writes a batch from words such as "d:b,c", for d after b and c.
func tasksOf(words string) string {
	var text strings.Builder
	for word := range strings.FieldsSeq(words) {
		id, parents, ok := strings.Cut(word, ":")
		fmt.Fprintf(&text, "[[tasks]]\nid = %q\ntask = 'x'\n", id)
		if ok {
			fmt.Fprintf(&text, "depends_on = ['%s']\n", strings.ReplaceAll(parents, ",", "', '"))
		}
	}
	return text.String()
}

func issuesOf(p Plan) []string {
	var issues []string
	for _, issue := range p.Issues {
		issues = append(issues, fmt.Sprint(issue.Line, " ", issue.Code, " ", issue.Task))
	}
	return issues
}

func TestGraphIsDrawn(t *testing.T) {
	o := site(t, nil)
	for words, want := range map[string]string{
		"a b:a c":           "● a\n│\n● b\n● c",
		"d:b,c b:a c:a a":   "●   a\n├─╮\n● │ b\n│ │\n│ ● c\n├─╯\n●   d",
		"a b:a c:a d:a e:a": "●       a\n├─┬─┬─╮\n● │ │ │ b\n  ● │ │ c\n    ● │ d\n      ● e",
		"a b c d:a,c e:b":   "●     a\n│\n│ ●   b\n│ │\n│ │ ● c\n├─│─╯\n● │   d\n  ●   e",
	} {
		equal(t, resolve(t, o, tasksOf(words)).DAG.Graph, want)
	}
}

func TestEachCycleIsNamedAndEveryTaskKept(t *testing.T) {
	p := resolve(t, site(t, nil), tasksOf("z:a a:b b:c c:a d:e e:d"))
	equal(t, issuesOf(p), []string{"8 cycle a", "20 cycle d"})
	equal(t, p.Issues[0].Message, "these tasks wait for each other in a cycle: a → b → c → a")
	equal(t, len(p.Tasks), 6)
	equal(t, p.DAG.Status, Invalid)
	equal(t, p.Err().Code, fault.InvalidConfig)
}

func TestParentsReachAcrossOtherRepositoriesAndLanes(t *testing.T) {
	p := resolve(t, site(t, nil), `tasks = [
		{id = "first", task = "x"},
		{id = "server", task = "x", depends_on = "first"},
		{id = "client", task = "x", depends_on = "server", repo = "~/web"},
		{id = "survey", task = "x", depends_on = "client", lane = "other"},
		{id = "last", task = "x", depends_on = "survey"},
	]`)
	equal(t, issuesOf(p), nil)
	var parents []string
	for _, task := range p.Tasks {
		parents = append(parents, fmt.Sprint(task.Parents, task.Inherits))
	}
	equal(t, parents, []string{"[] false", "[first] true", "[server] false", "[client server] true", "[survey server] true"})
}

func TestAnAgentHasFewerRightsThanTheOwner(t *testing.T) {
	o := site(t, map[string]string{"plans/a.md": "a", "api/b.md": "b", "web/c.md": "c", "api/.env": "d"})
	must(t, os.Symlink("../web/c.md", filepath.Join(o.Home, "plans/out.md")))
	must(t, os.Symlink("../api/.env", filepath.Join(o.Home, "plans/env.md")))
	const text = `tasks = [
		{id = "beside", task_file = "a.md"},
		{id = "within", task_file = "../api/b.md"},
		{id = "outside", task_file = "../web/c.md"},
		{id = "link", task_file = "out.md"},
		{id = "secret", task_file = "env.md"},
		{id = "model", task = "x", model = "a/b"},
		{id = "shell", task = "x", checks = "make | tee log"},
	]`
	equal(t, issuesOf(resolve(t, o, text)), nil)
	o.ByAgent = true
	p := resolve(t, o, text)
	equal(t, issuesOf(p), []string{"4 refused outside", "5 refused link", "6 refused secret", "7 refused model", "8 invalid_value shell"})
	equal(t, p.Tasks[2].Text+p.Tasks[3].Text+p.Tasks[4].Text, "")
}

func TestVetAndSizesGiveIssues(t *testing.T) {
	o := site(t, map[string]string{"plans/big.md": strings.Repeat("x", 257<<10)})
	o.Vet = func(task Task) error {
		if task.ID == "a" {
			return fault.New(fault.InvalidArgument, "no")
		}
		return nil
	}
	p := resolve(t, o, tasksOf("a")+"[[tasks]]\nid = 'b'\ntask_file = 'big.md'\n")
	equal(t, issuesOf(p), []string{"2 refused a", "6 too_large b"})
	equal(t, p.Err().Code, fault.TooLarge)
}

func TestTheLargestBatchResolves(t *testing.T) {
	o := site(t, nil)
	calls := 0
	o.Reach = func(ctx context.Context, dir string) (workspace.Source, error) {
		calls++
		return workspace.FindSource(ctx, dir)
	}
	var children strings.Builder
	for i := range 999 {
		fmt.Fprintf(&children, " t%d:root", i)
	}
	words := "root" + children.String()
	p := resolve(t, o, tasksOf(words))
	equal(t, issuesOf(p), nil)
	equal(t, []int{calls, len(p.Tasks), len(p.DAG.Waves), len(p.Overlaps)}, []int{1, 1000, 2, MaxOverlaps})
	equal(t, p.MoreOverlaps, true)
	equal(t, strings.Split(p.DAG.Graph, "\n")[1], "● t0, after root")

	must(t, os.WriteFile(p.File, []byte(tasksOf(words+" more")), 0o644))
	_, err := Resolve(t.Context(), p.File, o)
	equal(t, fault.Is(err, fault.TooLarge), true)
}

func TestPathsMeet(t *testing.T) {
	for pair, want := range map[string]bool{
		"src src/a.go": true, "** docs": true, "src/*.go src/a.go": true, "src/a* src/*b": true, "**/*.go src": true,
		"{a/b,c} c/d": true, "app/[id] app/[id]/x": true, "{a,b}/x b": true, "**/*.{md,go} **/*.go": true,
		"src srcs": false, "a/** b/**": false, "*.md src": false, "src/*.go src/*.md": false,
		"**/*.go docs/**/*.md": false, "a* b*": false, "*/a */b": false,
	} {
		p, q, _ := strings.Cut(pair, " ")
		if pathsMeet(p, q) != want || pathsMeet(q, p) != want {
			t.Errorf("%s: want %t both ways", pair, want)
		}
	}
}
