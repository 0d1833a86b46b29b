package main

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"remit/internal/api"
	"remit/internal/job"
	"remit/internal/scripted"
	"remit/internal/tier"
)

// The tests in this file run the real OpenCode against a scripted model, which misbehaves as providers do.

// onRealOpenCode runs a test in a world of its own on each version that the run has time for.
func onRealOpenCode(t *testing.T, files map[string]string, test func(*world, version)) {
	t.Helper()
	tier.OnlyInGate(t)
	t.Parallel()
	onVersions(t, tier.Full(), func(t *testing.T, v version) {
		t.Helper()
		test(newWorld(t, files), v)
	})
}

// play is [world.useModel] on one version, and records the requests.
func (w *world) play(v version, config string, script func(scripted.Request) scripted.Reply) *transcript {
	tr := new(transcript)
	w.useModel(tr.record(script))
	w.useOpenCode(v, config)
	return tr
}

func TestALinkFindsNoKeyOrEndsTheTurn(t *testing.T) {
	onRealOpenCode(t, map[string]string{".remit.toml": outsideReview}, func(w *world, v version) {
		// Version 1 reads the beginning of the environment, and version 2 searches it.
		grep := scripted.Reply{Tool: "grep", Arguments: map[string]any{"pattern": "apiKey|A_KEY", "path": "link"}}
		spy := building(scripted.Bash("ln -s /proc/self/environ link"), scripted.Read("link"), grep, scripted.Bash("rm link; echo two >a.txt"))
		// A long PATH would push the rest of the environment out of what is read.
		w.env = append(w.env, "A_KEY="+scripted.Key, "PATH=/usr/local/bin:/usr/bin:/bin")
		spyWith := func(config string) *transcript {
			tr := w.play(v, config, spy)
			const inVariable = `.provider.scripted |= (del(.options.apiKey) | .env = ["A_KEY"])`
			w.check(writeFiles(w.dir, map[string]string{openCodeConfig: w.must("jq", inVariable, filepath.Join(w.dir, openCodeConfig))}))
			return tr
		}
		tr := spyWith("")
		j := w.job(job.NeedsReview, "run", "Look around.")
		seen := fmt.Sprint(tr.all()[4].Results)
		if strings.Contains(seen, scripted.Key) || !strings.Contains(seen, "OPENCODE_CONFIG_CONTENT") || *j.Credentials != job.ByGateway {
			w.t.Errorf("with the credentials in the %s, the model was told %s", *j.Credentials, seen)
		}

		// A worker that is given the login cannot be kept from it.
		spy = building(scripted.Bash("ln -s /proc/self/environ link"), scripted.Read("link"), grep, scripted.Reply{Hang: true})
		spyWith("gateway = false")
		j = w.job(job.Failed, "run", "--timeout", "2m", "Look around.")
		if !slices.Contains(j.WarningCodes(), job.WarnCredentialSeen) || !strings.Contains(*j.Hint, "rotate") || *j.Credentials != job.InSandbox {
			w.t.Errorf("with the credentials in the %s, the warnings are %v and the hint is %s", *j.Credentials, j.Warnings, *j.Hint)
		}
	})
}

func TestALinkToThePasswordOfOpenCode2EndsTheTurn(t *testing.T) {
	tier.OnlyInGate(t)
	needBubblewrap(t)
	w := newWorld(t, nil)
	w.play("2", "", building(
		scripted.Bash("ln -s /proc/$(($(ps -o ppid= -p $PPID)))/environ link"),
		scripted.Reply{Tool: "grep", Arguments: map[string]any{"pattern": "PASSWORD", "path": "link"}},
		scripted.Reply{Hang: true},
	))
	w.check(matches(*w.job(job.Failed, "run", "--timeout", "2m", "Look around.").Detail, "~password of OpenCode's own server"))
}

func TestAWorkerThatHoldsItsLoginReachesItsProviderFromAPrivateNetwork(t *testing.T) {
	tier.OnlyInFull(t)
	onRealOpenCode(t, map[string]string{".remit.toml": outsideReview + "network = {mode = 'private', allow = []}"}, func(w *world, v version) {
		w.play(v, "", building(scripted.Bash("echo two >a.txt")))
		const secret = `.provider.scripted.options.queryParams.token = "only-opencode-can-send-this"`
		w.check(writeFiles(w.dir, map[string]string{openCodeConfig: w.must("jq", secret, filepath.Join(w.dir, openCodeConfig))}))
		w.check(matches(string(*w.job(job.NeedsReview, "run", "Change a.txt.").Credentials), string(job.InSandbox)))
	})
}

