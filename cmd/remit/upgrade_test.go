package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"remit/internal/tier"
)

// formatCopy is what the migration keeps of a database in format 1.
const formatCopy = "remit.db.format-1"

// hasFormat checks the format of a database in the data directory.
func (w *world) hasFormat(file, want string) {
	w.t.Helper()
	_, err := os.Stat(filepath.Join(w.home(), file))
	w.check(err)
	if got := w.query(file, "PRAGMA user_version")[0]; got != want {
		w.t.Fatalf("%s has format %s, want %s", file, got, want)
	}
}

// newUpgrade returns the release and the present build, in one world.
func newUpgrade(t *testing.T, policy string) (older, newer blackBox) {
	t.Helper()
	w := newWorld(t, map[string]string{".remit.toml": policy})
	return w.using(w.releasePath()), w.using("remit")
}

func TestAnUpgradeBesideOlderSupervisorsLosesNothing(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	const atGate = `step; while [ -e "$XDG_CACHE_HOME/gate" ]; do sleep 0.05; done`
	older, newer := newUpgrade(t, `checks = ["test -s a.txt"]`)
	w := newer.world
	w.configure("parallel = 3")
	w.check(writeFiles(w.dir, map[string]string{
		"remit/cache/worker/gate": "",
		"batch.toml": taskTable("asks", writes("asks", `[ "$N" != 1 ] || ask 'Which one?'`), "") +
			taskTable("parent", writes("parent", atGate), "") +
			taskTable("child", writes("child", ""), `depends_on = ["asks", "parent"]`),
	}))

	// The release fills all three slots.
	started := older.ok("batch", "../batch.toml")
	batch, asks, parent := started.get(".batch"), started.get(".jobs.0.id"), started.get(".jobs.1.id")
	rejectsOnce := "\n" + `reviewer() { [ "$ROUND" != 1 ] || reject Wrong; }`
	single := older.ok("run", "--detach", namedTask("single", writes("single", atGate)+rejectsOnce)).get(".id")
	doomed := older.ok("run", "--detach", namedTask("doomed", writes("doomed", atGate))).get(".id")
	older.until(asks, ".state", "needs_input")
	for _, id := range []string{parent, single, doomed} {
		older.until(id, ".usage.steps", "1")
	}

	newer.ok("list").has(".jobs.*.state", "running,running,queued,running,needs_input")
	newer.ok("show", asks).has(".question.text", "Which one?")
	newer.ok("answer", asks, "That one.", "--detach").has(".state", "queued")
	own := newer.ok("run", "--detach", namedTask("own", writes("own", ""))).has(".state", "queued").get(".id")
	newer.ok("stop", doomed).has(".state", "stopped", ".changes.*.path", "doomed.txt")
	newer.ok("wait", asks)
	newer.ok("wait", own)
	newer.ok("show", single).has(".state", "running")
	w.hasFormat("remit.db", "1")

	w.check(os.Remove(filepath.Join(w.home(), "cache/worker/gate")))
	w.awaitSupervisors()
	// Newest first: own, doomed, single, child, parent, asks.
	newer.ok("list").has(
		".jobs.*.state", "ready,stopped,ready,ready,ready,ready",
		".jobs.*.usage.turns", "2,1,4,2,2,3",
		".jobs.*.verification", "passed,not_run,passed,passed,passed,passed",
		".jobs.2.review.findings.*.status", "resolved",
	)
	w.hasFormat("remit.db", "2")
	w.hasFormat(formatCopy, "1")

	for _, id := range []string{batch, single, own} {
		newer.ok("accept", id)
		newer.ok("apply", id)
	}
	for _, id := range []string{asks, parent, started.get(".jobs.2.id"), single, own} {
		newer.ok("show", id).has(".review.verdict", "approve")
		newer.ok("verify", id)
	}
	kinds := newer.ok("audit").has(".ok", "true").get(".events.*.kind")
	if n := strings.Count(kinds, "job.verdict"); n != 6 {
		t.Errorf("the audit has %d verdicts, want 6", n)
	}
}

