package guard

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/lists"
)

// rules guard /repo on a disk that exists only in memory.
func rules(policy contract.GuardPolicy) Rules {
	link := func(target string) *fstest.MapFile {
		return &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(target)}
	}
	return Rules{
		Repos: []Repo{{Root: "/repo", GuardPolicy: policy}},
		Own:   []string{"/home/u/.local/share/remit", "/home/u/.config/remit/config.toml"},
		Home:  "/home/u", Temp: "/tmp",
		Ignored: func(string, []change.Path) ([]change.Path, error) { return nil, nil },
		Disk: fstest.MapFS{
			"repo/dist/x.js": {}, "repo/dist/code": link("../a.go"), "repo/.cursor": link("dist/cursor"),
			"repo/a.go": {}, "repo/README.md": {}, "repo/src/b.go": {}, "repo/docs/c.md": {}, "tmp/other/d": {}, "home/u/e": {},
			"repo/code.md":   link("a.go"),
			"repo/out":       link("/tmp/other"),
			"repo/.mcp.json": link("docs/servers.md"),
			"tmp/src":        link("../repo/src"),
			"tmp/new":        link("/repo/new.go"),
		},
	}
}

// judge checks that each line is denied with want in the message or, if want is empty, allowed.
func judge(t *testing.T, r Rules, want string, scripts ...string) {
	t.Helper()
	for _, script := range scripts {
		switch d := r.Decide(Call{Dir: "/repo", Script: script}).Denial; {
		case d == nil && want != "":
			t.Errorf("%.200q is allowed, want a denial with %q", script, want)
		case d != nil && (want == "" || !strings.Contains(d.String(), want)):
			t.Errorf("%.200q: %s\nwant %q", script, d, want)
		}
	}
}

// This needs a real directory, since a [fstest.MapFS] follows a loop until its stack overflows.
func TestALoopOfLinksEnds(t *testing.T) {
	root := t.TempDir()
	if err := errors.Join(os.Mkdir(filepath.Join(root, "tmp"), 0o700), os.Symlink("loop", filepath.Join(root, "tmp/loop"))); err != nil {
		t.Fatal(err)
	}
	r := rules(contract.GuardPolicy{})
	r.Disk = os.DirFS(root)
	judge(t, r, "", `echo >/tmp/loop`, `echo >/tmp/loop/x`, `ls /*//*/?`)
}