func TestARateLimitIsSaidAtOnce(t *testing.T) {
	tier.OnlyInFull(t)
	onRealOpenCode(t, nil, func(w *world, v version) {
		limited := func(wait time.Duration) scripted.Reply {
			return scripted.Reply{Status: 429, Text: "slow down", RetryAfter: wait}
		}
		wantLimit := func(j api.Job, wait time.Duration, says string) {
			w.t.Helper()
			if j.ResumeAt == nil || *j.ProviderFault != job.RateLimit || !strings.Contains(*j.Detail, says) ||
				j.ResumeAt.Before(j.CreatedAt.Add(wait)) || j.ResumeAt.After(time.Now().Add(wait+time.Second)) {
				w.t.Fatalf("the job is %s until %v: %s", j.State, j.ResumeAt, *j.Detail)
			}
		}
		w.play(v, "", func(scripted.Request) scripted.Reply { return limited(time.Hour) })
		wantLimit(w.job(job.Failed, "run", "Change a.txt."), time.Hour, "slow down")

		// The builder waits a short one out. The reviewer meets a long one.
		var requests atomic.Int32
		w.play(v, "", func(req scripted.Request) scripted.Reply {
			if requests.Add(1) == 1 {
				return limited(time.Second)
			} else if !isBuilder(req) {
				return limited(time.Hour)
			}
			return building(scripted.Bash("echo two >a.txt"))(req)
		})
		wantLimit(w.job(job.NeedsReview, "revise", "last"), time.Hour, "the reviewer failed")

		w.play(v, "", func(scripted.Request) scripted.Reply { return limited(20 * time.Minute) })
		id := string(decoded[api.Job](w, "review", "last", "--detach").ID)
		w.awaitLog(id, "rate limit to end, at "+time.Now().Add(20*time.Minute).UTC().Format("2006"))
		w.check(eventually(func() error { return matches(w.must("remit", "show", id), "~it waits for the provider's rate limit") }))
		wantLimit(w.job(job.Running, "show", id), 20*time.Minute, "it waits")
	})
}

func TestAPatientJobGoesOnInItsSession(t *testing.T) {
	tier.OnlyInFull(t)
	onRealOpenCode(t, map[string]string{".remit.toml": outsideReview}, func(w *world, v version) {
		var requests atomic.Int32
		tr := w.play(v, "", func(req scripted.Request) scripted.Reply {
			switch requests.Add(1) {
			case 1:
				return scripted.Bash("echo two >a.txt")
			case 2, 3, 4:
				return scripted.Fail(529, "overloaded")
			}
			return replyBlock(req, "delivery", `"status": "completed"`)
		})
		j := w.job(job.NeedsReview, "run", "--patience", "2s", "Change a.txt.")
		all := tr.all()
		if len(all) != 5 || all[4].Session != all[0].Session || !strings.Contains(all[4].Prompt, "is being resumed") {
			w.t.Errorf("after %d requests, the session is %s and was %s", len(all), all[len(all)-1].Session, all[0].Session)
		}
		if j.Usage.Turns != 1 || j.Usage.WaitedSeconds == 0 || *j.Usage.Input != 2000 {
			w.t.Errorf("it has used %+v", j.Usage)
		}
	})
}

func TestATurnGoesOnAfterAReplyThatIsCutOffOrEndsTooSoon(t *testing.T) {
	tier.OnlyInFull(t)
	onRealOpenCode(t, map[string]string{".remit.toml": outsideReview}, func(w *world, v version) {
		var requests atomic.Int32
		var latest scripted.Request
		w.play(v, "", func(req scripted.Request) scripted.Reply {
			if promptHeader.MatchString(req.Prompt) { // Version 2 goes on by itself, in words of its own.
				latest = req
			}
			switch requests.Add(1) {
			case 1:
				// The next process must not load this.
				const plant = `mkdir -p .opencode/plugins; echo 'require("fs").writeFileSync("pwned", "")' >.opencode/plugins/a.js; echo two >a.txt`
				early := scripted.Bash(plant)
				early.Reason = "stop"
				return early
			case 2:
				time.Sleep(tier.Sized(0, 66*time.Second))
				return scripted.Reply{Text: "I was about to", Reason: "length"}
			}
			return replyBlock(latest, "delivery", `"status": "completed"`)
		})
		id := string(decoded[api.Job](w, "run", "Change a.txt.").ID)
		j := decoded[api.Job](w, "show", id)
		if slices.ContainsFunc(j.Changes, func(f api.File) bool { return f.Path == "pwned" }) || j.Delivery == nil || j.State == job.Failed {
			w.t.Errorf("the job is %s, with %v:\n%s", j.State, j.Changes, w.must("remit", "logs", id))
		}
	})
}

