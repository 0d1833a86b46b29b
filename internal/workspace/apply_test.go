package workspace

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"remit/internal/change"
	"remit/internal/fault"
)

func (fx *fixture) apply(base, tree change.Tree) change.Plan {
	plan := must(fx.PlanApply(ctx, fx.src, base, tree))
	check(fx.Apply(ctx, fx.src, plan))
	return plan
}

func TestApplyWritesOnlyTheChange(t *testing.T) {
	fx := newFixture(t, files{"private": "1", "run": "x", "plain": "#!", "d/e/gone": "", "file": "f", "dir/a": "a", "link": "->run"})
	base := fx.base().Tree
	want := oddNames.with(files{"private": "2", "run": "#!", "plain": "x", "file/a": "f", "dir": "d", "link": "->plain"})
	fx.sh("chmod 600 private; chmod 640 run; chmod 750 plain; mkdir dir/empty; printf mine >mine")
	gitBefore := describe(fx.src.CommonDir)
	tree := fx.tree(want)

	equal(t, "plan", fx.apply(base, tree), change.Plan{Before: base, After: tree})
	equal(t, "files", read(fx.src.Root), want.with(files{"mine": "mine"}))
	equal(t, ".git", describe(fx.src.CommonDir), gitBefore)
	all := describe(fx.src.Root)
	equal(t, "modes", []string{all["private"], all["run"], all["plain"], all["d"], all[string(stageDir)]},
		[]string{"-rw------- 2", "-rwxr-x--- #!", "-rw-r----- x", "", ""})
	equal(t, "second plan", fx.apply(base, tree), change.Plan{Before: tree, After: tree})
}

func TestApplyMerges(t *testing.T) {
	fx := newFixture(t, files{"a": lines("1 2 3 4 5"), "old": lines("a b c d e")})
	base := fx.base().Tree
	write(fx.src.Root, files{"a": lines("mine 2 3 4 5"), "old": lines("a b c d mine")})
	fx.sh("git config core.fileMode false; chmod 755 a")
	plan := fx.apply(base, fx.tree(files{"a": lines("1 2 3 4 job"), "new": lines("a b c d e")}))
	equal(t, "merged", plan.Merged, true)
	equal(t, "files", read(fx.src.Root), files{"a": lines("mine 2 3 4 job"), "new": lines("a b c d mine")})
}

func TestApplyConflicts(t *testing.T) {
	start := files{"a": "1\n", "gone": "g\n", "d/b": "b\n", ".gitignore": "new\n"}
	for script, mention := range map[string]string{
		"echo mine >a":             "in a",
		"rm a":                     "in a",
		"echo mine >gone":          "in gone",
		"echo ignored >new":        "in new",
		"mkdir new; : >new/mine":   "place of new",
		"mkfifo new":               "place of new",
		": >n":                     "place of n",
		"mkdir ../o; ln -s ../o n": "place of n",
		"mv d ../d; ln -s ../d d":  "in d/b",
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			fx := newFixture(t, start)
			base, tree := fx.base().Tree, fx.tree(files{"a": "2\n", "d/b": "c\n", ".gitignore": "new\n", "new": "n\n", "n/x": "x\n"})
			earlier := must(fx.PlanApply(ctx, fx.src, base, tree))
			fx.sh(script)
			before := describe(filepath.Dir(fx.src.Root))
			_, err := fx.PlanApply(ctx, fx.src, base, tree)
			refused(t, err, fault.Conflict, mention)
			refused(t, fx.Apply(ctx, fx.src, earlier), fault.Conflict, "")
			equal(t, "source", describe(filepath.Dir(fx.src.Root)), before)
		})
	}
}

func TestApplyRollsBack(t *testing.T) {
	fx := newFixture(t, files{"a": "1", "d/gone": "g", "file": "f", "dir/a": "a", "link": "->a"})
	// The last name is found to be too long only when its turn comes.
	tree := fx.tree(files{"a": "2", "file/x": "x", "dir": "d", "link": "->b", "z/" + strings.Repeat("z", 300): ""})
	plan := must(fx.PlanApply(ctx, fx.src, fx.base().Tree, tree))
	before, old := describe(fx.src.Root), must(os.Stat(filepath.Join(fx.src.Root, "a")))
	refused(t, fx.Apply(ctx, fx.src, plan), fault.Unavailable, "too long")
	equal(t, "source", describe(fx.src.Root), before)
	equal(t, "same file", os.SameFile(old, must(os.Stat(filepath.Join(fx.src.Root, "a")))), true)
}