func TestReadingAndWritingElsewhereAreAllowed(t *testing.T) {
	judge(t, rules(contract.GuardPolicy{}), "",
		``, `# rm a.go`, `X=1`, `go test ./... 2>&1 | tail -5`, `echo "git commit"`, `grep '>' a.go`, `echo a \> b`, `echo hi >&2`, `exec 3>&-`,
		"cat <<EOF\ngit push > a.go\nEOF", "cat <<'EOF'\n$(rm a.go)\nEOF", `wc -l <a.go`, `[[ a > b ]]`, `echo $((2 > 1))`, `ls $DIR/* "$@"`,
		`git log --grep commit`, `git diff HEAD -- a.go`, `git -C src status`, `git stash list`, `git apply --check p`, `git clean -nd`,
		`git checkout -b topic`, `git switch main`, `git checkout main`, `git commit --help`, `git`, `git fetch`, `git show $REV:a.go`,
		`sed -n 1p a.go`, `sed -e s/-i// a.go`, `perl -Mstrict -ne print a.go`, `awk '$1 > 2' a.go`, `gofmt -l .`, `patch --dry-run -p1 <p`,
		`make >/dev/null`, `make &>/tmp/log`, `make | tee /tmp/log /dev/stderr`, `make > >(cat)`, `make >$TMPDIR/log`, `make >"${HOME}/log"`, `make >~/log`,
		`cp a.go /tmp`, `cp -r . /tmp/copy`, `cp -t /tmp a.go`, `rm -rf /tmp/other/*`, `sed -i '' s/a/b/ /tmp/x`, `dd if=a.go of=/tmp/x`, `echo >/repo2/x`,
		`touch -r a.go /tmp/x`, `chmod +x /tmp/x`, `curl -so - x`, `tar xf p.tar -C /tmp`, `tar cf /tmp/p.tar .`, `echo >out/x`,
		`cd /tmp && echo >x`, `cd /tmp; echo >x`, `cd; touch x`, "mkdir -p /tmp/n && cd /tmp/n\ntouch x", `cd /tmp/n || exit 1; touch x`,
		`cd /tmp/other && git init && git commit -m x`, `git -C /tmp/other stash`, `env -C /tmp touch x`, `mkdir build`,
		`command -v rm`, `sh test.sh`, `bash -c 'echo "$1"' _ x`, `sh -c "echo $X"`, `$VENV/bin/python -V`, `f() { f; }; f`,
		`find . -name '*.go' -exec grep -l x {} +`, `find /tmp/other -delete`, `ls | xargs wc -l`, `ls | xargs -I{} cp {} /tmp/other`,
		`for d in a b; do (cd $d && make); done`, `while true; do cd src; done`, `echo {1..999999999}`,
		`remit accept last && remit apply $JOB`, `remit rebase last`, `remit run "discard the --owner flag"`, `remit connect claude`, `remit run -- --owner`,
		`remit run shell`, `remit help shell`,
		`go test > /tmp/test-$$.log`, `out=/tmp/o.txt; go test > "$out"`, `T=$(mktemp); go test > $T`, `for f in a b; do echo $f > /tmp/$f.out; done`,
		`cd src && T=$(mktemp) && go test >$T && rm $T`, `export D=$(mktemp -d); cd $D; touch x`, `echo >"$(mktemp -t x.XXX)"`, `o=~/x; echo >$o`,
		`for f in a b; do T=$(mktemp); echo >$T; done`, `for a in {1..16}; do for b in {1..16}; do for c in {1..16}; do :; :; :; done; done; done`,
		`npx tsc --noEmit`, `uv run pytest`, `uv pip install x`, `npm install x`, `pnpm rm x`, `uv`, `pnpm -C /tmp exec touch x`, `go fmt -n ./...`, `go vet fmt`,
		`curl -XPOST x`, `curl -O --output-dir /tmp x`, `cd /tmp && wget x`, `wget -qO- x`, `wget -P /tmp x`, `wget --spider x`,
		`git branch -a`, `git branch topic`, `git switch -c topic main`, `git submodule foreach git status`, `remit report last`, `remit -C /tmp report last -o r.md`,
	)
}