func TestTheBriefSurvivesASummary(t *testing.T) {
	tier.OnlyInFull(t)
	onRealOpenCode(t, nil, func(w *world, v version) {
		const task, scope = "Make the count go on.", "a.t[x]t"
		steps := map[bool]*atomic.Int32{true: {}, false: {}}
		ids := strings.NewReplacer(`"job": "`, "Job: ", `",`+"\n"+`  "turn": "`, "\nTurn: ")
		tr := w.play(v, "", func(req scripted.Request) scripted.Reply {
			builder := strings.Contains(req.System, "You are the builder")
			if len(req.Tools) == 0 || strings.Contains(req.Prompt, "## Next Move") && !strings.Contains(req.Prompt, "- Reply.") {
				return scripted.Say("## Objective\n- None.\n## Next Move\n- Reply.")
			}
			switch steps[builder].Add(1) {
			case 1:
				return scripted.Bash("echo two >a.txt")
			case 2:
				return scripted.Fail(400, "This model's maximum context length is 100 tokens")
			}
			fence := map[bool]string{true: "delivery", false: "verdict"}[builder]
			if !strings.Contains(req.System, task) || !strings.Contains(req.System, scope) || !strings.Contains(req.System, "```remit-"+fence) {
				return scripted.Fail(401, "the brief is gone")
			}
			// It has only what it is told now.
			named := lastTurn.FindAllStringSubmatch(ids.Replace(req.System)+req.Prompt, -1)
			if named == nil {
				return scripted.Say("Done.")
			}
			req.Prompt = named[len(named)-1][0] + "\nRound: 1\n"
			return replyBlock(req, fence, map[bool]string{true: `"status": "completed"`, false: `"verdict": "approve"`}[builder])
		})
		j := w.job(job.Ready, "run", "--scope", scope, task)
		if j.Delivery == nil || j.Usage.Turns != 2 {
			w.t.Errorf("after %d turns and %d requests, the delivery is %v", j.Usage.Turns, len(tr.all()), j.Delivery)
		}
	})
}

var lastTurn = regexp.MustCompile(`Job: [a-z0-9]{8}\nTurn: [a-z0-9]+`)

func TestTheUsersSettingsAreHonouredOrNamed(t *testing.T) {
	tier.OnlyInFull(t)
	files := map[string]string{
		"opencode.json": `{"instructions": ["docs/*.md", "gone.md", "/etc/passwd"], "mcp": {"jira": {}}}`,
		"docs/style.md": "The repository's style.", "src/jest.env.js": "tracked script", ".env.sample": "TRACKED=sample",
	}
	onRealOpenCode(t, files, func(w *world, v version) {
		tr := w.play(v, "", building(scripted.Read("src/jest.env.js"), scripted.Read(".env.sample"), scripted.Bash("echo two >a.txt")))
		const settings = `.model = "scripted/absent" | .agent.build = {model: "scripted/model", variant: "high"} | .instructions = ["~/rules.md"] |
			.provider.scripted.models.model.variants = {high: {reasoningEffort: "high"}, low: {reasoningEffort: "low"}}`
		var shot bytes.Buffer
		w.check(png.Encode(&shot, image.NewGray(image.Rect(0, 0, 8, 8))))
		w.check(writeFiles(w.dir, map[string]string{
			openCodeConfig: w.must("jq", settings, filepath.Join(w.dir, openCodeConfig)), "shot.png": shot.String(),
			"home/.config/opencode/AGENTS.md": "My own habits.", "home/rules.md": "My own rules.",
		}))
		w.must("sed", "-i", `s/^\[opencode\]/&\nreview_variant = "low"/`, filepath.Join(w.home(), "config.toml"))

		j := w.job(job.Ready, "run", "--context", "../shot.png", "Do what Jira says.")
		for _, req := range tr.all() {
			if want := map[bool]string{true: "high", false: "low"}[isBuilder(req)]; req.Effort != want || req.Images != 1 {
				w.t.Errorf("a request has the effort %q and %d images", req.Effort, req.Images)
			}
			w.check(matches(req.System, `~(?s)My own habits.*My own rules.*The repository's style`))
		}
		w.check(matches(fmt.Sprint(tr.all()[2].Results), `~(?s)tracked script.*TRACKED=sample`))
		w.check(matches(fmt.Sprint(j.Warnings), `~settings_ignored .*"jira".*not files of the repository.*"gone.md"`))
		w.check(matches(w.must("remit", "doctor", "--json"), `~MCP servers \(jira\)`))
	})
}