func TestApplyFinishesAfterCrashAtAnyStep(t *testing.T) {
	const steps = 7
	for done := range steps + 1 {
		fx := newFixture(t, files{"a": lines("1 2 3 4 5"), "old": "moved", "file": "f", "dir/a": "a"})
		base := fx.base().Tree
		write(fx.src.Root, files{"a": lines("mine 2 3 4 5")})
		want := files{"a": lines("1 2 3 4 job"), "new": "moved", "file/x": "x", "dir": "d"}
		journal := must(fx.PlanApply(ctx, fx.src, base, fx.tree(want)))

		crashed := must(fx.openTarget(ctx, fx.src, journal.Before, journal.After))
		crashed.deltas = deletionsFirst(crashed.deltas)
		equal(t, "steps", len(crashed.deltas), steps)
		check(crashed.stage(ctx, fx.store))
		for i, d := range crashed.deltas[:done] {
			check((&transaction{disk: crashed.disk}).step(i, d))
		}
		check(crashed.Close())

		fx.apply(journal.Before, journal.After)
		equal(t, "files", read(fx.src.Root), want.with(files{"a": lines("mine 2 3 4 job")}))
	}
}

func TestApplyNeverTouchesGitDirectory(t *testing.T) {
	fx := newFixture(t, nil)
	before := describe(fx.src.Root)
	if fx.Apply(ctx, fx.src, change.Plan{Before: fx.base().Tree, After: fx.tree(files{".git/hooks/x": "#!"})}) == nil {
		t.Fatal("applied a change to .git")
	}
	equal(t, "source", describe(fx.src.Root), before)
}

func TestVerify(t *testing.T) {
	const absent = "absent"
	text, edited := lines("1 2 old 4 } 6"), lines("1 2 new 4 } 6")
	cases := map[string]struct {
		before, after, now string
		want               Match
	}{
		"exact":                {text, edited, edited, Exact},
		"other lines edited":   {text, edited, lines("0 1 x new 4 } 6 7"), Contained},
		"added line edited":    {text, edited, lines("1 2 newer 4 } 6"), Differs},
		"not applied":          {text, edited, text, Differs},
		"removed line back":    {text, edited, lines("1 2 old new 4 } 6"), Differs},
		"same text elsewhere":  {text, lines("1 2 old 4 6"), lines("} 1 2 old 4 6"), Contained},
		"new, appended":        {absent, "a\nb", "a\nb\nc\n", Contained},
		"new, edited":          {absent, "a\nb\n", "a\nc\n", Differs},
		"new, missing":         {absent, "a\n", absent, Differs},
		"deleted":              {text, absent, absent, Exact},
		"deleted, back":        {text, absent, "x", Differs},
		"mode holds":           {text, "#!\n", "#!\nx\n", Contained},
		"mode lost":            {text, "#!\n", "x\n#!\n", Differs},
		"binary":               {"\x00a", "\x00b", "\x00b\nc", Differs},
		"link changed":         {"->a", "->b", "->c", Differs},
		"odd\n\"name\" 字/file": {text, edited, edited, Exact},
	}
	before, after, now, want := files{}, files{}, files{}, map[change.Path]Match{}
	for name, tt := range cases {
		for side, content := range map[*files]string{&before: tt.before, &after: tt.after, &now: tt.now} {
			if content != absent {
				(*side)[name] = content
			}
		}
		want[change.Path(name)] = tt.want
	}
	fx := newFixture(t, now.with(files{".gitattributes": "big filter=lfs\n", "big": ""}))
	for _, rev := range []string{"", "HEAD"} {
		got := map[change.Path]Match{}
		for _, m := range must(fx.Verify(ctx, fx.src, rev, fx.tree(before), fx.tree(after))) {
			got[m.Path] = m.Status
		}
		equal(t, "matches at "+rev, got, want)
	}
}
