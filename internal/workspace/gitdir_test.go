package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"remit/internal/change"
)

func TestResetGit(t *testing.T) {
	fx := newFixture(t, oddNames.with(files{"a": "one\n", "opencode.json": "{}"}))
	fx.sh("echo uncommitted >u")
	base := fx.base()
	w := fx.synced("w", base.Tree)
	check(w.Conceal())
	sh(w.Dir(), "echo two >a; mkdir .git; : >.git/index.lock")
	check(w.ResetGit(ctx, base, ForBuilder))
	equal(t, "status", sh(w.Dir(), "git status --porcelain; git fsck --no-dangling; git remote"), " M a\n")
	equal(t, "log", sh(w.Dir(), "git log --format=%s"), "Base of this job\nfirst\n")
	equal(t, "borrowed", fx.Borrowed(base.History), []string{fx.store.Objects()})

	checks := fx.synced("check", must(w.Snapshot(ctx, Rules{})).Tree)
	for _, loss := range []string{"git commit -q --amend -m other; git reflog expire --expire=now --all; git gc -q --prune=now", `rm -rf "$PWD"`} {
		fx.sh(loss)
		check(checks.ResetGit(ctx, base, ForCommands))
		equal(t, "diff, log and branches", sh(checks.Dir(), "git diff --name-only HEAD; git log --format=%s; git branch"),
			"a\nBase of this job\n* remit-base\n")
	}
}

func TestAWorkspacesGitAnswersAsTheUsersDid(t *testing.T) {
	fx := newFixture(t, files{"a": "one\n"})
	fx.sh(`git tag -am one v1; git tag light; git checkout -qb feature/x; echo two >a; git commit -qam second
		git remote add origin https://user:t0ken@example.com/r.git?key=t0ken; git update-ref refs/remotes/origin/main main
		git remote add hg hg::https://u:t0ken@example.com; git remote add s git+ssh://u:t0ken@example.com/r
		git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main; git branch -qu origin/main
		git config user.name 'A "B" \C'; git config core.fsmonitor t0ken; git config alias.x t0ken; echo uncommitted >u`)
	const questions = `git describe; git describe --tags main; git branch -a; git rev-parse HEAD origin '@{u}'
		git diff --name-only main HEAD; git config user.name`
	want, base := fx.sh(questions), fx.base()
	fx.sh("git branch -f main; git tag -d v1")
	w := fx.synced("w", base.Tree)
	check(w.ResetGit(ctx, base, ForCommands))
	equal(t, "answers", sh(w.Dir(), questions), want)
	equal(t, "remote", sh(w.Dir(), "git remote get-url origin; ! grep -r t0ken .git"), "https://example.com/r.git\n")

	base = must(fx.CaptureRevision(ctx, fx.src, "light"))
	check(w.ResetGit(ctx, base, ForCommands))
	equal(t, "a revision", sh(w.Dir(), "git describe --tags; git branch --show-current"), "light\n")

	sh(fx.path(refsDir), "touch -t 200001010000 *")
	check(fx.PruneRefs([]change.History{base.History}))
	equal(t, "records", sh(fx.path(refsDir), "ls"), base.History.Refs+"\n")
}

func TestABuilderNeitherCommitsNorPushes(t *testing.T) {
	fx := newFixture(t, files{"a": "one\n"})
	base := fx.base()
	w := fx.synced("w", base.Tree)
	check(w.ResetGit(ctx, base, ForBuilder))
	sh(w.Dir(), `echo two >a; git add a; git commit --no-verify -m x 2>&1 | grep 'a builder makes no commits'
		if git push `+fx.src.Root+` HEAD:refs/heads/pushed 2>/dev/null; then exit 1; fi`)
	equal(t, "log", sh(w.Dir(), "git log --format=%s"), "first\n")
	equal(t, "the user's branches", fx.sh("git branch"), "* main\n")
}

func TestRestoreGitKeepsOnlyAStash(t *testing.T) {
	fx := newFixture(t, files{"a": "one\n"})
	base := fx.base()
	const plant = `git config core.fsmonitor 'touch ran; false'; printf '#!/bin/sh\ntouch ran' >.git/hooks/post-checkout
		chmod +x .git/hooks/*; cp -r .git ../planted.git; `
	for name, script := range map[string]string{
		"config and hooks": "",
		"a common dir":     "echo ../../planted.git >.git/commondir",
		"a git file":       "rm -rf .git; echo 'gitdir: ../planted.git' >.git",
		"a link":           "rm -rf .git; ln -s ../planted.git .git",
		"locked":           "chmod 0 .git/hooks .git",
		"beside a stash":   ": >.git/refs/stash; rm -rf .git/objects/info; ln -s ../../../planted.git .git/objects/info",
	} {
		w := fx.synced(name, base.Tree)
		check(w.GuardGit(ctx, base, ForBuilder))
		sh(w.Dir(), plant+script)
		check(errors.Join(w.RestoreGit(), w.RestoreGit()))
		equal(t, name, sh(w.Dir(), "git checkout -q -- a; git status --porcelain 2>/dev/null"), "")
	}

	w := fx.synced("stash", base.Tree)
	check(w.GuardGit(ctx, base, ForBuilder))
	sh(w.Dir(), "echo two >a; git stash -q; "+plant)
	check(w.RestoreGit())
	check(w.GuardGit(ctx, base, ForBuilder))
	equal(t, "the stash", sh(w.Dir(), "git stash pop -q; git status --porcelain; cat a"), " M a\ntwo\n")
}

func TestCopyInLeavesTheTreeAsItIs(t *testing.T) {
	fx := newFixture(t, files{"gen/.keep": "", "swapped/a": ""})
	w := fx.synced("w", fx.tree(files{"gen/.keep": "the tree's", "swapped": "->gen"}))
	fx.sh("mkdir -p gen/d deep/er; echo x >gen/d/x; ln -s x gen/d/l; echo y >deep/er/y; chmod +x deep/er/y; echo z >swapped/z")
	sh(w.Dir(), "mkdir gen/d; : >gen/d/left-by-a-check")
	copied := must(w.CopyIn(fx.src.Root, paths{"gen", "deep/er", "missing", "swapped/z"}))
	equal(t, "copied", copied, paths{"gen/d", "deep/er"})
	equal(t, "files", sh(w.Dir(), "cat gen/.keep gen/d/l; ls gen gen/d"), "the tree'sx\ngen:\nd\n\ngen/d:\nl\nx\n")
	equal(t, "executable", must(os.Stat(filepath.Join(w.Dir(), "deep/er/y"))).Mode()&0o100 != 0, true)
}
