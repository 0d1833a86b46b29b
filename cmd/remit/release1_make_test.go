package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

var release1Rewrite = flag.String("release1.rewrite", "",
	"have the release rewrite testdata/release1: `golden` for its replies, or all for the data directory too")

const release1Policy = `deny = ["vendor"]

[[checks]]
name = "test"
run = "test -s a.txt"

[review]
rounds = 4
`

// release1Rounds gets two findings, answers them, and is then faulted by an outside reviewer.
const release1Rounds = `builder() {
	echo "round $ROUND" >ready.txt
	case $ROUND in
	1) tool 'cat a.txt' ;;
	2) deliver '{"responses": [{"id": "F1", "action": "fix", "note": "Mended."},
		{"id": "F2", "action": "dispute", "note": "It is meant."}]}' ;;
	3) deliver '{"summary": "All mended.", "responses": [{"id": "F4", "action": "fix"}]}' ;;
	esac
}
reviewer() {
	case $ROUND in
	1) verdict '{"verdict": "request_changes", "findings": [{"severity": "medium", "title": "It is odd"},
		{"severity": "high", "title": "It is wrong", "file": "ready.txt", "line": 1}]}' ;;
	2) approve '{"findings": [{"severity": "low", "title": "It is terse"}],
		"prior_findings": [{"id": "F1", "status": "resolved"}, {"id": "F2", "status": "withdrawn"}]}' ;;
	3) approve '{"prior_findings": [{"id": "F3", "status": "still_open"}, {"id": "F4", "status": "resolved"}]}' ;;
	esac
}`

// release1Joint is a joint reviewer who faults the client once.
const release1Joint = `
reviewer() {
	grep -q 'joint reviewer' "$PROMPT" && grep -q '^+client 1' "$PROMPT" || return 0
	verdict '{"verdict": "request_changes",
		"findings": [{"severity": "high", "repo": "client", "title": "It differs"}]}'
}`

// namedTask returns a task for the fake worker whose title is name.
func namedTask(name, script string) string { return name + "\n\n```fake\n" + script + "\n```\n" }

// writes returns a builder that writes a file of its own, and then runs more.
func writes(name, more string) string {
	return fmt.Sprintf("builder() { echo \"%s $ROUND\" >%[1]s.txt; %s\n}", name, more)
}

// untilResumed keeps a builder's first turn going, after one step.
const untilResumed = `[ -e "$XDG_CACHE_HOME/hold" ] || return 0; step; sleep 600`

// taskTable returns a table of a batch file.
func taskTable(name, script, more string) string {
	return fmt.Sprintf("[[tasks]]\nid = %q\ntask = %q\n%s\n", name, namedTask(name, script), more)
}

// makeRelease1 has the release make the fixture. testdata/release1/README.md describes it.
func makeRelease1(t *testing.T) {
	t.Helper()
	r := newRelease1(t, "bubblewrap")
	r.check(writeFiles(r.dir, map[string]string{
		"repo/a.txt": "one\n", "repo/.remit.toml": release1Policy, "remit/cache/worker/hold": "",
	}))
	r.must("sh", "-c", "git init -q --template= && git add -A && git commit -qm first")
	r.makeReviewed()
	r.makeAmended()
	r.makeBatches()
	r.makeResting()
	r.makeCrashed()
	// So that the fixture reads the same on any day, and its pids mean nothing on any machine.
	for _, table := range []string{"missions", "leases"} {
		r.query("remit.db", "UPDATE "+table+
			" SET doc = json_set(doc, '$.expires_at', '21' || substr(doc ->> 'expires_at', 3))")
	}
	r.query("remit.db", "UPDATE jobs SET doc = json_replace(doc, '$.process.boot', 'an earlier boot')")
	// The files of a turn that was cut short include Ponytail's text.
	r.must("sh", "-c", "rm -r ../remit/private/*/scratch/*")
	ponytail, err := os.ReadFile(realTools(t).Ponytail)
	r.check(err)
	longest := slices.MaxFunc(strings.Split(string(ponytail), "\n"), func(a, b string) int { return len(a) - len(b) })
	r.save(longest, r.dir, binDir, realTools(t).PonytailDir())
}

// job runs a task, and names its job.
func (r *release1) job(status int, name, script, flags string, more ...string) printed {
	r.t.Helper()
	j := r.do(status, "run "+flags, append(more, namedTask(name, script))...)
	r.ids[name] = j.get(".id")
	return j
}

// mission opens a mission, and names it and its lease.
func (r *release1) mission(name string, args ...string) {
	r.t.Helper()
	m := r.do(0, "mission open --holder alex", args...)
	r.ids[name], r.ids[name+"_lease"] = m.get(".mission"), m.get(".lease")
}