func TestWritesToTheRepositoryAreDenied(t *testing.T) {
	judge(t, rules(contract.GuardPolicy{}), "job_start with lane",
		`echo >a.go`, `echo >>a.go`, `echo >|a.go`, `make 2>log`, `make &>>log`, `make >&log`, `exec 3<>a.go`, `>a.go`, `{ echo; } >a.go`, `echo >2`,
		"cat >a.go <<EOF\nx\nEOF", `echo >$PWD/a.go`, `echo >"/repo/a b"`, `echo >/tmp/../repo/a.go`, `echo >/REPO/a.go`, `echo >~/../../repo/x`,
		`echo >/tmp/src/b.go`, `echo >/tmp/src/../a.go`, `echo >/tmp/new`, `rm out`, `rm /rep*/a.go`, `rm /{tmp,repo}/a.go`, `rm -rf .`, `rm -- -x`,
		`sed -i s/a/b/ a.go`, `sed -Ei.bak -e s/a/b/ a.go`, `sed s/a/b/ a.go --in-place`, `sed -i '' s/a/b/ a.go`, `perl -pi -e s/a/b/ a.go`,
		`perl -0777 -i.bak -pe s/a/b/ a.go`, `gawk -i inplace 1 a.go`, `echo | tee -a /tmp/x a.go`, `gofmt -w .`, `sort -o a.go a.go`, `curl -sSLo a.go x`,
		`cp /tmp/x a.go`, `cp /tmp/x .`, `cp -t src /tmp/x`, `mv a.go /tmp`, `ln -s /tmp/x`, `install -m 644 /tmp/x src`, `rsync -at /tmp/other/ .`,
		`touch x`, `truncate -s 0 a.go`, `chmod -x a.go`, `chmod 755 a.go`, `dd of=a.go`, `patch -p1 </tmp/p`, `patch a.go /tmp/p`, `tar xzf /tmp/p`, `unzip /tmp/p`,
		"apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: x\n+x\n*** End Patch\nEOF",
		`git apply p`, `git am p`, `git checkout -- a.go`, `git checkout .`, `git checkout main a.go`, `git restore a.go`, `git reset --hard`,
		`git stash`, `git stash pop`, `git clean -fd`, `git merge x`, `git rm a.go`, `git diff --output=a.go`, `git switch -f main`,
		`(rm a.go)`, `echo $(rm a.go)`, "echo `rm a.go`", `X=$(rm a.go)`, `export X=$(rm a.go)`, `cat <(rm a.go)`, "cat <<EOF\n$(rm a.go)\nEOF", `[[ $(rm a.go) ]]`,
		`true && rm a.go &`, `if true; then :; else rm a.go; fi`, `for i in 1; do rm a.go; done`, `case x in x) rm a.go;; esac`, `f() { rm a.go; }`,
		`cd /tmp; f() { rm x; }; cd /repo; f`, `cd /tmp && cd ../repo && rm a.go`, `(cd /tmp); rm a.go`, `cd /tmp | cat; rm a.go`, `cd /tmp & rm a.go`,
		`false && cd /tmp; rm a.go`, `cd /nowhere; rm a.go`, `cd /tmp; for i in 1 2; do rm x; cd /repo; done`, `cd out/.. && rm a.go`,
		`sh -c 'rm a.go'`, `bash -lc "echo >a.go"`, `bash -euo pipefail -c 'rm a.go'`, `eval rm a.go`, "bash <<'EOF'\nrm a.go\nEOF", `sh <<<'rm a.go'`, `trap 'rm a.go' EXIT`,
		`/bin/rm a.go`, `\rm a.go`, `'r'm a.go`, `X=1 rm a.go`, `env -i X=1 rm a.go`, `env -S 'rm a.go'`, `sudo -u root rm a.go`, `command rm a.go`, `time rm a.go`,
		`nohup nice -n 5 timeout -k 1 5 rm a.go`, `find . -exec rm {} \;`, `find src -delete`, `find /tmp/other -exec cp {} src \;`, `find src -execdir touch x \;`,
		`echo >log-$$`, `out=a.go; echo >$out`, `o=/tmp/x; o=a.go; rm $o`, `o="/tmp/x a.go"; rm $o`, `T=$(mktemp -p .); echo >$T`, `T=$(mktemp x.XXX); echo >$T`,
		`for f in /tmp/x a.go; do rm $f; done`, `for f in a ../repo/a; do echo >/tmp/$f.go; done`,
		`uv run sed -i s/a/b/ a.go`, `uv -q run --with x -- sed -i s/a/b/ a.go`, `pnpm exec sed -i s/a/b/ a.go`, `npx -c 'rm a.go'`, `npx pnpm@9 dlx rm a.go`,
		`go fmt ./...`, `go fmt`, `cd /tmp && go -C /repo fmt ./src`, `curl -O https://example.com/x`, `curl -fsSLO x`, `wget https://example.com/x`, `cd /tmp && wget -P /repo x`,
		`git checkout -B main HEAD~3`, `git switch -C main HEAD~3`, `git submodule foreach --recursive 'git reset --hard'`,
		`remit report -o r.md`, `cd /tmp && remit -C /repo report last --output=r.md`,
	)
	judge(t, rules(contract.GuardPolicy{}), "paths that git ignores, and to those in `[guard] allow`", `make >build/log`)
}

