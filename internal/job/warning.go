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
	WarnNoChecks         evidence.WarningCode = "no_checks"
	WarnNoSandbox        evidence.WarningCode = "no_sandbox"
	WarnCostUnenforced   evidence.WarningCode = "cost_unenforced"
	WarnProfileUnused    evidence.WarningCode = "profile_unused"
	WarnRedacted         evidence.WarningCode = "input_redacted"
	WarnNoDelivery       evidence.WarningCode = "no_delivery"
	WarnResponseRefused  evidence.WarningCode = "response_refused"
	WarnUnanswered       evidence.WarningCode = "findings_unanswered"
	WarnClaimMismatch    evidence.WarningCode = "claim_mismatch"
	WarnEvaluator        evidence.WarningCode = "evaluator_recommended"
	WarnResidual         evidence.WarningCode = "residual_findings"
	WarnNotCaptured      evidence.WarningCode = "not_captured"
	WarnEditedByHand     evidence.WarningCode = "edited_by_hand"
	WarnTooLarge         evidence.WarningCode = "too_large"
	WarnUnsaved          evidence.WarningCode = "work_unsaved"
	WarnKeyReused        evidence.WarningCode = "key_reused"
	WarnLedgerIncomplete evidence.WarningCode = "ledger_incomplete"
	WarnChecksAtRoot     evidence.WarningCode = "checks_at_root"
	WarnPolicyFrozen     evidence.WarningCode = "policy_frozen"
	WarnNoHistory        evidence.WarningCode = "no_history"
	WarnMovedIgnored     evidence.WarningCode = "moved_to_ignored"
	WarnDiskFull         evidence.WarningCode = "disk_full"
	WarnApplyUnfinished  evidence.WarningCode = "apply_unfinished"
	WarnUntestedMerge    evidence.WarningCode = "untested_merge"
	WarnNetworkOpen      evidence.WarningCode = "network_open"
	WarnHostRefused      evidence.WarningCode = "host_refused"
	WarnSettingsIgnored  evidence.WarningCode = "settings_ignored"
	WarnCredentialSeen   evidence.WarningCode = "credential_seen"
)

// notice records a warning that cannot be told from the job itself. It
// replaces an earlier one with the same code; an empty message drops that.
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
		ws.add(WarnNoChecks, "there are no checks, so nothing will test the change; start it with remit run --check, or add [[checks]] to .remit.toml")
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
		if c.Failed() && slices.ContainsFunc(d.Verification, func(claim Claim) bool { return claim.Status == evidence.Passed && claim.covers(c) }) {
			ws.add(WarnClaimMismatch, "the builder says that %q passed, but check %s %s", c.Command, c.Name, c.Status.Phrase())
		}
	}
	// A rebase may have followed files to other names.
	if d.ChangedFiles == nil || len(j.Evidence().Rebases()) > 0 || j.State.Active() && j.Dispatch.Step == StepBuild {
		return
	}
	changed := change.Paths(j.Work().Changes)
	if extra := slices.DeleteFunc(slices.Clone(d.ChangedFiles), func(p change.Path) bool { return slices.Contains(changed, p) }); len(extra) > 0 {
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
	return claim.Command == c.Name || len(checked) > 0 && !slices.ContainsFunc(checked, func(call []string) bool {
		return !slices.ContainsFunc(claimed, func(other []string) bool { return slices.EqualFunc(call, other, same) })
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

// AwaitsSalvage reports whether what is new in j's workspace is its builder's work,
// of which no snapshot could be taken, and so no edit by hand.
func (j *Job) AwaitsSalvage() bool {
	unsaved := func(w evidence.Warning) bool { return w.Code == WarnUnsaved }
	return j.State.Interrupted() && slices.ContainsFunc(j.Notices, unsaved)
}
