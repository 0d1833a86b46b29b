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
func (d *desk) ralphex(program string) span {
	d.write("ralphex/worker", ralphexWorker)
	d.write("ralphex/config", fmt.Sprintf("claude_command = %s\nexternal_review_tool = none\niteration_delay_ms = 1\nmove_plan_on_completion = false\n",
		filepath.Join(d.root, "ralphex/worker")))
	var times []span
	for i := range d.runs {
		plan := fmt.Sprintf("plan-%d.md", i)
		d.write("repo/"+plan, "# Plan\n\n### Task 1: Edit\n- [ ] Edit a.txt\n")
		d.sh("git rm -q --ignore-unmatch 'plan-*.md'; git add -A && git commit -qm plan && sync")
		_, took := d.timed(d.command(program, "--config-dir", filepath.Join(d.root, "ralphex"), "--worktree", "--no-color", plan))
		times = append(times, took)
	}
	return median(times)
}
