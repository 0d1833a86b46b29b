package workspace

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/git"
	"remit/internal/tier"
)

func TestMain(m *testing.M) {
	if !tier.Full() {
		check(flag.Set("rapid.checks", "10")) // The command line is parsed later, and so overrides this.
	}
	home := must(os.MkdirTemp("", "home"))
	path := os.Getenv("PATH")
	tmp := os.TempDir()
	os.Clearenv()
	for name, value := range map[string]string{
		"PATH": path, "HOME": home, "TMPDIR": must(filepath.EvalSymlinks(tmp)), "GIT_CONFIG_NOSYSTEM": "1",
		"GIT_AUTHOR_NAME": "A", "GIT_AUTHOR_EMAIL": "a@example.com", "GIT_COMMITTER_NAME": "A", "GIT_COMMITTER_EMAIL": "a@example.com",
	} {
		check(os.Setenv(name, value))
	}
	defer os.RemoveAll(home)
	m.Run()
}

var ctx = context.Background()

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func equal[T any](t failer, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func refused(t *testing.T, err error, code fault.Code, mention string) {
	t.Helper()
	if !fault.Is(err, code) || !strings.Contains(err.Error(), mention) || fault.From(err).Hint == "" {
		t.Fatalf("got %v, want %s with a hint and a mention of %q", err, code, mention)
	}
}

// files maps paths to contents. A link's content starts with "->", and an
// executable's with "#!".
type files map[string]string

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

type paths = []change.Path

var oddNames = files{
	"文档/说明.md": "cjk", "new\nline": "newline", `"quo\te"`: "quote", "-rf": "dash", ":(top)x": "magic", "a*[b]": "glob", "two  spaces": "space",
}

func init() {
	// Some file systems take only UTF-8.
	if f, err := os.CreateTemp("", "\xff"); err == nil {
		check(f.Close())
		check(os.Remove(f.Name()))
		oddNames["caf\xe9/\xff"] = "latin-1"
	}
}

func write(dir string, f files) {
	for name, content := range f {
		path := filepath.Join(dir, name)
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		check(os.RemoveAll(path))
		if target, ok := strings.CutPrefix(content, "->"); ok {
			check(os.Symlink(target, path))
		} else if strings.HasPrefix(content, "#!") {
			check(os.WriteFile(path, []byte(content), 0o755))
		} else {
			check(os.WriteFile(path, []byte(content), 0o644))
		}
	}
}

// read returns the files and links in dir, apart from its .git.
func read(dir string) files {
	f := files{}
	for name, description := range describe(dir) {
		if mode, content, _ := strings.Cut(description, " "); mode[0] != 'd' && !change.Path(name).Within(gitDir) {
			f[name] = content
		}
	}
	return f
}

// describe returns the mode and content of everything in dir.
func describe(dir string) map[string]string {
	all := map[string]string{}
	check(filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		check(err)
		var content string
		if d.Type().IsRegular() {
			content = string(must(os.ReadFile(path)))
		} else if d.Type() == fs.ModeSymlink {
			content = "->" + must(os.Readlink(path))
		}
		all[must(filepath.Rel(dir, path))] = fmt.Sprint(must(d.Info()).Mode(), " ", content)
		return nil
	}))
	return all
}

func sh(dir, script string) string {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		panic(fmt.Sprintf("%s: %v\n%s%s", script, err, out, &stderr))
	}
	return string(out)
}

type fixture struct {
	*Project
	t   *testing.T
	src Source
}

// newFixture returns a new project, whose source has f as its one commit.
func newFixture(t *testing.T, f files) *fixture {
	t.Helper()
	root := filepath.Join(t.TempDir(), "source")
	check(os.Mkdir(root, 0o755))
	write(root, f)
	sh(root, "git init -q -b main && git add -A && git commit -q --allow-empty -m first")
	fx := &fixture{OpenProject(filepath.Join(t.TempDir(), "project")), t, must(FindSource(ctx, root))}
	check(fx.create())
	return fx
}

func (fx *fixture) sh(script string) string { return sh(fx.src.Root, script) }

// base captures the source, and checks that doing so leaves it alone.
func (fx *fixture) base() change.Base {
	fx.t.Helper()
	before := describe(filepath.Dir(fx.src.Root))
	base := must(fx.Capture(ctx, fx.src, change.Path.SecretLike))
	equal(fx.t, "source after capture", describe(filepath.Dir(fx.src.Root)), before)
	return base
}

func (fx *fixture) tree(f files) change.Tree {
	return must(fx.store.Edit(ctx, git.EmptyTree, func(ed *git.Editor) error {
		for _, name := range slices.Sorted(maps.Keys(f)) {
			mode := git.Regular
			content, link := strings.CutPrefix(f[name], "->")
			if link {
				mode = git.Symlink
			} else if strings.HasPrefix(content, "#!") {
				mode = git.Executable
			}
			must(ed.Write(change.Path(name), mode, int64(len(content)), strings.NewReader(content)))
		}
		return nil
	}))
}

func (fx *fixture) files(tree change.Tree) files {
	f := files{}
	check(fx.Compare(ctx, git.EmptyTree, tree, func(path change.Path, _, after Content) error {
		f[string(path)] = string(after.Data)
		if after.Link {
			f[string(path)] = "->" + string(after.Data)
		}
		return nil
	}))
	return f
}

func (fx *fixture) synced(name string, tree change.Tree) *Workspace {
	w := fx.Workspace(name)
	check(w.Sync(ctx, tree, nil))
	return w
}

// fakeGit puts a script first on PATH in place of git, or nothing if it is empty.
func fakeGit(t *testing.T, script string) {
	t.Helper()
	dir := t.TempDir()
	if script != "" {
		write(dir, files{"git": "#!/bin/sh\n" + script})
	}
	t.Setenv("PATH", dir)
}
