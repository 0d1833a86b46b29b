package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/git"
)

func TestSnapshotCapturesOrReportsEverything(t *testing.T) {
	fx := newFixture(t, nil)
	start := files{"same": "same", "sly": "one", "t.key": "old", "pipe": ""}
	w := fx.synced("w", fx.tree(start))
	added := oddNames.with(files{"big": strings.Repeat("\x00\xff", 5<<19), "dangling": "->nowhere", "n/f": "f", "t.key": "new", "locked/f": "f"})
	write(w.Dir(), added.with(files{".env": "s", ".GIT/x": "", ".git/index.lock": "", "same": "same"}))
	sh(w.Dir(), "git init -q n; rm pipe; mkfifo pipe; cp -p sly ../t; printf two >sly; touch -r ../t sly; chmod 0 same locked/f locked")

	want := start.with(added).with(files{"sly": "two"})
	delete(want, "pipe")
	for range 2 {
		equal(t, "snapshot", must(w.Snapshot(ctx, Rules{Withhold: change.Path.SecretLike})),
			change.Snapshot{Tree: fx.tree(want), Withheld: paths{".env"}, Skipped: paths{".GIT", "n/.git", "pipe"}})
	}
}

func TestTheRulesOnDiskDecideWhatIsIgnored(t *testing.T) {
	fx := newFixture(t, nil)
	start := files{".gitignore": "freed\n", "p/.gitignore": "!good.log\n/local\n", "tracked.log": "", "q/out": "file"}
	w := fx.synced("w", fx.tree(start))
	seen := files{
		".gitignore": "*.log\nout/\nbuild/*\n!build/keep\n", "freed": "", "p/good.log": "", "build/keep": "",
		"tracked.log": "x", "local": "", "all": "*\n",
		"link/.gitignore": "->../all", "link/f": "", "dir/.gitignore/f": "",
	}
	write(w.Dir(), seen.with(files{
		"a.log": "", "out/x/y": "", "build/o": "", "p/local": "", "n/m/b.log": "", "setup/f": "",
		"p/.cache/.gitignore": "*\n", "p/.cache/v/f": "",
	}))
	sh(w.Dir(), "chmod 0 p/.cache/.gitignore")
	equal(t, "snapshot", must(w.Snapshot(ctx, Rules{Ignore: pathSet{"setup": true}.has})), change.Snapshot{
		Tree:      fx.tree(start.with(seen)),
		Ignored:   paths{"a.log", "build/o", "n", "out", "p/.cache", "p/local", "setup"},
		IgnoredBy: paths{".gitignore", "p/.cache/.gitignore"},
	})

	sh(w.Dir(), "for i in $(seq 100); do : >$i.log; done")
	got := must(w.Snapshot(ctx, Rules{}))
	equal(t, "listed and not", []int{len(got.Ignored), got.MoreIgnored}, []int{change.MaxIgnored, 6})
}

const publicKey = "-----BEGIN PUBLIC KEY-----\nMCowBQYDK2VwAyEA\n-----END PUBLIC KEY-----\n"

func TestPublicKeysAreNotWithheld(t *testing.T) {
	fx := newFixture(t, nil)
	taken := files{"key.pem": publicKey}
	all := taken.with(files{"link.pem": "->key.pem", "more.pem": publicKey + "A=b\n"})
	write(fx.src.Root, all)
	base := fx.base()
	w := fx.synced("w", git.EmptyTree)
	write(w.Dir(), all)
	want := change.Snapshot{Tree: fx.tree(taken), Withheld: paths{"link.pem", "more.pem"}}
	equal(t, "base", change.Snapshot{Tree: base.Tree, Withheld: base.Withheld}, want)
	equal(t, "snapshot", must(w.Snapshot(ctx, Rules{Withhold: change.Path.SecretLike})), want)
}

func TestDirtyPathsCanBeOmitted(t *testing.T) {
	fx := newFixture(t, nil)
	start := files{".gitignore": "cache\n", "lock": "1", "d/a": "", "d/b": "", "src": "1"}
	w := fx.synced("w", fx.tree(start))
	sh(w.Dir(), "echo 2 >lock; rm -r d; touch src; mkdir -p venv/lib p/cache empty; : >venv/lib/x; : >p/cache/x; : >.env")
	objects := describe(fx.store.Objects())
	dirty := must(w.Dirty(ctx, Rules{Withhold: change.Path.SecretLike}))
	equal(t, "dirty", dirty, paths{".env", "d", "lock", "venv"})
	equal(t, "objects", describe(fx.store.Objects()), objects)

	write(w.Dir(), files{"src": "2"})
	equal(t, "snapshot", must(w.Snapshot(ctx, Rules{Omit: setOf(dirty).has})),
		change.Snapshot{Tree: fx.tree(start.with(files{"src": "2"})), Ignored: paths{"p"}})
}

func TestConceal(t *testing.T) {
	fx := newFixture(t, nil)
	start := files{".opencode/plugin/p.js": "p", "opencode.json": "{}", "d/opencode.json": "{}"}
	tree := fx.tree(start)
	w := fx.synced("w", tree)
	check(w.Conceal())
	equal(t, "files", read(w.Dir()), files{"d/opencode.json": "{}"})
	equal(t, "tree", must(w.Snapshot(ctx, Rules{})).Tree, tree)

	made := files{".opencode/new": "n", "opencode.json": "[]"}
	write(w.Dir(), made)
	equal(t, "snapshot", fx.files(must(w.Snapshot(ctx, Rules{})).Tree), start.with(made))
	check(w.Sync(ctx, tree, nil))
	equal(t, "files after sync", read(w.Dir()), start)
}

func TestSnapshotLimits(t *testing.T) {
	t.Parallel()
	fx := newFixture(t, nil)
	w := fx.synced("w", git.EmptyTree)
	huge := filepath.Join(w.Dir(), "huge")
	write(w.Dir(), files{"huge": ""})
	check(os.Truncate(huge, change.MaxBytes+1))
	_, err := w.Snapshot(ctx, Rules{})
	refused(t, err, fault.TooLarge, "256 MiB with huge")

	check(os.Truncate(huge, 0))
	for i := range change.MaxFiles {
		check(os.Link(huge, fmt.Sprint(huge, i)))
	}
	_, err = w.Snapshot(ctx, Rules{})
	refused(t, err, fault.TooLarge, "more than 10000 files")
}