func TestWhatCannotBeKnownIsDenied(t *testing.T) {
	r := rules(contract.GuardPolicy{})
	judge(t, r, "cannot be known",
		`echo >$OUT`, `echo >"/tmp/$X"`, `echo >"$(cat f)"`, `rm "${f##*/}"`, `rm "$@"`, `HOME=/repo; echo >~/x`, `cd $D && rm x`, `cd - && rm x`, `cd $D && git stash`,
		`ls | xargs rm`, `ls | xargs -I% sh -c 'rm %'`, `ls | xargs sed -i s/a/b/`, `$CMD a.go`, `eval "$X"`, `echo rm a.go | sh`, `git $VERB`, `remit $VERB`, `cp $BOTH`,
		`true && o=/tmp/x; rm $o`, `(o=/tmp/x); rm $o`, `o=/tmp/x & rm $o`, `o=/tmp/x | rm $o`, `o=/tmp/x true; rm $o`, `o=/tmp/x; sh -c 'rm $o'`,
		`o=a.go; if x; then o=/tmp/x; fi; rm $o`, `o=/tmp/x; while x; do rm $o; o=a.go; done`, `o=/tmp/x; read o; rm $o`, `o=/tmp/x; printf -v o a.go; rm $o`,
		`o=/tmp/x; o=(a.go); rm $o`, `o=/tmp; o+=/../repo; rm -r $o`, `for f in $(ls); do rm /tmp/$f; done`, `TMPDIR=$X; echo >$(mktemp)`,
	)
	judge(t, r, "cannot be parsed", `echo "open`, `if true`, `sh -c 'echo ('`)
	judge(t, r, "too long", strings.Repeat("true;", maxStatements+1), strings.Repeat(" ", maxScript+1))
}

func TestTheOwnersActionsAreDenied(t *testing.T) {
	judge(t, rules(contract.GuardPolicy{}), "ask the owner",
		`git commit -m x`, `/usr/bin/git -c user.name=x --no-pager commit`, `cd /tmp && git -C /repo/src commit`, `git -c alias.ci=commit ci`, `git -c 'alias.p=!git push' p`,
		`cd /tmp; git --git-dir=/repo/.git commit`, `cd /tmp; GIT_DIR=/repo/.git git commit`, `git add .`, `git reset HEAD~`, `git restore --staged a.go`,
		`git push`, `git -C /tmp/other push`, `cd /tmp || git push`, `ls | xargs git push`,
		`remit land last`, `remit apply last --owner`, `remit --json -C . discard last`, `remit accept last --waive=test`, `~/bin/remit apply --unaccepted last`,
		`remit mission amend m-1 --reload`,
		`remit shell last`, `remit -C . shell --checks last -- ls`, `env X=1 ~/bin/remit shell x`,
		`sh -c 'npx remit shell x'`,
		`npx remit discard x --owner`, `npx -y remit@latest discard x`, `git branch -D main`, `git branch -f main HEAD~3`, `git checkout -B main`,
		`git submodule foreach git commit -am x`,
		`remit revise last --extend`, `remit connect claude --write`, `remit init --write`,
		`echo >.remit.toml`, `echo >.git/hooks/pre-commit`, `echo >~/.config/remit/config.toml`, `rm -rf ~/.local`, `echo >~/.local/share/remit/remit.db`,
		`cd ~/.local/share/remit/projects/p/w && git commit`,
	)
}

func TestExemptions(t *testing.T) {
	docs := rules(contract.GuardPolicy{Allow: contract.Patterns{"**/*.md"}})
	judge(t, docs, "", `echo >README.md`, `sed -i s/a/b/ docs/*.md`, `cp /tmp/x.md docs`, `git checkout -- README.md`, `cd docs && touch new.md`)
	judge(t, docs, "job_start", `echo >code.md`, `rm -r docs`, `mv README.md a.go`, `sed -i s/a/b/ README.md a.go`, `git commit`, `git restore ':!x.md'`)

	all := rules(contract.GuardPolicy{Allow: contract.Patterns{"**"}})
	judge(t, all, "", `rm -r src`, `echo >.claude/notes`)
	judge(t, all, "protected", `echo >.remit.toml`, `echo >.Remit.toml`, `rm -r .claude`, `echo >.cursor/hooks.json`, `echo >docs/servers.md`, `rm -r .git`)

	commits := rules(contract.GuardPolicy{AllowCommit: true})
	judge(t, commits, "", `git add -A && git commit -m "$(cat /tmp/m)"`, `git restore --staged a.go`, `git rm --cached a.go`)
	judge(t, commits, "job_start", `git commit && git push`, `git reset --hard`, `git rm a.go`, `git -C ~/.local/share/remit/w commit`)
}

