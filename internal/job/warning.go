package job

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"remit/internal/change"
	"remit/internal/contract"
)

// A WarningCode classifies a warning. Codes are part of the public interface.
type WarningCode string

// The warnings.
const (
	WarnNoChecks          WarningCode = "no_checks"
	WarnNoSandbox         WarningCode = "no_sandbox"
	WarnCostUnenforced    WarningCode = "cost_unenforced"
	WarnProfileUnused     WarningCode = "profile_unused"
	WarnRedacted          WarningCode = "input_redacted"
	WarnNoDelivery        WarningCode = "no_delivery"
	WarnResponseRefused   WarningCode = "response_refused"
	WarnUnanswered        WarningCode = "findings_unanswered"
	WarnClaimMismatch     WarningCode = "claim_mismatch"
	WarnFailsOnBase       WarningCode = "fails_on_base"
	WarnTestsWeakened     WarningCode = "tests_weakened"
	WarnTestsProveNothing WarningCode = "tests_prove_nothing"
	WarnEvaluator         WarningCode = "evaluator_recommended"
	WarnResidual          WarningCode = "residual_findings"
	WarnNotCaptured       WarningCode = "not_captured"
	WarnEditedByHand      WarningCode = "edited_by_hand"
	WarnTooLarge          WarningCode = "too_large"
	WarnUnsaved           WarningCode = "work_unsaved"
	WarnKeyReused         WarningCode = "key_reused"
)

// A Warning is something to know about a job that does not block it.
type Warning struct {
	Code    WarningCode `json:"code"`
	Message string      `json:"message"`
}

// Unsaved reports whether w says that work is in no snapshot.
func (w Warning) Unsaved() bool { return w.Code == WarnTooLarge || w.Code == WarnUnsaved }

// Notice records a warning that cannot be told from the job itself. It
// replaces an earlier one with the same code; an empty message drops that.
func (j *Job) Notice(code WarningCode, message string) {
	j.Notices = slices.DeleteFunc(j.Notices, func(w Warning) bool { return w.Code == code })
	if message != "" {
		j.Notices = append(j.Notices, Warning{code, message})
	}
}

type warnings []Warning

func (ws *warnings) add(code WarningCode, format string, args ...any) {
	*ws = append(*ws, Warning{code, fmt.Sprintf(format, args...)})
}

// Warnings lists what is worth knowing about j as it stands.
func (j *Job) Warnings() []Warning {
	ws := warnings(slices.Clone(j.Notices))
	if j.Worker.Sandbox == contract.Unconfined {
		ws.add(WarnNoSandbox, "there is no sandbox: the worker can read and write whatever you can; remit doctor says why")
	}
	if j.Lane != contract.Coding || j.State == Declined {
		return ws
	}
	if len(j.Contract.Checks) == 0 {
		ws.add(WarnNoChecks, "there are no checks, so nothing will test the change; pass --check, or add [[checks]] to .remit.toml")
	}
	if paths := j.Work.Skipped; len(paths) > 0 {
		ws.add(WarnNotCaptured, "git cannot hold %s, which the change leaves out", listPaths(paths))
	}
	if j.EditedByHand() {
		ws.add(WarnEditedByHand, "the workspace was edited after the builder's last turn")
	}
	j.warnOfTrials(&ws)
	j.warnOfClaims(&ws)
	j.warnOfFindings(&ws)
	return ws
}

func (j *Job) warnOfTrials(ws *warnings) {
	for _, c := range j.Checks() {
		if c.FailsOnBase {
			ws.add(WarnFailsOnBase, "check %s does not pass on the base either", c.Name)
		}
	}
	for _, c := range j.Results(OldTests) {
		if c.Status != Passed && c.Status != NotRun {
			reason := "none"
			if j.TestChangeReason != "" {
				reason = fmt.Sprintf("%q", j.TestChangeReason)
			}
			ws.add(WarnTestsWeakened, "check %s does not pass with the base's version of %s; the builder's reason: %s",
				c.Name, listPaths(j.AlteredTests()), reason)
		}
	}
	if results := j.Results(NewTests); len(results) > 0 && !slices.ContainsFunc(results, func(c CheckResult) bool { return c.Status != Passed }) {
		ws.add(WarnTestsProveNothing, "the checks pass with %s and without the rest of the change", listPaths(j.Work.GrownTests))
	}
}

// takeClaims records what a delivery says about files and findings.
func (j *Job) takeClaims(d Delivery) {
	for _, p := range d.ChangedFiles {
		if !slices.Contains(j.Claimed, p) {
			j.Claimed = append(j.Claimed, p)
		}
	}
	j.TestChangeReason = cmp.Or(d.TestChangeReason, j.TestChangeReason)
	refused := j.Review.Respond(d.Responses, j.Round.Number, j.Round.MayDefer)
	j.Notice(WarnResponseRefused, list(refused))
}

func (j *Job) warnOfFindings(ws *warnings) {
	var unanswered, residual []string
	building := j.State.Active() && j.Dispatch.Step == StepBuild
	for _, f := range j.Review.Open() {
		if f.Round < j.Round.Number && !building && (f.Response == nil || f.Response.Round < j.Round.Number) {
			unanswered = append(unanswered, describe(f))
		}
	}
	if len(unanswered) > 0 {
		ws.add(WarnUnanswered, "in round %d the builder did not answer %s", j.Round.Number, list(unanswered))
	}
	for _, f := range j.Review.Residual() {
		residual = append(residual, describe(f))
	}
	if len(residual) > 0 && j.Review.Tree == j.Tree() {
		ws.add(WarnResidual, "the approval left open: %s", list(residual))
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
	for _, c := range j.Checks() {
		if c.failed() && slices.ContainsFunc(d.Verification, func(claim Claim) bool { return claim.Status == Passed && claim.covers(c) }) {
			ws.add(WarnClaimMismatch, "the builder says that %q passed, but check %s %s", c.Command, c.Name, c.Status.phrase())
		}
	}
	if d.ChangedFiles == nil || j.State.Active() && j.Dispatch.Step == StepBuild {
		return
	}
	changed := change.Paths(j.Work.Changes)
	if extra := slices.DeleteFunc(slices.Clone(d.ChangedFiles), func(p change.Path) bool { return slices.Contains(changed, p) }); len(extra) > 0 {
		ws.add(WarnClaimMismatch, "the builder lists %s, which the change does not touch", listPaths(extra))
	}
	var unlisted []change.Path
	for _, f := range j.Work.Changes {
		if !slices.Contains(j.Claimed, f.Path) && !slices.Contains(j.Claimed, f.From) {
			unlisted = append(unlisted, f.Path)
		}
	}
	if len(unlisted) > 0 {
		ws.add(WarnClaimMismatch, "the change touches %s, which the builder does not list", listPaths(unlisted))
	}
}

// covers reports whether the claim is about the check c: by its name, or by
// running all its programs with the same arguments.
func (claim Claim) covers(c CheckResult) bool {
	claimed, checked := contract.Command(claim.Command).Calls(), c.Command.Calls()
	same := func(a, b string) bool { return path.Clean(a) == path.Clean(b) }
	return claim.Command == c.Name || len(checked) > 0 && !slices.ContainsFunc(checked, func(call []string) bool {
		return !slices.ContainsFunc(claimed, func(other []string) bool { return slices.EqualFunc(call, other, same) })
	})
}
