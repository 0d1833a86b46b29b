package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/git"
)

const addSubmodule = `git init -q ../lib; echo lib >../lib/l; git -C ../lib add l; git -C ../lib commit -qm lib
	git -c protocol.file.allow=always submodule -q add ../lib sub; git rm -q --cached .gitmodules; git commit -qm sub
	echo .gitmodules >.git/info/exclude; `

func TestCaptureSeesWhatTheUserSees(t *testing.T) {
	start := files{"a": "a\n", "d/b": "b\n"}
	for name, tt := range map[string]struct {
		script, root     string
		want             files
		nested, withheld paths
		noHistory        bool
	}{
		"edits and untracked files": {
			script: "echo x >a; rm d/b; echo n >n; echo s >staged; git add staged; echo i >.gitignore; echo i >i; ln -s nowhere l; mkfifo p",
			want:   files{"a": "x\n", "n": "n\n", "staged": "s\n", ".gitignore": "i\n", "l": "->nowhere"},
		},
		"secrets": {
			script: "echo s >.env; echo k >t.key; git add t.key",
			want:   start.with(files{"t.key": "k\n"}), withheld: paths{".env"},
		},
		"no commit":        {script: "rm -rf .git; git init -q", want: start, noHistory: true},
		"nothing at all":   {script: "rm -rf .git a d; git init -q", noHistory: true},
		"stale index.lock": {script: ": >.git/index.lock; echo x >a", want: start.with(files{"a": "x\n"})},
		"split index":      {script: "git config core.splitIndex true; git update-index --split-index", want: start},
		"linked work tree": {script: "git worktree add -q ../w; echo x >../w/a", root: "../w/d", want: start.with(files{"a": "x\n"})},
		"sparse checkout":  {script: "git sparse-checkout set --sparse-index other", want: files{"a": "a\n"}},
		"hidden edits": {
			script: "git update-index --assume-unchanged a; git update-index --skip-worktree d/b; echo x >a; echo y >d/b",
			want:   files{"a": "x\n", "d/b": "y\n"},
		},
		"merge in progress": {
			script: "git checkout -qb o; echo o >a; git commit -qam o; git checkout -q main; echo m >a; git commit -qam m; ! git merge o; echo x >a",
			want:   start.with(files{"a": "x\n"}),
		},
		"untrusted modes":    {script: "git config core.fileMode false; echo n >n; chmod +x a n", want: start.with(files{"n": "n\n"})},
		"SHA-256":            {script: "rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm x", want: start, noHistory: true},
		"shallow clone":      {script: `git commit -q --allow-empty -m 2; git clone -q --depth 1 "file://$PWD" ../c`, root: "../c", want: start},
		"shared clone":       {script: "git clone -q --shared . ../c", root: "../c", want: start},
		"partial clone":      {script: `git config uploadpack.allowFilter true; git clone -q --filter=blob:none "file://$PWD" ../c`, root: "../c", want: start},
		"link for directory": {script: "mv d ../d; ln -s ../d d", want: files{"a": "a\n", "d": "->../d"}},
		"directory for file": {script: "rm a; mkdir a; echo x >a/x", want: files{"a/x": "x\n", "d/b": "b\n"}},
		"failing filter and CRLF": {
			script: `git config filter.lfs.clean false; git config filter.lfs.required true; echo '* filter=lfs text' >.gitattributes; printf 'x\r\n' >a`,
			want:   start.with(files{"a": "x\r\n", ".gitattributes": "* filter=lfs text\n"}),
		},
		"submodule":               {script: addSubmodule + "echo n >sub/n", want: start.with(files{"sub/l": "lib\n", "sub/n": "n\n"}), nested: paths{"sub"}},
		"uninitialised submodule": {script: addSubmodule + "git submodule -q deinit sub", want: start, nested: paths{"sub"}},
		"broken submodule":        {script: addSubmodule + "rm -rf .git/modules", want: start.with(files{"sub/l": "lib\n"}), nested: paths{"sub"}},
		"nested repository": {
			script: "git init -q n; echo n >n/n; echo s >n/.env; git -C n add .env",
			want:   start.with(files{"n/n": "n\n"}), nested: paths{"n"}, withheld: paths{"n/.env"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fx := newFixture(t, start)
			fx.base()
			fx.sh(tt.script)
			fx.src = must(FindSource(ctx, filepath.Join(fx.src.Root, tt.root)))
			base := fx.base()
			equal(t, "files", fx.files(base.Tree), tt.want)
			equal(t, "tree", base.Tree, fx.tree(tt.want))
			equal(t, "nested", base.Nested, tt.nested)
			equal(t, "withheld", base.Withheld, tt.withheld)
			equal(t, "no history", base.History.Commit == "", tt.noHistory)

			w := fx.synced("w", base.Tree)
			check(w.ResetGit(ctx, base, ForBuilder))
			equal(t, "status", sh(w.Dir(), "git status --porcelain"), "")
			equal(t, "log has history", sh(w.Dir(), "git log --format=%s") != "Base of this job\n", !tt.noHistory)
		})
	}
}

