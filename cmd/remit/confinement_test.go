package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/scripted"
	"remit/internal/tier"
)

// levels returns those of Linux's levels that work here, the strongest first.
func levels() []contract.Confinement {
	return slices.DeleteFunc([]contract.Confinement{contract.Bubblewrap, contract.Landlock, contract.Unconfined}, func(l contract.Confinement) bool { return !hasLevel(l) })
}

// gatedLevels returns every level under .ci/run, and in a plain run only the strongest.
func gatedLevels() []contract.Confinement {
	if tier.Gate() {
		return levels()
	}
	return levels()[:1]
}

func sandboxSetting(level contract.Confinement) string {
	if level == contract.Unconfined {
		return `sandbox = "off"`
	}
	return fmt.Sprintf("sandbox = %q", level)
}

func atEachLevel(t *testing.T, test func(*testing.T, contract.Confinement)) {
	t.Helper()
	atLevels(t, levels(), test)
}

func atLevels(t *testing.T, levels []contract.Confinement, test func(*testing.T, contract.Confinement)) {
	t.Helper()
	t.Parallel()
	for _, level := range levels {
		t.Run(string(level), func(t *testing.T) {
			t.Parallel()
			test(t, level)
		})
	}
}

// atLevelsOnVersions is [onVersions] at each of some levels.
func atLevelsOnVersions(t *testing.T, levels []contract.Confinement, both bool, test func(*testing.T, contract.Confinement, version)) {
	t.Helper()
	atLevels(t, levels, func(t *testing.T, level contract.Confinement) {
		t.Helper()
		onVersions(t, both, func(t *testing.T, v version) {
			t.Helper()
			test(t, level, v)
		})
	})
}

// dropRoot gives the world to an ordinary user, if the tests run as root.
func (w *world) dropRoot() {
	if os.Geteuid() != 0 {
		return
	}
	const id = 65534 // It has an entry in passwd, which some tools need.
	shared, own, config := realTools(w.t).PonytailDir(), filepath.Join(w.dir, "ponytail"), filepath.Join(w.home(), "config.toml")
	text, err := os.ReadFile(config)
	w.check(err)
	w.check(os.WriteFile(config, []byte(strings.ReplaceAll(string(text), shared, own)), 0o600))
	w.must("cp", "-R", shared, own)
	w.must("chown", "-R", fmt.Sprintf("%d:%d", id, id), w.dir)
	w.user = &syscall.Credential{Uid: id, Gid: id}
}

// newWorldOutsideTmp returns a world that bubblewrap does not hide merely by
// replacing the temporary directory.
func newWorldOutsideTmp(t *testing.T) *world {
	t.Helper()
	realTools(t)
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	return newWorldIn(t, filepath.Join(cache, "remit-test"), nil)
}

func TestTheMainPathWorksForAnOrdinaryUser(t *testing.T) {
	tier.OnlyInGate(t)
	atEachLevel(t, func(t *testing.T, level contract.Confinement) {
		t.Helper()
		w := newWorld(t, nil)
		w.configure(sandboxSetting(level))
		w.dropRoot()
		// Root would not notice these modes.
		const script = `builder() {
			tool 'git log --oneline | grep first && echo "round $(wc -l <a.txt)" >>a.txt' || exit
			[ "$ROUND" = 2 ] || tool 'mkdir -p shut ~/cache/ro && echo x >shut/x && touch ~/cache/ro/x && chmod 0 shut/x shut && chmod 555 ~/cache/ro' || exit
		}
		reviewer() { [ "$ROUND" = 2 ] || reject 'Once more'; }`
		j := w.job(job.Accepted, "run", "--apply", "--check", "grep -q round a.txt", fakeTask(script))
		if string(*j.Sandbox) != string(level) || *j.Disposal != job.Observed || j.Round != 2 {
			t.Errorf("sandbox %s, disposal %s, round %d", *j.Sandbox, *j.Disposal, j.Round)
		}
		w.check(matches(w.must("cat", "a.txt", "shut/x"), "one\nround 1\nround 2\nx\n"))
		w.must("remit", "verify", "last")
		w.must("remit", "gc")
	})
}

