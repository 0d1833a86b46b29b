package main

import (
	"fmt"
	"path/filepath"
)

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
