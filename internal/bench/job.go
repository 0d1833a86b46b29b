package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"remit/internal/api"
	"remit/internal/scripted"
)

// worktreeByHand is the naive way to make one edit in private.
const worktreeByHand = `git worktree add -q --detach ../by-hand && cd ../by-hand && echo two >a.txt &&
	git add -A && git diff --cached >/dev/null && cd ../repo && git worktree remove --force ../by-hand`

// wholeJob times jobs with an instant worker, in turn with the baseline, in a
// repository of so many copies of the Go distribution.
func (b *bench) wholeJob(copies int, target float64) error {
	f := b.newFixture(copies)
	listed, _ := f.timed(f.command("git", "ls-files", "-z"))
	files := fmt.Sprintf("%d files", bytes.Count(listed, []byte{0}))
	runs := b.runs
	if copies > 1 {
		runs = min(runs, 3)
	}

	var first, baseline, whole, detach, started, status []span
	var firstSupervisor, supervisor []memory
	for range max(1, min(runs, 3)/copies) {
		f.sh(`cd "$REMIT_HOME" && rm -rf projects jobs private remit.db* && sync`)
		began := time.Now()
		j, _ := f.job("run", "--detach", instantTask)
		firstSupervisor = append(firstSupervisor, f.follow(j))
		first = append(first, span(time.Since(began)))
	}
	for range runs {
		// The source moves on between jobs, as it does in use.
		f.sh("for f in go0/README.md go0/src/fmt/print.go go0/src/os/file.go; do echo >>$f; done; git commit -qam next")
		// Each is timed once the disk has caught up with the one before.
		f.sh("sync")
		baseline = append(baseline, f.sh(worktreeByHand))
		f.sh("sync")
		status = append(status, f.sh("exec git status --short"))
		_, took := f.job("run", instantTask)
		whole = append(whole, took)
		j, took := f.job("run", "--detach", instantTask)
		detach = append(detach, took)
		supervisor = append(supervisor, f.follow(j))
		j, took = f.jobStart()
		started = append(started, took)
		f.follow(j)
	}
	if f.err == nil {
		printRatio("Whole job, "+files, median(whole), median(baseline), "a worktree by hand", target)
		printRatio("First job, "+files, median(first), median(baseline), "a worktree by hand", 2)
		limit, against := median(status)+100*ms, median(status).String()+", `git status`"
		printLimit("`run --detach`, "+files, median(detach), limit, against)
		printLimit("`job_start`, "+files, median(started), limit, against)
		printLimit("Supervisor memory, "+files, median(supervisor), 30e6, "")
		printLimit("Supervisor memory, first job", median(firstSupervisor), 30e6, "")
	}
	if ralphex, err := exec.LookPath("ralphex"); err == nil && copies == 1 {
		if took := f.ralphex(ralphex); f.err == nil {
			printRatio("Whole job, "+files, median(whole), took, "ralphex", 0)
		}
	}
	return f.close()
}

// follow waits until a job is ready, and returns its supervisor's peak memory as last seen.
func (f *fixture) follow(j api.Job) (peak memory) {
	for ; j.SupervisorPID != nil; time.Sleep(5 * time.Millisecond) {
		now := peakMemory(*j.SupervisorPID)
		if now == 0 {
			break
		}
		peak = now
	}
	f.job("wait", string(j.ID))
	return peak
}

// jobStart opens a mission over MCP, and times the start of one job in it.
func (f *fixture) jobStart() (j api.Job, took span) {
	if f.err != nil {
		return j, 0
	}
	ctx := context.Background()
	client := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil)
	session, err := client.Connect(ctx, &mcp.CommandTransport{Command: f.remit("mcp")}, nil)
	if err != nil {
		f.err = err
		return j, 0
	}
	open := map[string]any{"repo": f.repo, "objective": "Edit.", "criteria": []string{"It is edited."}}
	m, openErr := callTool[api.Mission](ctx, session, "mission_open", open)
	start := map[string]any{"lease": m.Lease, "criterion": "c1", "lane": "coding", "task": instantTask}
	began := time.Now()
	j, startErr := callTool[api.Job](ctx, session, "job_start", start)
	took = span(time.Since(began))
	f.err = errors.Join(openErr, startErr, session.Close())
	return j, took
}