// ignoring stands in for git with a rule for each pattern, and one for the directory build.
func ignoring(patterns ...contract.Pattern) func(string, []change.Path) ([]change.Path, error) {
	return func(_ string, paths []change.Path) ([]change.Path, error) {
		return lists.Filter(paths, func(p change.Path) bool {
			return contract.Patterns(patterns).Covers(p) || strings.HasPrefix(string(p), "build/")
		}), nil
	}
}

func TestIgnoredPaths(t *testing.T) {
	r := rules(contract.GuardPolicy{})
	r.Ignored = ignoring("**/*.log", "dist", "cache", "**/.*")
	r.Repos[0].Passed = []string{"/repo/.env", "/repo/cache/models"}
	judge(t, r, "", `npm test >test.log`, `rm dist/x.js`, `rm -rf build cache/other`, `cp a.go build/a.go`, `cd src && touch .tmp`,
		`unzip /tmp/p -d build`, `tar xf /tmp/p -C build`, `find cache/other -delete`)
	judge(t, r, "in the repository", `echo >build`, `mv test.log new.go`, `mv a.go test.log`, `echo >dist/code`, `rm x.log a.go`,
		`git checkout main -- test.log`)
	judge(t, r, "passes into jobs", `echo >.env`, `echo >.ENV`, `rm -rf cache`, `touch cache/models/x`)
	judge(t, r, "protected", `echo >.remit.toml`, `rm -rf .claude`, `echo >.git/config`, `rm -rf dist`, `rm -r build/.git`)
	judge(t, r, "a client's own", `echo >.claude/hooks/x.sh`, `echo >.codex/rules/x`, `echo >CLAUDE.local.md`, `rm .husky/_/pre-commit`, `echo >src/.claude/settings.json`,
		`echo >dist/cursor/rules`, `echo >.claude/worktrees/new/a.go`)

	r.Ignored = func(string, []change.Path) ([]change.Path, error) { return nil, errors.New("git failed") }
	judge(t, r, "git failed", `npm test >test.log`)
	judge(t, r, "", `npm test >/tmp/test.log`)
}

func TestGitIsAskedOnlyWhenItsAnswerDecides(t *testing.T) {
	for script, want := range map[string]int{
		`go test ./... >/tmp/log`: 0, `echo >README.md`: 0, `echo >x.log; git push`: 0, `touch {1..99}.log; rm x.log`: 1,
	} {
		r, asked := rules(contract.GuardPolicy{Allow: contract.Patterns{"*.md"}}), 0
		r.Ignored = func(_ string, paths []change.Path) ([]change.Path, error) {
			asked++
			return paths, nil
		}
		if r.Decide(Call{Dir: "/repo", Script: script}); asked != want {
			t.Errorf("%q asks git %d times, want %d", script, asked, want)
		}
	}
}

func TestALinkedWorkTreeIsJudgedFromItsOwnRoot(t *testing.T) {
	r := rules(contract.GuardPolicy{})
	r.Ignored = ignoring("*.log", ".claude", "trees")
	policy := contract.GuardPolicy{Allow: contract.Patterns{"docs"}, AllowCommit: true}
	for _, root := range []string{"/repo/.claude/worktrees/w", "/repo/trees/w", "/tmp/w"} {
		r.Repos = append(r.Repos, Repo{Root: root, GuardPolicy: policy})
		in := "cd " + root + " && "
		judge(t, r, "", in+`echo >docs/x`, in+`echo >x.log`, in+`git commit`)
		judge(t, r, "would change a.go in", in+`echo >a.go`)
		judge(t, r, "protected", in+`echo >.remit.toml`, in+`rm .git`)
		judge(t, r, "job_start", in+`git stash`, `rm -rf `+root, `rm -rf `+root+`/..`)
	}
}

