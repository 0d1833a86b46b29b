package engine

import (
	"context"

	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/store"
)

// auditOf returns the audit entry for an event that Remit itself has observed. The entry is without a kind if
// the event is not audited.
func auditOf(j *job.Job, e job.Event) store.Event {
	entry := store.Event{Actor: store.Host}
	switch e := e.(type) {
	case job.ProcessStarted:
		if e.Turn != nil {
			entry.Kind, entry.Detail.Turn = store.JobTurn, e.Turn
		}
	case job.ProcessEnded:
		if e.Gone && !j.State.Active() {
			entry.Kind, entry.Detail.Disposal = store.JobDisposal, job.Observed
		}
	case job.Snapshotted:
		if !e.Salvaged {
			entry.Kind = store.JobSnapshot
		}
	case job.Rebased:
		entry.Kind = store.JobSnapshot
	case job.Edited:
		entry.Kind = store.JobEdited
	case job.Checked:
		entry.Kind = store.JobChecked
		entry.Detail = store.Detail{Trial: e.Run.Trial, Tree: e.Tree, Checks: map[string]evidence.CheckStatus{}}
		for _, r := range e.Run.Results {
			entry.Detail.Checks[r.Name] = r.Status
		}
	case job.Reviewed:
		if v := e.Reply.Verdict; v != nil {
			entry.Kind = store.JobVerdict
			entry.Detail = store.Detail{Verdict: v.Decision, Lease: j.LastTurn(job.Reviewer).Lease}
		}
	case job.JudgedJointly:
		if j.State == job.Running { // Once, for the side that ran the review.
			entry.Kind = store.JobVerdict
			lease := j.LastTurn(job.Reviewer).Lease
			entry.Detail = store.Detail{Verdict: e.Verdict.Decision, Lease: lease, Trees: e.Outcome.Trees}
		}
	case job.Integrated:
		if e.Union.Why == "" {
			entry.Kind, entry.Detail.Tree = store.JobUnion, e.Union.Tree
		}
	case job.EndLanding:
		if e.Written && j.Landing != nil {
			entry.Kind, entry.Detail = store.JobLanded, store.Detail{Branch: j.Landing.Branch, Commit: j.Landing.Commit}
		}
	case job.FinishApply:
		entry.Kind, entry.Detail.Tree = store.JobApplied, j.NextApply().Tree
	}
	return entry
}

// audit appends entry, if it has a kind, and then an entry for the change of state from before to j, if any.
// Beginning or ending a wait for the provider counts as a change of state.
func (tx *Tx) audit(ctx context.Context, before, j *job.Job, entry store.Event) error {
	about := j
	switch entry.Kind {
	case store.JobChecked, store.JobVerdict:
		about = before // The event may have ended the round that it belongs to.
	case store.VerbEvent(job.VerbAccept):
		entry.Detail.Waivers = lists.Map(j.Evidence().Waivers(), func(w evidence.Waiver) evidence.Waiver {
			return evidence.Waiver{Name: w.Label(), Reason: w.Reason}
		})
	default:
	}
	if entry.Kind != "" {
		if err := tx.AuditJob(ctx, about, entry); err != nil {
			return err
		}
	}
	for range evidence.Each[evidence.Carried](j.Facts[len(before.Facts):]) {
		if err := tx.AuditJob(ctx, j, store.Event{Kind: store.JobCarried, Actor: store.Host}); err != nil {
			return err
		}
	}
	if j.State == before.State && j.AwaitsProvider() == before.AwaitsProvider() {
		return nil
	}
	detail := store.Detail{State: j.State, Reason: j.Reason, Disposal: j.Disposal}
	return tx.AuditJob(ctx, j, store.Event{Kind: store.JobState, Actor: store.Host, Detail: detail})
}
