package main

import (
	"errors"
	"slices"
	"strings"

	"remit/internal/scripted"
)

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
			j, took := f.job([]string{"run", "Edit a.txt."}, needsReview)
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
