package workspace

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/git"
)

func (fx *fixture) pack(tree change.Tree, have ...change.Tree) *bytes.Buffer {
	var pack bytes.Buffer
	check(fx.Export(ctx, &pack, []change.Tree{tree}, have))
	return &pack
}

func TestImportTakesOnlyWholeTrees(t *testing.T) {
	from, to := newFixture(t, nil), newFixture(t, nil)
	first := files{"dir/same": "same", "a": "1"}
	second := first.with(files{"a": "2"})
	base, tree := from.tree(first), from.tree(second)
	damaged := from.pack(tree)
	damaged.Bytes()[damaged.Len()/2] ^= 1
	for what, err := range map[string]error{
		"a change without its base": to.Import(ctx, from.pack(tree, base), []change.Tree{tree}),
		"a damaged pack":            to.Import(ctx, damaged, []change.Tree{tree}),
		"another tree's pack":       to.Import(ctx, from.pack(base), []change.Tree{tree}),
		"a name in place of an id":  to.Import(ctx, from.pack(base), []change.Tree{base + ":dir"}),
		"a file in place of a tree": to.Import(ctx, from.pack(base), []change.Tree{change.Tree(must(from.store.Lookup(ctx, base, "a")).ID)}),
	} {
		if err == nil {
			t.Errorf("%s was taken", what)
		}
	}

	unknown := change.Tree(strings.Repeat("1", len(base)))
	check(to.Import(ctx, from.pack(tree, base, unknown), []change.Tree{tree}))
	equal(t, "files", to.files(tree), second)
	equal(t, "latest", must(to.Latest(5)), []change.Tree{tree})
}

func TestVetRefusesWhatNoSnapshotHolds(t *testing.T) {
	fx := newFixture(t, nil)
	base := fx.tree(files{"a": "1"})
	file := must(fx.store.Lookup(ctx, base, "a"))
	with := func(o git.Object, n int) change.Tree {
		return must(fx.store.Edit(ctx, base, func(ed *git.Editor) error {
			for i := range n {
				ed.Set(change.Path(fmt.Sprintf("%d/%d", i/100, i)), o)
			}
			return nil
		}))
	}
	check(fx.Vet(ctx, base, with(file, 1)))
	refused(t, fx.Vet(ctx, base, with(file, change.MaxFiles+1)), fault.TooLarge, "files")
	large := must(fx.store.Lookup(ctx, fx.tree(files{"a": strings.Repeat("x", 1<<20)}), "a"))
	refused(t, fx.Vet(ctx, base, with(large, change.MaxBytes>>20+1)), fault.TooLarge, "MiB")
	if fx.Vet(ctx, base, with(git.Object{Mode: git.Submodule, ID: git.ID(strings.Repeat("1", len(base)))}, 1)) == nil {
		t.Error("a submodule was let through")
	}
}

func TestImportDoesNotJudgeWhatFilesSay(t *testing.T) {
	from, to := newFixture(t, nil), newFixture(t, nil)
	fixtures := files{
		"name/.gitmodules":      "[submodule \"../x\"]\npath = x\nurl = y\n",
		"options/.gitmodules":   "[submodule \"x\"]\npath = -x\nurl = -y\nupdate = !z\n",
		"long/.gitattributes":   strings.Repeat("x", 3000) + " text\n",
		"dirs/.gitmodules/a":    "1",
		"dirs/.gitattributes/a": "2",
	}
	tree := from.tree(fixtures)
	check(to.Import(ctx, from.pack(tree), []change.Tree{tree}))
	equal(t, "files", to.files(tree), fixtures)
}