func TestCaptureTrustsOnlySettledStamps(t *testing.T) {
	fx := newFixture(t, files{"a": "one"})
	fx.base()
	last := must(fx.lastCapture())
	e := &last.files[0]
	if time.Since(time.Unix(0, e.mtime)) < coarsestTick {
		equal(t, "ctime of a new file", e.ctime, 0)
	}

	d := must(openDisk(fx.src.Root))
	defer d.Close()
	e.stamp = must(d.stamp("a"))
	check(last.save(fx.path(captureFile)))
	fx.sh("cp -p a ../a; printf two >a; touch -r ../a a")
	equal(t, "files", fx.files(fx.base().Tree), files{"a": "two"})

	check(os.Truncate(fx.path(captureFile), 30))
	equal(t, "files after damage to the cache", fx.files(fx.base().Tree), files{"a": "two"})
}

func TestCapturesRace(t *testing.T) {
	fx := newFixture(t, oddNames)
	dir := filepath.Join(t.TempDir(), "new")
	var wg sync.WaitGroup
	trees := make([]change.Tree, 8)
	for i := range trees {
		wg.Go(func() { trees[i] = must(OpenProject(dir).Capture(ctx, fx.src, nil)).Tree })
	}
	wg.Wait()
	for _, tree := range trees {
		equal(t, "tree", tree, fx.tree(oddNames))
	}
	for name, description := range describe(dir) {
		mode, _, _ := strings.Cut(description, " ")
		equal(t, name+" is private", strings.HasSuffix(mode, "------"), true)
	}
}

func TestCaptureIgnoresInheritedRepository(t *testing.T) {
	fx, other := newFixture(t, files{"a": "a"}), newFixture(t, files{"b": "b"})
	t.Setenv("GIT_DIR", other.src.CommonDir)
	t.Setenv("GIT_WORK_TREE", other.src.Root)
	t.Setenv("GIT_INDEX_FILE", filepath.Join(other.src.CommonDir, "index"))
	equal(t, "source", must(FindSource(ctx, fx.src.Root)), fx.src)
	equal(t, "files", fx.files(fx.base().Tree), files{"a": "a"})
}

func TestExcludesReachTheSnapshot(t *testing.T) {
	fx := newFixture(t, nil)
	t.Setenv("HOME", t.TempDir())
	write(os.Getenv("HOME"), files{".gitconfig": "[core]\nexcludesFile = ~/ignore", "ignore": "*.swp"})
	fx.sh("echo '!keep.swp' >.git/info/exclude; : >a.swp")
	base := fx.base()
	w := fx.synced("w", base.Tree)
	write(w.Dir(), files{"b.swp": "", "keep.swp": ""})
	equal(t, "snapshot", must(w.Snapshot(ctx, Rules{Excludes: base.Excludes})), change.Snapshot{Tree: fx.tree(files{"keep.swp": ""}), Ignored: paths{"b.swp"}})
}

func TestCaptureRevision(t *testing.T) {
	start := oddNames.with(files{".gitattributes": "*.bat eol=crlf\n", "a.bat": "x\n", "run": "#!\n", "l": "->run"})
	fx := newFixture(t, start)
	fx.sh(addSubmodule + "git update-ref refs/tags/-v1 HEAD; git config core.splitIndex true; : >.gitattributes; echo later >sub/l; git rm -q run; git commit -qm later")
	fx.base()
	before := describe(fx.src.Root)
	base := must(fx.CaptureRevision(ctx, fx.src, "-v1"))
	equal(t, "source", describe(fx.src.Root), before)
	equal(t, "files", fx.files(base.Tree), start.with(files{"a.bat": "x\r\n", "sub/l": "lib\n"}))
	equal(t, "nested", base.Nested, paths{"sub"})
	equal(t, "commit", base.Commit+"\n", fx.sh("git rev-parse HEAD~"))
	equal(t, "commit by message", must(fx.src.Resolve(ctx, ":/sub")), base.Commit)

	for _, rev := range []string{"nope", "--all", "", "^HEAD", "HEAD^{tree}", "HEAD~..HEAD", "@{upstream}", "a\x00b"} {
		_, err := fx.CaptureRevision(ctx, fx.src, rev)
		refused(t, err, fault.NotFound, "names no commit")
	}

	fx.sh("echo '*.bat filter=lfs' >.gitattributes; git add .gitattributes; git commit -qm lfs")
	_, err := fx.CaptureRevision(ctx, fx.src, "HEAD")
	refused(t, err, fault.InvalidArgument, `a.bat needs the "lfs" filter`)
}

