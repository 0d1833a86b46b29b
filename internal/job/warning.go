package job

import (
	"path"
	"slices"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/lists"
)

// The warnings, besides those of package evidence.
const (
	// WarnNoChecks means that nothing tests the change.
	// Way out: Pass `--check`, or let `remit init` propose checks.
	WarnNoChecks evidence.WarningCode = "no_checks"
	// WarnNoSandbox means that the worker runs without a sandbox, so it can read and write everything that you can.
	// Way out: Run `remit doctor` to learn why. With `sandbox = "required"`, Remit refuses such jobs.
	WarnNoSandbox evidence.WarningCode = "no_sandbox"
	// WarnCostUnenforced means that the limit on cost cannot be enforced. The model has no known price, as under a
	// ChatGPT login, or the provider reported no usage.
	// Way out: Give the model a price in OpenCode's config, or rely on the limits on time, turns and steps.
	WarnCostUnenforced evidence.WarningCode = "cost_unenforced"
	// WarnProfileUnused means that `.remit.toml` names a profile that does not exist, or that does not list this
	// repository.
	// Way out: Add the repository to that profile's `repos`.
	WarnProfileUnused evidence.WarningCode = "profile_unused"
	// WarnRedacted means that the request held what looks like a credential, and Remit has replaced it.
	// Way out: Pass secrets through a profile's `env`, and never in a task.
	WarnRedacted evidence.WarningCode = "input_redacted"
	// WarnNoDelivery means that the worker's reply lacked a valid closing block, in which it reports on its work.
	// Way out: You need not do anything, since the checks and the review go on. If it happens often, try another
	// model.
	WarnNoDelivery evidence.WarningCode = "no_delivery"
	// WarnResponseRefused means that the builder's answer to a finding does not count. For example, it disputed the
	// finding without a reason.
	// Way out: You need not do anything. The finding stays open, for the reviewer to judge.
	WarnResponseRefused evidence.WarningCode = "response_refused"
	// WarnUnanswered means that the builder did not answer a finding.
	// Way out: Read the finding in `remit show JOB`. To insist on it, run `remit revise JOB TEXT`.
	WarnUnanswered evidence.WarningCode = "findings_unanswered"
	// WarnClaimMismatch means that the builder says that a check passed when it failed, or its list of changed files
	// is wrong.
	// Way out: Trust `checks` and `changes`, which Remit recorded itself.
	WarnClaimMismatch evidence.WarningCode = "claim_mismatch"
	// WarnEvaluator means that the builder says that tests cannot judge this work, as with a visual change.
	// Way out: Try the change yourself.
	WarnEvaluator evidence.WarningCode = "evaluator_recommended"
	// WarnResidual means that the reviewer approved the change, but left findings of severity `low` open.
	// Way out: Accept the job as it is, or run `remit revise JOB TEXT`.
	WarnResidual evidence.WarningCode = "residual_findings"
	// WarnNotCaptured means that the builder left something that git cannot store, so the change leaves it out.
	// Way out: If it matters, have the builder make it again as plain files.
	WarnNotCaptured evidence.WarningCode = "not_captured"
	// WarnEditedByHand means that someone edited the workspace after the builder's last turn.
	// Way out: As the owner, run `remit review JOB`, which checks and reviews the edit.
	WarnEditedByHand evidence.WarningCode = "edited_by_hand"
	// WarnTooLarge means that the builder's latest work is over the size limit for a change, so it exists only in
	// the workspace.
	// Way out: Delete the bulky files from the job's `workspace`, and run `remit revise JOB`.
	WarnTooLarge evidence.WarningCode = "too_large"
	// WarnUnsaved means that no snapshot could be taken of the builder's latest work, so it exists only in the
	// workspace.
	// Way out: Fix what the message names, such as a full disk, and run `remit revise JOB`.
	WarnUnsaved evidence.WarningCode = "work_unsaved"
	// WarnKeyReused means that an earlier job with a different request has the same `--key`, so nothing was started.
	// Way out: Use a new key for new work.
	WarnKeyReused evidence.WarningCode = "key_reused"
	// WarnLedgerIncomplete means that a file of the job's ledger could not be written. The job's state and evidence
	// are safe.
	// Way out: Fix what the message names. `remit show` and `remit report` are still complete.
	WarnLedgerIncomplete evidence.WarningCode = "ledger_incomplete"
	// WarnChecksAtRoot means that you started the job in a subdirectory, but the checks that you gave run at the
	// repository's root.
	// Way out: Write `--check "cd DIR && …"`, or set `checks.dir` in `.remit.toml`.
	WarnChecksAtRoot evidence.WarningCode = "checks_at_root"
	// WarnPolicyFrozen means that the checks, setup, services or profile in `.remit.toml` have changed since the
	// job's mission opened, or the file no longer parses.
	// Way out: Let the job finish as it began, or [reload the file](missions.md) with
	// `remit mission amend MISSION --reload`.
	WarnPolicyFrozen evidence.WarningCode = "policy_frozen"
	// WarnNoHistory means that a check calls git, but the workspace has
	// [none of your branches or tags](repositories.md), as happens on the fleet. A comparison with a branch may then
	// pass only because the branch is missing.
	// Way out: Run the job with `--on local`.
	WarnNoHistory evidence.WarningCode = "no_history"
	// WarnMovedIgnored means that the change [moves a tracked file](repositories.md) to a name that git ignores or
	// that looks secret.
	// Way out: After `apply`, run `git add -f` on the new name. Otherwise your commit would only delete the file.
	WarnMovedIgnored evidence.WarningCode = "moved_to_ignored"
	// WarnDiskFull means that the disk that holds Remit's data is full.
	// Way out: The message says what takes the space, and which command frees it. See [Crashes](crashes.md).
	WarnDiskFull evidence.WarningCode = "disk_full"
	// WarnApplyUnfinished means that an `apply` began and did not finish, so the work tree may hold part of a
	// change. A job that starts in the meantime keeps this warning.
	// Way out: Repeat that `apply`, as the message says. If a job began on the half-applied change, start it again.
	WarnApplyUnfinished evidence.WarningCode = "apply_unfinished"
	// WarnUntestedMerge means that `apply` merged the change with your edits, and no check has run on the result.
	// Way out: Run the checks yourself. Next time, [rebase or land](landing.md) first.
	WarnUntestedMerge evidence.WarningCode = "untested_merge"
	// WarnNetworkOpen means that `.remit.toml` asks for a private network, but the sandbox cannot make one.
	// Way out: Install bubblewrap. `remit doctor` says what keeps it from working.
	WarnNetworkOpen evidence.WarningCode = "network_open"
	// WarnHostRefused means that the job's [private network](sandbox.md) refused a connection to a host.
	// Way out: If the job needs that host, add the line that the message gives.
	WarnHostRefused evidence.WarningCode = "host_refused"
	// WarnSettingsIgnored means that the job runs without one of [your OpenCode settings](providers.md) that may
	// matter to it.
	// Way out: Put what the worker needs in the task, or pass it with `--context`.
	WarnSettingsIgnored evidence.WarningCode = "settings_ignored"
	// WarnCredentialSeen means that the worker was given your login, and the login showed up in a tool's input or
	// output. Remit ended the turn.
	// Way out: Rotate the key, or log in again. Prefer a login that [the gateway](providers.md) can hold.
	WarnCredentialSeen evidence.WarningCode = "credential_seen"
)