func TestAnUpgradeClosesTheGatesThatTheReleaseLeftOpen(t *testing.T) {
	t.Parallel()
	older, newer := newUpgrade(t, "[review]\nrounds = 2\n")
	w := newer.world

	// The host's reviewer refuses round 2, and an outside reviewer then closes the only finding.
	refuses := "\n" + `reviewer() { [ "$ROUND" = 1 ] || verdict '{"verdict": "request_changes"}'; }`
	j := older.ok("run", namedTask("refused", writes("refused", "")+refuses))
	refused := j.get(".id")
	lease := older.ok("lease", "grant", j.get(".mission"), "--role", "reviewer", "--holder", "sam").get(".lease")
	judge := func(status int, verdict string) {
		w.check(writeFiles(w.dir, map[string]string{"verdict.json": verdict}))
		tree := j.get(".tree")
		j = older.exits(status, "review", refused, "--lease", lease, "--tree", tree, "--file", "../verdict.json")
	}
	judge(4, `{"verdict": "request_changes", "summary": "No.", "findings": [{"severity": "high", "title": "Wrong"}]}`)
	judge(0, `{"verdict": "approve", "summary": "Yes.", "prior_findings": [{"id": "F1", "status": "resolved"}]}`)
	j.has(".state", "ready", ".review.verdict", "request_changes")

	const handsBack = `builder() { echo two >a.txt; [ "$ROUND" = 1 ] || deliver '{"status": "blocked"}'; }`
	unrevised := older.ok("run", namedTask("unrevised", handsBack)).get(".id")
	older.exits(4, "revise", unrevised, "Take that out.").has(".state", "blocked", ".unmet", "[]")

	// They are closed at once, even while an older supervisor puts the migration off.
	holder := older.ok("run", "--detach", namedTask("holder", "builder() { sleep 600; }")).get(".id")
	newer.exits(4, "wait", refused).has(".next.command", "remit review "+refused, ".next.tool", "null")
	w.hasFormat("remit.db", "1")
	older.ok("stop", holder)
	w.awaitSupervisors()

	for id, gate := range map[string]string{refused: "review_refused", unrevised: "revision_open"} {
		newer.ok("show", id).has(".state", "blocked", ".unmet.*", gate)
		newer.exits(3, "accept", id).has(".error.unmet.*", gate)
	}
	newer.ok("audit").has(".ok", "true")
}

func TestAnOlderMCPServerChangesNoJobAfterTheMigration(t *testing.T) {
	t.Parallel()
	older, newer := newUpgrade(t, "")
	stale := older.agent("agent")
	lease := stale.call("mission_open", `{"repo": ".", "objective": "Edit", "criteria": ["Edited"]}`).get(".lease")
	start := fmt.Sprintf(`{"lease": %q, "criterion": "c1", "lane": "coding", "task": %q}`,
		lease, namedTask("edit", writes("edit", "")))
	id := stale.call("job_start", start).get(".id")
	accept := older.ok("wait", id).get(".next.arguments")
	newer.awaitSupervisors()
	before := newer.ok("list").text
	newer.hasFormat("remit.db", "2")

	for _, call := range [][2]string{
		{"job_list", "{}"},
		{"job_accept", accept},
		{"job_revise", fmt.Sprintf(`{"lease": %q, "job": %q, "text": "Once more."}`, lease, id)},
		{"job_start", start},
		{"mission_amend", fmt.Sprintf(`{"lease": %q, "scope": ["docs"]}`, lease)},
	} {
		stale.call(call[0], call[1]).has(".error.code", "~.")
	}
	newer.awaitSupervisors()
	newer.check(matches(newer.ok("list").text, before))
	newer.ok("accept", id)
	newer.ok("audit").has(".ok", "true")
}

func TestAnOlderSupervisorThatGivesANewJobItsSlotDropsNoFact(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	older, newer := newUpgrade(t, "")
	w := newer.world
	w.configure("parallel = 2")
	hold := func(b blackBox, name string) (open func()) {
		w.check(writeFiles(w.home(), map[string]string{"cache/worker/" + name: ""}))
		atGate := `step; while [ -e "$XDG_CACHE_HOME/` + name + `" ]; do sleep 0.05; done`
		b.until(b.ok("run", "--detach", namedTask(name, writes(name, atGate))).get(".id"), ".usage.steps", "1")
		return func() { w.check(os.Remove(filepath.Join(w.home(), "cache/worker", name))) }
	}
	openFirst := hold(older, "first")
	const handsBack = `builder() { echo two >a.txt; [ "$ROUND" = 1 ] || deliver '{"status": "blocked"}'; }`
	id := newer.ok("run", namedTask("revised", handsBack)).get(".id")
	newer.ok("revise", id, "Take that out.", "--detach")
	newer.until(id, ".state", "blocked")
	openSecond := hold(older, "second")
	newer.ok("review", id, "--detach").has(".state", "queued")
	openSecond()
	newer.until(id, ".reason", "revision_open")

	// A supervisor of this release does not hold the migration up, and goes on through it.
	openOwn := hold(newer, "own")
	w.hasFormat("remit.db", "1")
	openFirst()
	w.check(eventually(func() error {
		newer.ok("list")
		return matches(w.query("remit.db", "PRAGMA user_version")[0], "2")
	}))
	openOwn()
	newer.ok("wait", "last")
	newer.ok("show", id).has(".unmet.*", "revision_open")
	w.check(matches(w.query(formatCopy, "PRAGMA journal_mode")[0], "wal"))
}