func (r *release1) makeReviewed() {
	r.mission("main", "Improve the files", "--criterion", "They are right", "--criterion", "They are short",
		"--non-goal", "Speed", "--scope", "*.txt")
	tree := r.job(0, "ready", release1Rounds, "--lease $main_lease --criterion c1 --key once",
		"--acceptance", "It names its round").has(".round", "2").get(".tree")
	r.ids["sam"] = r.do(0, "lease grant $main --role reviewer --holder sam --criterion c1").get(".lease")
	r.check(writeFiles(r.dir, map[string]string{"verdict.json": `{"verdict": "request_changes", "summary": "Not yet.",
		"findings": [{"severity": "high", "title": "Off by one", "file": "ready.txt", "line": 1}]}`}))
	r.do(0, "review $ready --lease $sam --file ../verdict.json --tree", tree).has(".round", "3")
	r.do(0, "lease revoke", r.do(0, "lease grant $main --holder kim").get(".lease"))

	r.job(4, "waived", writes("waived", ""), "--check false")
	r.do(0, "accept $waived --owner --waive check-1 --reason", "It never passed.")
	r.ids["closed"] = r.do(0, "apply $waived").get(".mission")
	r.do(0, "mission close $closed")
	r.job(0, "half_applied", writes("first", "echo second >second.txt"), "--lease $main_lease --criterion c2")
	r.do(0, "accept $half_applied --lease $main_lease")
}

func (r *release1) makeAmended() {
	r.mission("amended", "Tidy up", "--criterion", "It is tidy")
	r.job(0, "outdated", writes("outdated", ""), "--lease $amended_lease")
	r.job(0, "stopped", writes("stopped", untilResumed), "--detach --lease $amended_lease")
	r.until(r.ids["stopped"], ".usage.steps", "1")
	r.ids["amended_lease"] = r.do(0, "mission amend $amended --check true").get(".lease")
	r.do(1, "wait $stopped")
}

func (r *release1) makeBatches() {
	for _, batch := range []struct{ name, file string }{
		{"family", taskTable("parent", writes("parent", ""), "") +
			taskTable("child", writes("child", ""), `depends_on = "parent"`)},
		{"joint", "review = 'joint'\ncontract = 'They agree.'\n" +
			taskTable("server", writes("server", "")+release1Joint, "") +
			taskTable("client", writes("client", "")+release1Joint, "")},
	} {
		r.check(writeFiles(r.dir, map[string]string{"batch.toml": batch.file}))
		r.ids[batch.name] = r.do(0, "batch ../batch.toml").get(".batch")
		done := r.do(0, "wait $"+batch.name)
		for _, job := range []string{".jobs.0", ".jobs.1"} {
			r.ids[done.get(job+".task_id")] = done.get(job + ".id")
		}
	}
	r.do(0, "show $joint").has(".jobs.*.round", "1,2")
}

func (r *release1) makeResting() {
	r.job(0, "done", `researcher() { deliver '{"summary": "It is in a.txt."}'; }`, "--lane other")
	r.job(3, "declined", "", "--needs browser")
	r.job(0, "discarded", writes("discarded", ""), "")
	r.do(0, "discard $discarded --owner")
	r.job(1, "failed", writes("failed", `[ ! -e "$XDG_CACHE_HOME/hold" ] || fail 500 Overloaded`), "")
	r.job(4, "blocked", `builder() { echo "blocked $((ROUND / 3))" >blocked.txt; }
reviewer() { [ "$ROUND" != 1 ] || reject 'It is wrong'; }`, "")
	r.job(4, "needs_input", writes("needs_input", `[ "$N" != 1 ] || ask 'Which one?' this that`),
		"--lease $main_lease --criterion c1")

	workspace := r.job(0, "edited", writes("edited", ""), "").get(".workspace")
	r.check(writeFiles(r.dir+strings.TrimPrefix(workspace, release1Root), map[string]string{"edited.txt": "by hand\n"}))
	r.do(3, "accept $edited")
}

// makeCrashed comes last, since any later command would find its dead supervisors.
func (r *release1) makeCrashed() {
	hold := func(name string) printed {
		r.job(0, name, writes(name, untilResumed), "--detach")
		return r.until(r.ids[name], ".usage.steps", "1")
	}
	kill := func(j printed) {
		pid, err := strconv.Atoi(j.get(".supervisor_pid"))
		r.check(err)
		r.check(syscall.Kill(pid, syscall.SIGKILL))
	}
	kill(hold("lost"))
	r.awaitQuiet()
	r.do(0, "show $lost").has(".state", "lost")
	running := hold("running")
	queued := r.job(0, "queued", writes("queued", ""), "--detach").has(".state", "queued")

	// This git kills the apply that calls it, once the plan is in the journal.
	git, err := exec.LookPath("git")
	r.check(err)
	const killer = `#!/bin/sh
[ ! -d %s/repo/.remit-apply ] || { kill -KILL $PPID; exit 1; }
exec %q "$@"`
	r.check(writeFiles(r.dir, map[string]string{"bin/git": fmt.Sprintf(killer, release1Root, git)}))
	r.check(os.Chmod(filepath.Join(r.dir, "bin/git"), 0o755))
	r.do(128+int(syscall.SIGKILL), "apply $half_applied")
	r.check(writeFiles(r.repo, map[string]string{"first.txt": "first 1\n"}))

	kill(queued)
	kill(running)
	r.awaitQuiet()
	states := r.query("remit.db", "SELECT count(DISTINCT state) FROM jobs")
	r.check(matches(states[0], "13"))
}
