package main

import (
	"fmt"
	"testing"

	"remit/internal/tier"
)

// jointFaults is a joint reviewer who faults one task's first round, once the diffs hold a line.
const jointFaults = `
reviewer() {
	grep -q 'joint reviewer' "$PROMPT" && grep -q '^+%[1]s 1' "$PROMPT" && grep -q '^+%[2]s' "$PROMPT" || return 0
	verdict '{"verdict": "request_changes", "findings": [{"severity": "high", "repo": "%[1]s", "title": "No"}]}'
}`

// The joint review runs as a turn of one side, the leader: the first of those that wait for it.
func TestFleetAndLocalSidesKeepTheirOwnMachines(t *testing.T) {
	tier.OnlyInFull(t)
	t.Parallel()
	f := newFleet(t)
	f.worker("far", 4, unconfined)
	for _, tt := range []struct {
		leader, faulted string
		// revised says that the fault comes only after both were ready, and the leader was revised.
		revised bool
	}{
		{"fleet", "local", false},
		{"local", "fleet", false},
		{"fleet", "local", true},
		{"local", "fleet", true},
	} {
		t.Run(fmt.Sprintf("%s leads, revised %t", tt.leader, tt.revised), func(t *testing.T) {
			t.Parallel()
			b := f.enrol(newWorld(t, nil)).using("remit")
			level := b.ok("run", "--on", "local", namedTask("probe", writes("probe", ""))).get(".sandbox")
			rounds := map[bool]string{false: "1", true: "2"}[tt.revised]
			task := func(side string) string {
				script := writes(side, "") + fmt.Sprintf(jointFaults, tt.faulted, tt.leader+" "+rounds)
				return taskTable(side, script, fmt.Sprintf("on = %q", side))
			}
			file := "review = 'joint'\ncontract = 'They agree.'\n" + task(tt.leader) + task(tt.faulted)
			b.check(writeFiles(b.dir, map[string]string{"batch.toml": file}))
			id := b.ok("batch", "../batch.toml").get(".batch")
			if tt.revised {
				leader := b.ok("wait", id, "--timeout", "2m").has(".jobs.*.round", "1,1").get(".jobs.0.id")
				b.ok("revise", leader, "Once more.", "--detach")
			}

			levels := map[string]string{"local": level, "fleet": "none"}
			b.ok("wait", id, "--timeout", "2m").has(
				".jobs.*.state", "ready,ready",
				".jobs.*.round", rounds+",2",
				".jobs.*.on", tt.leader+","+tt.faulted,
				".jobs.*.sandbox", levels[tt.leader]+","+levels[tt.faulted],
				".jobs.1.review.findings.*.status", "resolved",
			)
		})
	}
}
