package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"remit/internal/tier"
)

// TestRelease1 opens a data directory that the first release made, and holds every reply against that release's.
func TestRelease1(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	if *release1Rewrite == "all" && !t.Run("is made", makeRelease1) {
		return
	}
	t.Run("reads the same", func(t *testing.T) {
		t.Parallel()
		r := replayRelease1(t, "reads.txtar")
		r.readJobs()
		r.readAudit()
		r.readOverMCP()
		r.readMachine()
		r.keptACopy()
	})
	t.Run("goes on to its end", func(t *testing.T) {
		t.Parallel()
		r := replayRelease1(t, "verbs.txtar")
		r.jobsRun = true
		r.finishHalfApply()
		r.resumeJobs()
		r.finishJobs()
		r.steerMissions()
	})
}

// A replay runs commands and tools on the fixture, and compares their replies with a golden file.
type replay struct {
	*release1
	golden *goldenFile
	agent  *agent
	// stored is the text of the fixture. An id, a time or a hash that is not in it is new, and masked.
	stored string
	// newJobs are masked by name, since a job's id looks like a word.
	newJobs []string
	// jobsRun says that what is measured varies.
	jobsRun bool
	version *regexp.Regexp
	// storedEvents is the length of the fixture's audit chain.
	storedEvents int
}

func replayRelease1(t *testing.T, golden string) *replay {
	t.Helper()
	// Without a sandbox, the replies are the same on every machine.
	r := &replay{release1: newRelease1(t, "off")}
	r.stored = r.load()
	r.storedEvents = strings.Count(r.stored, "INSERT INTO audit VALUES")
	r.golden = openGolden(t, filepath.Join(release1Dir, golden), *release1Rewrite != "")
	r.version = regexp.MustCompile(`\b` + regexp.QuoteMeta(r.ok("version").get(".version")) + `\b`)
	r.agent = r.blackBox.agent("agent")
	return r
}

var (
	idTimeOrHash = regexp.MustCompile(`\b([bml]-[a-z2-7]{8}|\d{4}-\d\d-\d\dT[0-9:.]+Z|[0-9a-f]{64})\b`)
	jobIDField   = regexp.MustCompile(`"id":"([a-z2-7]{8})"`)
	// gainedText matches what a mail, a report, the text of a review, the warnings of an apply and doctor have gained.
	gainedText = regexp.MustCompile(`\\n\\nRemit-Job: \w+|,\\"carried\\":false|{"code":"untested_merge"[^}]*},?|` +
		`; the gateway keeps it out of the sandbox|(\n|\\n)\| (Network|Credentials held by) \|[^|]*\||` +
		"\n\n(Tests: |Its base held uncommitted).*|\n\\| (Uncommitted in the base|Builds on) .*|```text\n[^`]*Remit-Job: \\w+\n```\n\n")
	measuredField = regexp.MustCompile(`"(seconds|duration|supervisor_pid|freed_bytes|workspaces)":([0-9.e-]+|"[^"]*")`)
)

func (r *replay) compare(request, reply string) {
	r.t.Helper()
	for _, match := range jobIDField.FindAllStringSubmatch(reply, -1) {
		if !strings.Contains(r.stored, match[1]) {
			r.newJobs = append(r.newJobs, match[1])
		}
	}
	for _, id := range r.newJobs {
		reply = strings.ReplaceAll(reply, id, "<new>")
	}
	reply = idTimeOrHash.ReplaceAllStringFunc(reply, func(word string) string {
		if strings.Contains(r.stored, word) {
			return word
		}
		return "<new>"
	})
	if r.jobsRun {
		reply = measuredField.ReplaceAllString(reply, `"$1":"<measured>"`)
	}
	reply = gainedText.ReplaceAllString(reply, "")
	r.golden.compare(request, r.version.ReplaceAllString(reply, "<version>"))
}

// cli compares the reply of a command. See [release1.do].
func (r *replay) cli(status int, line string, more ...string) printed {
	r.t.Helper()
	reply := r.do(status, line, more...)
	r.compare("remit "+line, reply.text)
	return reply
}

// call calls a tool, with the members of a JSON object as its arguments.
func (r *replay) call(tool, members string) printed {
	r.t.Helper()
	return r.agent.call(tool, "{"+r.expand(members)+"}")
}

// tool compares the reply of a tool.
func (r *replay) tool(tool, members string) printed {
	r.t.Helper()
	reply := r.call(tool, members)
	r.compare(tool+" {"+strings.Join(strings.Fields(members), " ")+"}", reply.text)
	return reply
}