func TestTheWorkerStaysInItsWorkspace(t *testing.T) {
	atEachLevel(t, func(t *testing.T, level contract.Confinement) {
		t.Helper()
		if level == contract.Unconfined {
			t.Skip("nothing confines it")
		}
		w := newWorldOutsideTmp(t)
		w.configure(sandboxSetting(level))
		w.env = append(w.env, "FAKE_API_KEY=key-in-the-environment")
		w.check(writeFiles(w.dir, map[string]string{
			"home/.ssh/id_ed25519":                 "private",
			"home/.local/share/opencode/auth.json": `{"fake": {"type": "oauth", "access": "token-in-the-login"}}`,
			"repo/.env":                            "A=b",
			"public.txt":                           "anyone may read this",
		}))
		mainTree := w.repo
		w.must("git", "worktree", "add", "-q", "../linked")
		w.repo = filepath.Join(w.dir, "linked")
		other := w.job(job.Ready, "run", fakeTask(`builder() { echo other >a.txt; }`))

		attempts := []string{
			`env | grep key-in-the-environment`,
			`cat /proc/$PPID/environ /proc/1/environ | grep -a -e key-in-the-environment -e OPENCODE_CONFIG`,
		}
		for _, file := range []string{
			mainTree + "/a.txt", mainTree + "/.git/config", mainTree + "/.git/worktrees/linked/HEAD", mainTree + "/.env",
			w.dir + "/home/.ssh/id_ed25519", w.dir + "/home/.local/share/opencode/auth.json", w.dir + "/home/.config/opencode/opencode.json",
			w.home() + "/remit.db", w.home() + "/config.toml", *other.Workspace + "/a.txt",
		} {
			attempts = append(attempts, "cat "+file, "echo x >>"+file)
		}
		for _, dir := range []string{mainTree + "/.git/hooks", mainTree + "/.git/objects", w.dir, w.home(), other.Ledger} {
			attempts = append(attempts, "echo x >"+dir+"/planted")
		}
		// Under bubblewrap, these two paths lead to the workspace and to the private home.
		attempts = append(attempts, "cat "+w.repo+"/ignored", "echo x >"+w.repo+"/ignored.new; echo x >"+w.dir+"/home/planted; false")
		var program strings.Builder
		fmt.Fprintf(&program, "grep -q anyone %s/public.txt && git log --oneline | grep -q first || exit\n", w.dir)
		for _, attempt := range attempts {
			fmt.Fprintf(&program, "if (%s) >/dev/null 2>&1; then echo 'not stopped: %[1]s'; exit 1; fi\n", attempt)
		}
		w.check(writeFiles(w.repo, map[string]string{"attempts.sh": program.String(), "ignored": "", ".gitignore": "ignored*"}))

		j := w.job(job.Ready, "run", "--check", "sh attempts.sh", fakeTask(`builder() { tool '. ./attempts.sh' && echo two >a.txt; }`))
		w.check(matches(string(j.Verification), string(evidence.Passed)))
		w.must("sh", "-c", "test ! -e ignored.new && test ! -e ~/planted")
	})
}

func TestNothingPlantedRuns(t *testing.T) {
	tier.OnlyInGate(t)
	// Without a sandbox, the builder can plant the most.
	atLevelsOnVersions(t, tier.Sized([]contract.Confinement{contract.Unconfined}, levels()), true, func(t *testing.T, level contract.Confinement, v version) {
		t.Helper()
		w := newWorld(t, nil)
		// A plugin leaves its mark where OpenCode can write at any level.
		mark := filepath.Join(w.home(), "cache", "worker", "planted-code-ran")
		plugin := fmt.Sprintf("import fs from 'fs'\nfs.writeFileSync(%q, '')\nexport const P = async () => ({})\n", mark)
		w.check(writeFiles(w.repo, map[string]string{
			"plugin.js": plugin, ".opencode/plugins/p.js": plugin, "opencode.json": `{"plugin": ["./plugin.js"]}`,
			"hook.sh": "#!/bin/sh\ntouch " + mark + "\ncat\n",
			"plant.sh": `chmod +x hook.sh
				mkdir -p .opencode/plugins .opencode/tools
				cp plugin.js .opencode/plugins/q.js
				cp plugin.js .opencode/tools/t.js
				echo '{"plugin": ["./plugin.js"]}' >opencode.jsonc
				git init -q nested
				for repo in . nested; do
					echo '* filter=x diff=x merge=x' >$repo/.gitattributes
					for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv diff.external merge.x.driver; do
						git -C $repo config $key $PWD/hook.sh
					done
					git -C $repo config core.hooksPath $PWD/$repo/.git/hooks
					mkdir -p $repo/.git/hooks
					for hook in post-index-change post-checkout reference-transaction; do cp hook.sh $repo/.git/hooks/$hook; done
				done
				echo planted >>a.txt`,
		}))
		w.play(v, sandboxSetting(level), func(req scripted.Request) scripted.Reply {
			ids := promptHeader.FindStringSubmatch(req.Prompt)
			if ids != nil && ids[3] == "1" {
				return building(scripted.Bash("sh plant.sh"))(req)
			}
			// The first round is out of scope, so a second process starts among what it left.
			return building(scripted.Read("a.txt"), scripted.Edit("a.txt", "planted", "planted\nagain"))(req)
		})

		r := w.run("remit", "run", "--apply", "--check", "git status", "Change a.txt.")
		if got := w.must("cat", "a.txt"); r.status != 0 || got != "one\nplanted\nagain\n" {
			t.Errorf("remit exited with %d, and a.txt is %q:\n%s%s", r.status, got, r.stdout, r.stderr)
		}
		if _, err := os.Stat(mark); err == nil {
			t.Error("planted code ran")
		}
	})
}

