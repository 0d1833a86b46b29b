package land

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/queue"
)

// The warnings of a landing.
const (
	// WarnHooksSkipped means that `remit land` did not run your commit hooks.
	// Way out: If they matter, run them on the branch before you push it.
	WarnHooksSkipped evidence.WarningCode = "hooks_skipped"
	// WarnBranchBehind means that `remit land` added to an earlier branch that lacks the latest commits of `HEAD`,
	// so the checks ran without them.
	// Way out: Land with another `--branch`, which starts from `HEAD`.
	WarnBranchBehind evidence.WarningCode = "branch_behind"
	// WarnCheckWaived means that a check does not pass on the landed branch, and a waiver allows that.
	// Way out: Fix the check, or make sure that the waiver's reason still holds.
	WarnCheckWaived evidence.WarningCode = "check_waived"
	// WarnUndone means that a job landed earlier, and the revision that you land on has since undone some or all of
	// its change.
	// Way out: If you want the change back, run `remit rebase JOB`, and land it again.
	WarnUndone evidence.WarningCode = "change_undone"
	// WarnSidesParted means that the landed branch lacks a change that a joint review judged together with those on
	// it.
	// Way out: Land that job too, or make sure that the others work without it.
	WarnSidesParted evidence.WarningCode = "sides_parted"
)

// Warn adds a warning to the landing's result, unless the result has it already.
func (l *Landing) Warn(code evidence.WarningCode, format string, args ...any) {
	if w := evidence.Warn(code, format, args...); !slices.Contains(l.warnings, w) {
		l.warnings = append(l.warnings, w)
	}
}

// warnOfBranch notes what is worth knowing about a branch whose tip has given these results.
func (l *Landing) warnOfBranch(ctx context.Context, results []evidence.CheckResult) {
	if len(results) == 0 {
		l.Warn(job.WarnNoChecks, "the jobs have no checks, so nothing has tested the branch")
	}
	for _, r := range results {
		if r.Flaky {
			l.Warn(evidence.WarnFlaky, "check %s has both failed and passed on this tree", r.Name)
		} else if r.Status != evidence.Passed {
			l.Warn(WarnCheckWaived, "check %s %s on the branch, as a waiver allows", r.Name, r.Status.Phrase())
		}
	}
	for _, other := range evidence.Copies(results) {
		l.Warn(evidence.WarnInstalledCopy, "%s; %s", other.What, other.Fix)
	}
	// The branch is written, and no failure here can take that back.
	if hooks, _ := l.Source.Git().CommitHooks(ctx); len(hooks) > 0 {
		l.Warn(WarnHooksSkipped, "your commit hooks were skipped: %s", strings.Join(hooks, ", "))
	}
}

// warnOfJobs passes on the warnings of the jobs that have landed, and warns of any side of their joint reviews
// that has not landed with them.
func (l *Landing) warnOfJobs(ctx context.Context, landed []api.Landed) {
	var sides job.Sides
	for _, c := range landed {
		j := l.jobs[c.Job]
		for _, w := range j.Evidence().Warnings() {
			l.Warn(w.Code, "%s: %s", j.Name(), w.Message)
		}
		if j.Joint && !slices.ContainsFunc(sides, func(side *job.Job) bool { return side.Batch == j.Batch }) {
			batch, _ := l.host.Store.Batch(ctx, j.Batch)
			sides = append(sides, batch.Sides()...)
		}
	}
	behind := lists.Filter(sides, func(j *job.Job) bool { return j.Repo == l.Source.Root && !j.HandedOver() })
	if len(behind) > 0 {
		const parted = "the branch lacks %s, which the joint review judged together with what has landed"
		l.Warn(WarnSidesParted, parted, lists.Brief(lists.Map(behind, (*job.Job).Name)))
	}
}

// explain returns why a job was left, with any cause that the owner should rule out before it is mended.
func (l *Landing) explain(ctx context.Context, left queue.Left) api.Left {
	j := l.jobs[left.ID]
	if left.Reason != queue.Conflict && left.Reason != queue.ChecksFailed {
		return api.LeftOf(j, left)
	}
	if landing, landed := j.Landed(); landed && left.Reason == queue.Conflict {
		const before = "; it has landed on branch %s before, and needs no mending if that was merged"
		left.Detail += fmt.Sprintf(before, landing.Branch)
	}
	differences, _ := l.host.Project(j.Repo).Changes(ctx, j.Base.Tree, l.base.Tree)
	differing := change.Paths(differences)
	lacking := lists.Filter(l.host.Uncommitted(ctx, j), func(p change.Path) bool { return slices.Contains(differing, p) })
	if len(lacking) > 0 {
		const uncommitted = "; its base held uncommitted work in %s: if it needs that, commit it and land again"
		left.Detail += fmt.Sprintf(uncommitted, change.Brief(lacking))
	}
	return api.LeftOf(j, left)
}