func callTool[R any](ctx context.Context, session *mcp.ClientSession, name string, args any) (reply R, err error) {
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: args})
	if err != nil {
		return reply, fmt.Errorf("%s: %w", name, err)
	}
	text, ok := result.Content[0].(*mcp.TextContent)
	if !ok || result.IsError {
		return reply, fmt.Errorf("%s: %v", name, result.Content[0])
	}
	err = json.Unmarshal([]byte(text.Text), &reply)
	return reply, err
}

// ralphexWorker stands in for Claude Code, and returns at once. For a task it
// ticks off the plan and commits one edit; in a review it finds nothing.
const ralphexWorker = `#!/bin/sh
cat >/dev/null
signal=REVIEW_DONE
if grep -qs '\[ \]' plan-*.md; then
	sed -i 's/\[ \]/[x]/' plan-*.md && echo "$$" >a.txt && git commit -qm edit a.txt plan-*.md
	signal=ALL_TASKS_DONE
fi
printf '{"type": "content_block_delta", "delta": {"type": "text_delta", "text": "<<<RALPHEX:%s>>>"}}\n' $signal
`

// ralphex returns the median time of that tool's build and review loop, in a
// worktree of its own and with its pauses as short as they go.
func (f *fixture) ralphex(program string) span {
	f.write("ralphex/worker", ralphexWorker)
	dir := filepath.Join(f.root, "ralphex")
	f.write("ralphex/config", "claude_command = "+dir+"/worker\n"+
		"external_review_tool = none\niteration_delay_ms = 1\nmove_plan_on_completion = false\n")
	var times []span
	for i := range f.runs {
		plan := fmt.Sprintf("plan-%d.md", i)
		f.write("repo/"+plan, "# Plan\n\n### Task 1: Edit\n- [ ] Edit a.txt\n")
		f.sh("git rm -q --ignore-unmatch 'plan-*.md'; git add -A && git commit -qm plan && sync")
		_, took := f.timed(f.command(program, "--config-dir", dir, "--worktree", "--no-color", plan))
		times = append(times, took)
	}
	return median(times)
}

// bareSwitches keep a bare OpenCode off the network, as Remit's is.
var bareSwitches = []string{"OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1"}

// realTurn compares a job of one real OpenCode turn, with one tool call, to a
// bare opencode run. Remit's side includes its own processes and its sandbox.
func (b *bench) realTurn() error {
	model, err := scripted.Serve(func(req scripted.Request) scripted.Reply {
		if len(req.Results) == 0 && slices.Contains(req.Tools, "bash") {
			return scripted.Bash("echo more >>a.txt")
		}
		return scripted.Say("Done.")
	})
	if err != nil {
		return err
	}
	f := b.newFixture(0)
	f.configure(b.tools.Executable)
	f.write("home/.config/opencode/opencode.json", model.Config())
	// Or else it installs its plugin library in the background.
	f.write("home/.config/opencode/node_modules/.keep", "")
	f.write("home/.config/opencode/package-lock.json",
		`{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}`)
	f.write("repo/.remit.toml", "review.by = \"outside\"\n")

	var remitTime, bareTime []span
	var remitPeak, barePeak []memory
	for range b.runs + 1 {
		bare := f.command(b.tools.Executable, "run", "--format", "json", "--dir", f.repo, "--model", scripted.Model)
		bare.Env = slices.Concat(f.env, bareSwitches, []string{"PWD=" + f.repo})
		bare.Stdin = strings.NewReader("Edit a.txt.")
		barePeak = append(barePeak, peakOfAll(f.root, func() {
			_, took := f.timed(bare)
			bareTime = append(bareTime, took)
		}))
		f.sh("grep -q more a.txt && git checkout -q a.txt")
		remitPeak = append(remitPeak, peakOfAll(f.root, func() {
			const needsReview = 4
			j, took := decode[api.Job](f, []string{"run", "Edit a.txt."}, needsReview)
			remitTime = append(remitTime, took)
			if f.err == nil && len(j.Changes) != 1 {
				f.err = errors.New("the turn changed nothing")
			}
		}))
	}
	if f.err == nil {
		// The first of each fills its caches.
		printRatio("A real turn: time", median(remitTime[1:]), median(bareTime[1:]), "bare `opencode run`", 0.7)
		printRatio("A real turn: peak memory", median(remitPeak[1:]), median(barePeak[1:]), "bare `opencode run`", 0.7)
	}
	return errors.Join(f.close(), model.Close())
}