// notice records a warning that cannot be derived from the job's own fields. It replaces any earlier warning with the
// same code. An empty message only removes the earlier one.
func (j *Job) notice(code evidence.WarningCode, message string) {
	j.Notices = slices.DeleteFunc(j.Notices, func(w evidence.Warning) bool { return w.Code == code })
	if message != "" {
		j.Notices = append(j.Notices, evidence.Warning{Code: code, Message: message})
	}
}

type warnings []evidence.Warning

func (ws *warnings) add(code evidence.WarningCode, format string, args ...any) {
	*ws = append(*ws, evidence.Warn(code, format, args...))
}

// Warnings lists what is worth knowing about j as it stands.
func (j *Job) Warnings() []evidence.Warning {
	ws := warnings(slices.Clone(j.Notices))
	if j.Worker.Sandbox == contract.Unconfined {
		ws.add(WarnNoSandbox, "there is no sandbox: the worker can read and write whatever you can; remit doctor says why")
	}
	j.warnOfNetwork(&ws)
	if j.Lane != contract.Coding || j.State == Declined {
		return ws
	}
	if len(j.Contract.Checks) == 0 {
		ws.add(WarnNoChecks, "there are no checks, so nothing will test the change; "+
			"start it with remit run --check, or add [[checks]] to .remit.toml")
	}
	j.warnOfDirectory(&ws)
	if j.Base.Commit != "" && (j.OnFleet() || j.Base.History.Commit == "") {
		for _, c := range lists.Filter(j.Contract.Checks, callsGit) {
			ws.add(WarnNoHistory, "check %s calls git, which here has none of your commits, branches or tags", c.Name)
		}
	}
	if paths := j.Work().Skipped; len(paths) > 0 {
		ws.add(WarnNotCaptured, "git cannot hold %s, which the change leaves out", change.Brief(paths))
	}
	if moved := j.Work().Moved; len(moved) > 0 {
		paths := lists.Map(moved, func(f change.File) change.Path { return f.Path })
		ws.add(WarnMovedIgnored, "tracked files were moved to %s, which git may ignore; after apply, use git add -f",
			change.Brief(paths))
	}
	if j.EditedByHand() {
		ws.add(WarnEditedByHand, "the workspace was edited after the builder's last turn")
	}
	ws = append(ws, j.Evidence().Warnings()...)
	j.warnOfWithheld(&ws)
	j.warnOfClaims(&ws)
	j.warnOfFindings(&ws)
	return ws
}