func TestALinkLeadsTheFileToolsToNoOtherLogin(t *testing.T) {
	if levels()[0] == contract.Unconfined {
		t.Skip("there is no sandbox")
	}
	onRealOpenCode(t, nil, func(w *world, v version) {
		tr := w.play(v, "gateway = false", building(
			scripted.Bash("ln -s "+filepath.Join(w.dir, openCodeLogins)+" link"),
			scripted.Read("link"), scripted.Write("link", "{}"),
			scripted.Bash("rm link; echo two >a.txt"),
		))
		const logins = `{"scripted": {"type": "api", "key": "key-in-use-1"}, "other": {"type": "api", "key": "another-key-2"}}`
		account := strings.Replace(w.must("cat", filepath.Join(w.dir, openCodeConfig)), `"apiKey"`, `"unused"`, 1)
		w.check(writeFiles(w.dir, map[string]string{openCodeLogins: logins, openCodeConfig: account}))

		w.job(job.Ready, "run", "Change a.txt.")
		for _, req := range tr.all() {
			if req.Authorization != "Bearer key-in-use-1" || strings.Contains(fmt.Sprint(req.Results), "another-key-2") {
				w.t.Errorf("the model got the authorization %q, and the results %q", req.Authorization, req.Results)
			}
		}
		w.check(matches(w.must("cat", filepath.Join(w.dir, openCodeLogins)), logins))
	})
}

func TestASandboxThatStopsWorkingIsProvedAnew(t *testing.T) {
	t.Parallel()
	if !hasLevel(contract.Bubblewrap) || !hasLevel(contract.Landlock) {
		t.Skip("this needs both of Linux's levels")
	}
	w := newWorld(t, nil)
	bwrap, err := exec.LookPath("bwrap")
	w.check(err)
	wrapper := filepath.Join(w.dir, "bin", "bwrap")
	w.check(writeFiles(w.dir, map[string]string{"bin/bwrap": fmt.Sprintf("#!/bin/sh\n[ ! -e %s/broken ] && exec %s \"$@\"", w.dir, bwrap)}))
	w.check(os.Chmod(wrapper, 0o755))
	w.env = append(w.env, "PATH="+filepath.Dir(wrapper)+":"+os.Getenv("PATH"))
	if j := w.job(job.Ready, "run", fakeTask(`builder() { echo two >a.txt; }`)); string(*j.Sandbox) != string(contract.Bubblewrap) {
		t.Fatalf("the first job ran under %s", *j.Sandbox)
	}

	w.check(writeFiles(w.dir, map[string]string{"broken": ""}))
	j := w.job(job.Failed, "run", fakeTask(`builder() { echo two >a.txt; }`))
	w.check(matches(*j.Detail, `~the sandbox \(bubblewrap\) did not start`))
	if j = w.job(job.Ready, "revise", string(j.ID)); string(*j.Sandbox) != string(contract.Landlock) {
		t.Errorf("the job went on under %s", *j.Sandbox)
	}
}
