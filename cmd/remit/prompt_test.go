package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/scripted"
	"remit/internal/tier"
)

// A provider caches a request by its beginning: the tools, and then the system message.
func cacheable(req scripted.Request) string { return req.Descriptions + req.System }

func sharedPrefix(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:n]
}

func TestBuildersShareAPrefixAndAreNotToldTwice(t *testing.T) {
	tier.OnlyInFull(t)
	onRealOpenCode(t, map[string]string{"AGENTS.md": "Indent with tabs.\n"}, func(w *world, v version) {
		tr := w.play(v, "", func(req scripted.Request) scripted.Reply {
			return replyBlock(req, "question", `"text": "Which?", "options": ["this one", "that one"]`)
		})
		w.job(job.NeedsInput, "run", "--check", "true", "Add a line to a.txt.")
		j := w.job(job.NeedsInput, "run", "--check", "true", "Remove a line from a.txt.")
		w.job(job.NeedsInput, "answer", string(j.ID), "2")

		requests := tr.all()
		other, first, resumed := requests[0], requests[1], requests[2]
		shared := sharedPrefix(cacheable(other), cacheable(first))
		w.t.Logf("two builders share %d of %d bytes; an answer takes %d", len(shared), len(cacheable(first)), len(resumed.Prompt))
		for _, want := range []string{"Indent with tabs.", "## Ground rules", "## Task"} {
			if *j.Sandbox == contract.Bubblewrap && !strings.Contains(shared, want) {
				w.t.Errorf("the builders differ before %q, after:\n%s", want, shared[max(0, len(shared)-200):])
			}
		}
		// Version 2 is told each turn's ids there too.
		if !strings.HasPrefix(cacheable(resumed), cacheable(first)) || v == "1" && cacheable(resumed) != cacheable(first) || !strings.Contains(resumed.System, "Remove a line") {
			w.t.Errorf("the second turn's system message has changed, or lacks the task:\n%s", resumed.System)
		}
		const most = 1200
		if p := resumed.Prompt; len(p) > most || strings.Contains(p, "Remove a line") || !strings.Contains(p, "that one") {
			w.t.Errorf("want the answer without the task, in at most %d bytes:\n%s", most, p)
		}
	})
}

func TestTheTemporaryDirectoryThatTheModelIsToldOfWorks(t *testing.T) {
	tier.OnlyInFull(t)
	named := regexp.MustCompile("(?:Use `|Prefer )([^` ]+)(?:` for temporary work| over generic system temporary)")
	atLevelsOnVersions(t, tier.Sized(levels()[:1], levels()), tier.Full(), func(t *testing.T, level contract.Confinement, v version) {
		t.Helper()
		w := newWorld(t, nil)
		tr := w.play(v, sandboxSetting(level), func(req scripted.Request) scripted.Reply {
			m := named.FindStringSubmatch(cacheable(req))
			if m == nil {
				return scripted.Fail(400, "no temporary directory is named")
			}
			steps := []scripted.Reply{
				scripted.Bash("cd " + m[1] + " && echo by-shell >one && ls -A .."),
				scripted.Write(m[1]+"/two", "by-tool\n"),
				scripted.Bash("cat " + m[1] + "/two >>" + m[1] + "/one"),
				scripted.Read(m[1] + "/one"),
				replyBlock(req, "question", `"text": "More?"`),
			}
			return steps[len(req.Results)]
		})
		w.job(job.NeedsInput, "run", "Change a.txt.")
		requests := tr.all()
		results := requests[len(requests)-1].Results
		w.check(matches(results[len(results)-1], `~(?s)by-shell.*by-tool`))
		if slices.ContainsFunc(strings.Fields(results[0]), regexp.MustCompile(`\.(so|node)$`).MatchString) {
			t.Errorf("the shell can reach a library that OpenCode loads:\n%s", results[0])
		}
	})
}
