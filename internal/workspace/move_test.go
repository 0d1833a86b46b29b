package workspace

import (
	"maps"
	"slices"
	"testing"

	"remit/internal/change"
	"remit/internal/git"
	"remit/internal/lists"
)

// Each case has a directory of its own in one workspace.
func TestATrackedFileIsNotLostByMoving(t *testing.T) {
	const rewrite = `rewrite() { { cat $1; echo edited; } >tmp; mv tmp $1; }; `
	cases := map[change.Path]struct {
		script string
		want   paths // of the files that the snapshot has
	}{
		"secret name":      {"mv d e", paths{"e/a.js", "e/ca.pem"}},
		"new secret name":  {"mv d/a.js d/a.key; cp d/a.key d/b.js", paths{"d/a.key", "d/b.js", "d/ca.pem"}},
		"ignored name":     {"mv d/a.js a.log", paths{"a.log", "d/ca.pem"}},
		"ignored dir":      {"mkdir -p dist/x; mv d/a.js dist/x/b; : >dist/x/c", paths{"d/ca.pem", "dist/x/b"}},
		"self-ignored dir": {"mv d e; echo '*' >e/.gitignore", paths{"e/a.js", "e/ca.pem"}},
		"copied":           {"cp d/ca.pem one.pem; cp d/ca.pem two.pem; rm -r d", paths{"one.pem"}},
		"rewritten":        {"mv d/ca.pem .; rewrite ca.pem", paths{"ca.pem", "d/a.js"}},
		"with a sibling":   {"mkdir dist; mv d/* dist; rewrite dist/a.js", paths{"dist/a.js", "dist/ca.pem"}},

		"vendored": {
			"mkdir node_modules; t=$(cat d/a.js); rm d/a.js; printf %s \"$t\" >node_modules/a.js",
			paths{"d/ca.pem"},
		},
		"stale copies":  {"mkdir dist out; cp d/a.js dist; cp d/a.js out; rm d/a.js", paths{"d/ca.pem"}},
		"in a cache":    {"mkdir c; echo '*' >c/.gitignore; cp d/a.js c; rm d/a.js", paths{"d/ca.pem"}},
		"admitted copy": {"cp d/a.js a.log; cp d/a.js b.js; rm d/a.js", paths{"b.js", "d/ca.pem"}},
		"backup":        {"mv d/a.js a.js.bak; echo edited >a.js", paths{"a.js", "d/ca.pem"}},
		"not deleted":   {"cp d/ca.pem copy.pem", paths{"d/a.js", "d/ca.pem"}},
	}
	start := files{".gitignore": "*.log\n*.bak\ndist/\n**/out/*\nnode_modules/\n"}
	for name := range cases {
		start[string(name)+"/d/a.js"] = "script of " + string(name)
		start[string(name)+"/d/ca.pem"] = "key of " + string(name)
	}
	fx := newFixture(t, nil)
	w := fx.synced("w", fx.tree(start))
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		sh(w.Dir(), rewrite+"cd '"+string(name)+"'; "+cases[name].script)
	}
	snapshot := must(w.Snapshot(ctx, Rules{Withhold: change.Path.SecretLike}))
	stored := change.Paths(must(fx.Changes(ctx, git.EmptyTree, snapshot.Tree)))
	for name, tt := range cases {
		got := lists.Filter(stored, func(p change.Path) bool { return p.Within(name) })
		equal(t, string(name), got, lists.Map(tt.want, func(p change.Path) change.Path { return join(name, p) }))
	}
}

func TestAMoveOutlastsItsWorkspace(t *testing.T) {
	fx := newFixture(t, nil)
	start := files{".gitignore": "dist/\n", "a": "a\n", "b": "b\n", "c": "c\n"}
	var last change.Snapshot
	round := func(name, script string) {
		w := fx.synced(name, fx.tree(start))
		if last.Tree != "" {
			check(w.Overlay(ctx, last.Tree))
		}
		sh(w.Dir(), script)
		last = must(w.Snapshot(ctx, Rules{Moved: last.Moved}))
	}
	round("one", "mkdir dist; mv a b c dist")
	equal(t, "ignored", last.Ignored, nil)
	round("two", "echo edited >dist/a; mkdir dist/x; mv dist/b dist/x; cp dist/c c")
	equal(t, "files", fx.files(last.Tree),
		files{".gitignore": "dist/\n", "dist/a": "edited\n", "dist/x/b": "b\n", "c": "c\n"})
	equal(t, "ignored", last.Ignored, paths{"dist/c"})
}

func TestAMoveIntoAnIgnoredDirectoryMayBeEdited(t *testing.T) {
	fx := newFixture(t, nil)
	w := fx.synced("w", fx.tree(files{".gitignore": "dist/\n", "a": "a\n", "d/b": "b\n"}))
	d := must(w.open())
	defer d.Close()
	if _, known := d.birth("a"); !known {
		t.Skip("the file system has no birth times")
	}
	sh(w.Dir(), "mv d dist; mv a dist/z; echo edited >>dist/z; echo new >t; mv t dist/b")
	equal(t, "files", fx.files(must(w.Snapshot(ctx, Rules{})).Tree),
		files{".gitignore": "dist/\n", "dist/z": "a\nedited\n", "dist/b": "new\n"})
}
