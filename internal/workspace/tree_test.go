package workspace

import (
	"fmt"
	"strings"
	"testing"

	"remit/internal/change"
)

// lines returns a text with one line for each word.
func lines(words string) string { return strings.ReplaceAll(words, " ", "\n") + "\n" }

func TestChangesAndCompare(t *testing.T) {
	fx := newFixture(t, nil)
	from := fx.tree(files{"gone": "g", "link": "x", "old": "moved", "same": ""})
	to := fx.tree(files{"add": "a", "link": "->x", "re\nnamed": "moved", "same": ""})
	equal(t, "changes", must(fx.Changes(ctx, from, to)), []change.File{
		{Path: "add", Status: change.Added},
		{Path: "gone", Status: change.Deleted},
		{Path: "link", Status: change.Modified},
		{Path: "re\nnamed", Status: change.Renamed, From: "old"},
	})
	var visits []string
	check(fx.Compare(ctx, from, to, func(path change.Path, before, after Content) error {
		visits = append(visits, fmt.Sprintf("%s:%s>%s %t", path, before.Data, after.Data, after.Link))
		return nil
	}))
	equal(t, "visits", visits, []string{"add:>a false", "gone:g> false", "link:x>x true", "old:moved> false", "re\nnamed:>moved false"})
}

func TestDiffFitsGitApply(t *testing.T) {
	fx := newFixture(t, files{"a": "a\n", "gone": "g"})
	want := oddNames.with(files{"a": "visible\n", ".gitattributes": "* -diff\n", "bin": "\x00\x01", "l": "->a", "run": "#!"})
	from, to := fx.base().Tree, fx.tree(want)
	diff := func(o DiffOptions) string {
		var b strings.Builder
		check(fx.Diff(ctx, &b, from, to, o))
		return b.String()
	}
	equal(t, "text is shown", strings.Contains(diff(DiffOptions{}), "+visible\n"), true)
	equal(t, "selection", diff(DiffOptions{Only: paths{"a*[b]", "文档", "-rf"}, Except: paths{"文档/说明.md", "-rf"}, Stat: true}),
		" a*[b] | 1 +\n 1 file changed, 1 insertion(+)\n")
	equal(t, "files but for one", strings.Count(diff(DiffOptions{Except: paths{"a"}}), "diff --git"), len(want))

	write(fx.src.Root, files{"../patch": diff(DiffOptions{Binary: true})})
	fx.sh("git apply ../patch")
	equal(t, "patched files", read(fx.src.Root), want)
}

func TestReadFile(t *testing.T) {
	fx := newFixture(t, nil)
	tree := fx.tree(oddNames)
	for name, content := range oddNames {
		equal(t, name, must(fx.ReadFile(ctx, tree, change.Path(name))), Content{Data: []byte(content), Exists: true})
	}
	for _, path := range (paths{"文档", "文档/", "a*", "../x", "", "-rf/x"}) {
		equal(t, string(path), must(fx.ReadFile(ctx, tree, path)), Content{})
	}
}

func TestGraft(t *testing.T) {
	fx := newFixture(t, nil)
	onto, from := fx.tree(files{"a": "new", "b": "new", "d/x": "new", "n": "new"}), fx.tree(files{"a": "old", "b": "old", "d": "old"})
	equal(t, "files", fx.files(must(fx.Graft(ctx, onto, from, paths{"a", "d", "n", "absent"}))), files{"a": "old", "b": "new", "d": "old"})
}

func TestMerge(t *testing.T) {
	fx := newFixture(t, nil)
	base := fx.tree(files{"d/a": lines("1 2 3 4 5")})
	tree, conflicts, err := fx.Merge(ctx, base, fx.tree(files{"e/a": lines("1 2 3 4 5")}), fx.tree(files{"d/a": lines("1 2 3 4 x"), "d/n": "n"}))
	check(err)
	equal(t, "conflicts", conflicts, nil)
	equal(t, "files", fx.files(tree), files{"e/a": lines("1 2 3 4 x"), "d/n": "n"})

	_, conflicts, err = fx.Merge(ctx, base, fx.tree(files{"d/a": "x", "f": "f"}), fx.tree(files{"d/a": "y", "f/g": "g"}))
	check(err)
	equal(t, "conflicts", conflicts, paths{"d/a", "f"})
}