func TestOnlyProgramsThatMayWriteUnseenAreWatched(t *testing.T) {
	for script, want := range map[string][]string{
		`ls | grep x | wc -l`: nil, `git status && git diff`: nil, `remit wait last`: nil, `sh -c 'cat a.go'`: nil,
		`python3 -c x`: {"/repo"}, `npm test`: {"/repo"}, `sh fix.sh`: {"/repo"}, `sh <fix.sh`: {"/repo"}, `. ./fix.sh`: {"/repo"},
		`echo $(node -e x)`: {"/repo"}, `git -C /tmp fix`: {"/tmp"}, `cd src && timeout 9 go mod edit`: {"/repo/src"},
	} {
		if got := rules(contract.GuardPolicy{}).Decide(Call{Dir: "/repo", Script: script}).Unseen; !slices.Equal(got, want) {
			t.Errorf("%q may write unseen in %q, want %q", script, got, want)
		}
	}
}

func TestAdviceNamesOnlyToolsOfBothSets(t *testing.T) {
	for _, advice := range []string{delegate, exemptIt, askOwner, spellOut, steer} {
		if strings.Contains(advice, "mission_open") || strings.Contains(advice, "job_apply") {
			t.Errorf("the short tool set cannot follow %q", advice)
		}
	}
}

func TestEvents(t *testing.T) {
	const allowed, denied, unreadable = "allowed", "denied", "unreadable"
	for want, events := range map[string][]string{
		allowed: {
			`{"tool_name":"Read","tool_input":{"file_path":"/repo/a.go"}}`,
			`{"tool_name":"mcp__remit__job_start","tool_input":{"command":1}}`,
			`{"tool_name":"Write","tool_input":{"file_path":"/tmp/x","content":"*** Add File: a.go"}}`,
			`{"tool_name":"Shell","tool_input":{"command":"rm x","working_directory":"/tmp"}}`,
			`{"tool_name":"Monitor","tool_input":{}}`,
			"\uFEFF" + `{"tool_name":"Bash","tool_input":{"command":"ls"}}`,
		},
		denied: {
			`{"tool_name":"Edit","tool_input":{"file_path":"/repo/a.go"}}`,
			`{"tool_name":"Edit","tool_input":{"file_path":"/repo/out/../a.go"}}`,
			`{"tool_name":"MultiEdit","tool_input":{"file_path":"a.go"}}`,
			`{"tool_name":"Write","tool_input":{"file_path":"~/.config/remit/config.toml"}}`,
			`{"tool_name":"NotebookEdit","tool_input":{"notebook_path":"n.ipynb"}}`,
			`{"tool_name":"Delete","tool_input":"{\"path\":\"a.go\"}"}`,
			`{"tool_name":"ApplyPatch","tool_input":"*** Begin Patch\r\n*** Delete File: a.go\r\n"}`,
			`{"tool_name":"apply_patch","tool_input":{"command":"*** Update File: /tmp/x\n*** Move to: a.go\n"}}`,
			`{"tool_name":"shell","tool_input":{"command":["bash","-lc","rm a.go"]}}`,
			`{"tool_name":"Monitor","tool_input":{"command":"rm a.go"}}`,
			`{"hook_event_name":"beforeShellExecution","command":"git push"}`,
		},
		unreadable: {
			``, `{`, `[]`, `null`, `{}`, `{"tool_name":"Read"} {}`, `{"tool_name":"Edit"}`, `{"tool_name":"Edit","tool_input":{}}`,
			`{"tool_name":"Bash","tool_input":{"command":1}}`, `{"tool_name":"Bash","tool_input":null}`,
		},
	} {
		for _, text := range events {
			e, err := readEvent(strings.NewReader(text))
			var call *Call
			if err == nil {
				call, err = e.call("/repo")
			}
			got := allowed
			if err != nil {
				got = unreadable
			} else if call != nil && rules(contract.GuardPolicy{}).Decide(*call).Denial != nil {
				got = denied
			}
			if got != want {
				t.Errorf("%s is %s (%v), want %s", text, got, err, want)
			}
		}
	}
}

func FuzzDecide(f *testing.F) {
	for _, seed := range []string{`for x in $(a); do cd "${b:-c}"; done >d`, `find . -exec sh -c 'xargs -I% git -c a=b %' \;`, "a() { time; }; coproc a <<E\nE"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, script string) {
		if d := rules(contract.GuardPolicy{}).Decide(Call{Dir: "/repo", Script: script}).Denial; d != nil && !strings.Contains(d.Instead, "job_start") {
			t.Errorf("the denial names no way forward: %s", d)
		}
	})
}