// warnOfDirectory tells a requester who gave checks from a subdirectory where they run.
func (j *Job) warnOfDirectory(ws *warnings) {
	if j.Directory == "" {
		return
	}
	for _, check := range j.Contract.Checks {
		changesDirectory := slices.ContainsFunc(check.Run.Calls(), func(call []string) bool { return call[0] == "cd" })
		if !changesDirectory && !slices.ContainsFunc(j.Contract.Policy.Checks, check.Equal) {
			const atRoot = "checks run at the repository's root, and not in %s, where the job was started; " +
				"to run one there, give it checks.dir in .remit.toml, or write it as %s"
			ws.add(WarnChecksAtRoot, atRoot, j.Directory.Display(), contract.Command("…").In(j.Directory))
			return
		}
	}
}

func callsGit(c contract.Check) bool {
	return slices.ContainsFunc(c.Run.Calls(), func(words []string) bool { return words[0] == "git" })
}

func (j *Job) warnOfFindings(ws *warnings) {
	var unanswered, residual []string
	record := j.Review()
	building := j.State.Active() && j.Dispatch.Step == StepBuild
	for _, f := range record.Open() {
		if f.Round < j.Round.Number && !building && (f.Response == nil || f.Response.Round < j.Round.Number) {
			unanswered = append(unanswered, f.Label())
		}
	}
	if len(unanswered) > 0 {
		ws.add(WarnUnanswered, "in round %d the builder did not answer %s", j.Round.Number, lists.Brief(unanswered))
	}
	for _, f := range record.Residual() {
		residual = append(residual, f.Label())
	}
	if len(residual) > 0 && record.Tree == j.Tree() {
		ws.add(WarnResidual, "the approval left open: %s", lists.Brief(residual))
	}
}

// warnOfClaims sets the builder's claims beside the host's facts.
func (j *Job) warnOfClaims(ws *warnings) {
	d := j.Delivery
	if d == nil {
		return
	}
	if d.Evaluator.Mode == EvaluatorRecommended {
		ws.add(WarnEvaluator, "the builder says that tests alone cannot judge this change: %q", d.Evaluator.Reason)
	}
	for _, c := range j.Evidence().CheckResults() {
		claimsPass := func(claim Claim) bool { return claim.Status == evidence.Passed && claim.covers(c) }
		if c.Failed() && slices.ContainsFunc(d.Verification, claimsPass) {
			ws.add(WarnClaimMismatch, "the builder says that %q passed, but check %s %s", c.Command, c.Name, c.Status.Phrase())
		}
	}
	// A rebase may have followed files to other names.
	if d.ChangedFiles == nil || len(j.Evidence().Rebases()) > 0 || j.State.Active() && j.Dispatch.Step == StepBuild {
		return
	}
	changed := change.Paths(j.Work().Changes)
	extra := lists.Filter(d.ChangedFiles, func(p change.Path) bool { return !slices.Contains(changed, p) })
	if len(extra) > 0 {
		ws.add(WarnClaimMismatch, "the builder lists %s, which the change does not touch", change.Brief(extra))
	}
	var unlisted []change.Path
	for _, f := range j.Work().Changes {
		if !slices.Contains(j.Claimed, f.Path) && !slices.Contains(j.Claimed, f.From) {
			unlisted = append(unlisted, f.Path)
		}
	}
	if len(unlisted) > 0 {
		ws.add(WarnClaimMismatch, "the change touches %s, which the builder does not list", change.Brief(unlisted))
	}
}

// covers reports whether the claim is about the check c: by its name, or by
// running all its programs with the same arguments.
func (claim Claim) covers(c evidence.CheckResult) bool {
	claimed, checked := contract.Command(claim.Command).Calls(), c.Command.Calls()
	same := func(a, b string) bool { return path.Clean(a) == path.Clean(b) }
	return claim.Command == c.Name || len(checked) > 0 && lists.All(checked, func(call []string) bool {
		return slices.ContainsFunc(claimed, func(other []string) bool { return slices.EqualFunc(call, other, same) })
	})
}

// Unsaved lists the warnings which say that some of j's work is in no snapshot.
func (j *Job) Unsaved() []evidence.Warning {
	return lists.Filter(j.Notices, func(w evidence.Warning) bool { return w.Code == WarnTooLarge || w.Code == WarnUnsaved })
}

// PartlyApplied returns the warning of a job whose apply is unfinished.
func (j *Job) PartlyApplied() evidence.Warning {
	const partly = "an apply has begun and not finished, so the work tree may hold only a part of the change; " +
		"%s finishes it"
	return evidence.Warn(WarnApplyUnfinished, partly, j.applyAdvice().Command)
}

// StartedOnPartOf returns the warning of a job that starts while the apply of other is unfinished.
func StartedOnPartOf(other *Job) evidence.Warning {
	const partly = "the apply of job %s was unfinished when this job started, " +
		"so the work tree may have held only a part of that change; %s finishes it"
	return evidence.Warn(WarnApplyUnfinished, partly, other.ID, other.applyAdvice().Command)
}

// AwaitsSalvage reports whether j's workspace holds work of the builder's that no snapshot has. Changes found there
// are then not edits by hand.
func (j *Job) AwaitsSalvage() bool {
	unsaved := func(w evidence.Warning) bool { return w.Code == WarnUnsaved }
	return j.State.Interrupted() && slices.ContainsFunc(j.Notices, unsaved)
}