func TestCaptureRevisionOfSHA256WithAutoCRLF(t *testing.T) {
	fx := newFixture(t, files{"a": "a\n", "l": "->a"})
	fx.sh("rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm x; git config core.autocrlf true")
	equal(t, "files", fx.files(must(fx.CaptureRevision(ctx, fx.src, "HEAD")).Tree), files{"a": "a\r\n", "l": "->a"})
}

func TestCaptureRevisionNeverFetches(t *testing.T) {
	fx := newFixture(t, files{"a": "a"})
	fx.sh(`echo b >a; git commit -qam 2; git config uploadpack.allowFilter true; git clone -q --filter=blob:none "file://$PWD" ../c`)
	src := must(FindSource(ctx, filepath.Join(fx.src.Root, "../c")))
	before := describe(src.Root)
	_, err := fx.CaptureRevision(ctx, src, "HEAD~")
	refused(t, err, fault.Unavailable, "not in this clone")
	equal(t, "source", describe(src.Root), before)
}

func TestFindSourceRefusals(t *testing.T) {
	fx := newFixture(t, nil)
	bare := t.TempDir()
	sh(bare, "git init -q --bare")
	for dir, mention := range map[string]string{t.TempDir(): "not in a git repository", bare: "bare repository", bare + "/x": "not a directory"} {
		_, err := FindSource(ctx, dir)
		refused(t, err, fault.InvalidArgument, mention)
	}

	t.Setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
	_, err := FindSource(ctx, fx.src.Root)
	refused(t, err, fault.InvalidArgument, "dubious ownership")
	equal(t, "hint", fault.From(err).Hint, "if you trust it, run git config --global --add safe.directory "+fx.src.Root)

	fakeGit(t, "")
	_, err = FindSource(ctx, fx.src.Root)
	refused(t, err, fault.Unavailable, "git is not on PATH")

	fakeGit(t, "echo git version 2.34.1")
	_, err = FindSource(ctx, fx.src.Root)
	refused(t, err, fault.Unavailable, "2.34.1 is too old")
	_, err = fx.Capture(ctx, fx.src, nil)
	refused(t, err, fault.Unavailable, "2.34.1 is too old")
}

func TestPlantedCommandsNeverRun(t *testing.T) {
	fx := newFixture(t, files{"a": "a\n"})
	dir := t.TempDir()
	trap := filepath.Join(dir, "trap")
	write(dir, files{"trap": "#!/bin/sh\n: >" + filepath.Join(dir, "ran")})
	plant := strings.ReplaceAll(`for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.command diff.external merge.x.driver; do git config $key TRAP; done
		mkdir -p .git/hooks; for hook in post-index-change post-checkout reference-transaction; do cp TRAP .git/hooks/$hook; done
		echo '* filter=x diff=x merge=x' >.gitattributes`, "TRAP", trap)
	fx.sh("git init -q n; (cd n; " + plant + "); " + plant)
	t.Setenv("HOME", dir)
	write(dir, files{".gitconfig": string(must(os.ReadFile(filepath.Join(fx.src.CommonDir, "config"))))})

	base := fx.base()
	must(fx.CaptureRevision(ctx, fx.src, "HEAD"))
	w := fx.synced("w", base.Tree)
	check(w.ResetGit(ctx, base, ForBuilder))
	sh(w.Dir(), plant+"; echo b >a; git init -q m; cd m; "+plant)
	tree := must(w.Snapshot(ctx, Rules{})).Tree
	check(fx.Diff(ctx, new(strings.Builder), base.Tree, tree, DiffOptions{}))
	check(fx.Apply(ctx, fx.src, must(fx.PlanApply(ctx, fx.src, base.Tree, tree))))
	check(w.Sync(ctx, git.EmptyTree, nil))
	equal(t, "a planted command ran", exists(filepath.Join(dir, "ran")), false)
}

func TestCaptureOfManyFilesStoresEachContentOnce(t *testing.T) {
	version := func(text string) files {
		f := files{"link": "->" + text, "run": "#!" + text}
		for i := range 3 * fewestToShare {
			f[fmt.Sprintf("d%d/%d", i%7, i)] = fmt.Sprint(text, i%(2*fewestToShare))
		}
		return f
	}
	fx, reference := newFixture(t, nil), newFixture(t, nil)
	for _, text := range []string{"one", "two", "one"} {
		write(fx.src.Root, version(text))
		equal(t, "tree", fx.base().Tree, reference.tree(version(text)))
	}
	blobs := sh(fx.path(storeDir), "git fsck --full --no-dangling; for i in objects/pack/*.idx; do git verify-pack -v $i; done | grep -c ' blob '")
	equal(t, "blobs", blobs, fmt.Sprintln(2*(2*fewestToShare+2)))
}