// byName returns a reply with one of its lists turned into an object, to which a release may add.
func (r *replay) byName(reply printed, list string, omit ...string) string {
	r.t.Helper()
	whole := fromJSON[map[string]any](r.t, []byte(reply.text))
	named := map[string]any{}
	for _, element := range fromJSON[[]map[string]any](r.t, []byte(reply.get(list))) {
		if name := fmt.Sprint(element["name"]); !slices.Contains(omit, name) {
			named[name] = element
		}
	}
	whole[list] = named
	return compactJSON(whole)
}

func (r *replay) readJobs() {
	r.cli(0, "list")
	for _, line := range []string{
		"list --state ready --limit 1", "show $ready", "show $family", "wait $joint", "logs $ready",
		"diff $ready", "diff $ready --round 2", "diff $ready --mail", "diff $half_applied --stat", "diff $running",
		"verify $waived", "report $done", "mission list", "mission show $amended", "audit $waived",
	} {
		r.cli(0, line)
	}
	r.cli(4, "wait $needs_input")
	r.cli(3, "accept $blocked")
	r.cli(3, "verify $half_applied")
	r.cli(2, "show nothing")
	for _, name := range []string{"ready", "waived", "blocked", "edited", "client"} {
		r.compare("remit report $"+name, r.remit("report", r.ids[name]).stdout)
	}
}

// readAudit compares the events that the release stored. What reconciling appends is not public.
func (r *replay) readAudit() {
	audit := fromJSON[map[string]any](r.t, []byte(r.ok("audit").has(".ok", "true").text))
	audit["events"] = audit["events"].([]any)[:r.storedEvents]
	r.compare("remit audit", compactJSON(audit))
}

func (r *replay) readOverMCP() {
	r.compare("tools/list", r.byName(r.agent.request("tools/list", "{}"), "tools"))
	r.tool("mission_show", `"mission": "$main"`)
	r.tool("job_list", `"mission": "$main"`)
	r.tool("job_wait", `"job": "$ready"`)
	r.tool("job_wait", `"job": "$family"`)
	for _, part := range []string{"diff", "log", "checks", "review", "changes"} {
		r.tool("job_read", `"job": "$blocked", "part": "`+part+`"`)
	}
	r.tool("job_read", `"job": "$done", "part": "answer"`)
	r.tool("job_read", `"job": "$needs_input", "part": "question"`)
	for _, name := range []string{"ready", "waived", "blocked", "edited", "client"} {
		evidence := r.call("job_read", `"part": "evidence", "job": "$`+name+`"`)
		r.compare("the evidence of $"+name, evidence.get(".text"))
	}
	// These two are JSON themselves, and so may gain fields.
	r.compare("the job part of $edited", r.call("job_read", `"part": "job", "job": "$edited"`).get(".text"))
	r.compare("the mission part of $closed", r.call("job_read", `"part": "mission", "job": "$closed"`).get(".text"))
}

// readMachine covers the commands that read no job.
func (r *replay) readMachine() {
	// The proposal has gained a commented example, and a network.
	services := regexp.MustCompile(`# (A server that the tests need|Each job gets a network).*?\\n\\n`)
	r.compare("remit init", services.ReplaceAllString(r.ok("init").text, ""))
	// A new entry has gained a flag, and is followed by a file of approvals.
	r.compare("the server of remit connect claude", strings.Replace(r.ok("connect", "claude").get(".files.0"), `, \"--brief\"`, "", 1))
	r.cli(0, "schema batch")
	r.cli(2, "watch")
	r.cli(2, "guard")
	platform := regexp.MustCompile(`"(go|platform)":"[^"]*"`)
	r.compare("remit version", platform.ReplaceAllString(r.ok("version").text, `"$1":"<machine>"`))
	r.compare("remit doctor", r.byName(r.ok("doctor"), "checks", "git", "rg", "disk", "shell"))
}

// keptACopy checks that the database was migrated, and that its copy has all that the release stored.
func (r *replay) keptACopy() {
	if *release1Rewrite != "" {
		return
	}
	r.hasFormat("remit.db", "2")
	r.hasFormat(formatCopy, "1")
	for _, table := range []string{"missions", "leases", "jobs", "audit"} {
		stored := strings.Count(r.stored, "INSERT INTO "+table+" VALUES")
		kept := r.query(formatCopy, fmt.Sprintf("SELECT seq FROM %s WHERE seq <= %d", table, stored))
		if len(kept) != stored {
			r.t.Errorf("the copy has %d of %d rows of %s", len(kept), stored, table)
		}
	}
}

func (r *replay) finishHalfApply() {
	r.cli(0, "apply $half_applied").has(".applied", "exact")
	if _, err := os.Stat(filepath.Join(r.repo, ".remit-apply")); err == nil {
		r.t.Error("the apply left its staging directory")
	}
}

