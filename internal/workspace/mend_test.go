package workspace

import (
	"path/filepath"
	"strings"
	"testing"

	"remit/internal/change"
	"remit/internal/fault"
)

func TestMendRestoresWhatExistsElsewhere(t *testing.T) {
	for name, test := range map[string]struct {
		packed bool
		damage string
	}{
		"empty objects":   {false, `for f in ??/*; do rm -f $f; : >$f; done`},
		"missing objects": {false, `rm -rf ??`},
		"an empty pack":   {true, `chmod u+w pack/*; : >$(ls pack/*.pack)`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fx := newFixture(t, files{"edited": "in git only", "dir/kept": "kept"})
			fx.Of(fx.src.Root)
			committed := must(fx.CaptureRevision(ctx, fx.src, "HEAD")).Tree
			dirty := files{"edited": "in the work tree only", "dir/kept": "kept", "dir/new/file": "untracked"}
			write(fx.src.Root, dirty)
			base := fx.base().Tree
			if test.packed {
				check(fx.Prune(ctx, nil))
			}
			sh(fx.store.Objects(), test.damage)

			damage := must(fx.Mend(ctx, []change.Tree{committed, base}))
			equal(t, "damage", damage, Damage{Found: true})
			equal(t, "files", read(fx.synced("w", base).Dir()), dirty)
			equal(t, "damage afterwards", must(fx.Mend(ctx, []change.Tree{committed, base})), Damage{})
		})
	}
}

func TestALostFileCostsNoOther(t *testing.T) {
	t.Parallel()
	fx := newFixture(t, files{"a": "a"})
	lost, sound := fx.tree(files{"dir/lost": "lost"}), fx.tree(files{"sound": "sound"})
	id := must(fx.store.Lookup(ctx, lost, "dir/lost")).ID
	check(fx.Prune(ctx, []change.Tree{lost, sound}))
	index := must(filepath.Glob(filepath.Join(fx.store.Objects(), "pack", "*.idx")))[0]
	sh(filepath.Dir(index), `chmod u+w *; at=$(git show-index <`+index+` | grep `+string(id)+` | cut -d' ' -f1)
		printf xxxx | dd of=$(ls *.pack) bs=1 seek=$((at + 4)) conv=notrunc`)

	refused(t, fx.Workspace("w").Sync(ctx, lost, nil), fault.Unavailable, "has lost dir/lost")
	check(fx.Prune(ctx, []change.Tree{lost, sound}))
	equal(t, "the sound tree", fx.files(sound), files{"sound": "sound"})
}

func TestALargeTextIsPatchedAsGitWould(t *testing.T) {
	t.Parallel()
	fx := newFixture(t, files{"a": "a"})
	lines := strings.Repeat(strings.Repeat("x", 100_000)+"\n", 43)
	small, large := fx.tree(files{"a": "\x00"}), fx.tree(files{"a": "\x00\x01", "z \"z": lines + "unended"})
	for _, trees := range [][2]change.Tree{{small, large}, {large, small}} {
		var got strings.Builder
		check(fx.Diff(ctx, &got, trees[0], trees[1], DiffOptions{Binary: true}))
		want := sh(fx.path(storeDir), "git diff-tree -r --binary "+string(trees[0]+" "+trees[1]))
		if got.String() != want {
			t.Errorf("got %.600q, want %.600q", got.String(), want)
		}
	}
}