// resumeJobs sets every resting job going. A new job holds the only slot meanwhile,
// so that each reply shows a queued job, and not one that may just have begun.
func (r *replay) resumeJobs() {
	r.job(0, "holder", "builder() { step; sleep 600; }", "--detach")
	r.until(r.ids["holder"], ".usage.steps", "1")
	r.cli(0, "show $holder")
	r.tool("job_answer", `"lease": "$main_lease", "job": "$needs_input", "text": "That one."`)
	r.tool("job_revise", `"lease": "$amended_lease", "job": "$stopped"`)
	r.cli(0, "revise $blocked --detach Again.")
	r.cli(0, "review $edited --detach --owner")
	r.do(0, "review $outdated --detach")
	for _, name := range []string{"failed", "lost", "running", "queued"} {
		r.do(0, "revise --detach $"+name)
	}

	r.ids["new"] = r.tool("job_start", `"lease": "$main_lease", "criterion": "c1", "lane": "coding", "task": "New"`).
		get(".id")
	r.tool("job_stop", `"lease": "$main_lease", "job": "$new"`)
	r.cli(0, "discard $new --owner")
	r.check(writeFiles(r.repo, map[string]string{"batch.toml": "[[tasks]]\nid = 'one'\ntask = 'One'\n"}))
	r.cli(0, "batch batch.toml --preview")
	r.tool("batch_submit", `"file": "batch.toml", "preview": true`)
	r.ids["batch"] = r.cli(0, "batch batch.toml").get(".batch")
	r.cli(0, "stop $batch")
	r.do(0, "stop", r.tool("batch_submit", `"file": "batch.toml"`).get(".batch"))
	r.cli(0, "stop $holder")
}

// finishJobs accepts, applies and verifies every job that has a change.
func (r *replay) finishJobs() {
	resumed := strings.Fields("needs_input stopped blocked edited outdated failed lost running queued")
	for _, name := range resumed {
		job := r.call("job_wait", `"timeout_seconds": 240, "job": "$`+name+`"`).has(".state", "ready")
		r.compare("the usage of $"+name, job.get(".usage"))
		accepted := r.agent.call("job_accept", job.get(".next.arguments")).has(".state", "accepted")
		r.agent.call("job_apply", accepted.get(".next.arguments")).has(".applied", "exact")
	}

	r.ids["tree"] = r.do(0, "show $ready").get(".tree")
	outsider := r.blackBox.agent("sam")
	r.compare("job_review", outsider.call("job_review", r.expand(
		`{"lease": "$sam", "job": "$ready", "tree": "$tree", "verdict": "approve", "summary": "Good."}`)).text)
	r.tool("job_accept", `"lease": "$main_lease", "job": "$ready", "tree": "$tree"`)
	r.tool("job_apply", `"lease": "$main_lease", "job": "$ready"`)
	r.cli(0, "accept $parent")
	r.do(0, "accept $family")
	r.do(0, "apply $family")
	r.cli(0, "accept $joint")
	r.cli(0, "apply $joint")
	for _, name := range append(resumed, "half_applied", "ready", "parent", "child", "server", "client") {
		r.do(0, "verify $"+name)
	}
	r.compare("the work tree", r.must("sh", "-c", "LC_ALL=C; grep '' *.txt"))

	r.ids["asks"] = r.cli(4, "run", namedTask("asks", `builder() { ask "Question $N"; }`)).get(".id")
	r.cli(4, "answer $asks Yes.")
}

func (r *replay) steerMissions() {
	r.ids["lease"] = r.cli(0, "lease grant $amended --role reviewer --holder kim").get(".lease")
	r.cli(0, "lease revoke $lease")
	r.ids["mission"] = r.cli(0, "mission open Objective --criterion Criterion").get(".mission")
	r.cli(0, "mission renew $mission --ttl 3d")
	r.cli(0, "mission amend $mission --scope docs")
	r.cli(0, "mission close $mission")

	opened := r.tool("mission_open", `"repo": ".", "objective": "Objective", "criteria": ["Criterion"]`)
	r.ids["mission"], r.ids["lease"] = opened.get(".mission"), opened.get(".lease")
	r.ids["granted"] = r.tool("lease_grant", `"mission": "$mission", "role": "reviewer"`).get(".lease")
	r.tool("lease_revoke", `"lease": "$granted"`)
	r.ids["lease"] = r.tool("mission_amend", `"lease": "$lease", "scope": ["docs"]`).get(".lease")
	r.tool("mission_close", `"lease": "$lease"`)
	r.call("mission_close", `"lease": "$main_lease"`).has(".status", "completed")

	r.cli(0, "stop --all")
	r.cli(0, "gc")
	r.ok("audit").has(".ok", "true")
}
