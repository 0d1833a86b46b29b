package engine

import (
	"context"
	"fmt"
	"log/slog"

	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/workspace"
)

// carryOut logs events that were committed, and carries out their effects.
func (e *Engine) carryOut(ctx context.Context, events []applied) {
	for _, a := range events {
		j := &a.job
		slog.Debug("transition", "job", j.ID, "event", job.Name(a.event), "from", a.from, "to", j.State,
			"reason", j.Reason, "round", j.Round.Number, "step", j.Dispatch.Step)
		for _, effect := range a.effects {
			if err := e.do(j, effect); err != nil {
				e.warn(ctx, j.ID, err)
			}
		}
	}
}

// warn records on a job that an effect has failed. If the warning cannot be stored, it is only logged.
func (e *Engine) warn(ctx context.Context, id job.ID, cause error) {
	w := evidence.Warn(job.WarnLedgerIncomplete, "its state is stored, but its ledger is incomplete: %v", cause)
	err := e.Commit(ctx, func(tx *Tx) error {
		j, err := tx.Job(ctx, id)
		if err != nil {
			return err
		}
		return tx.Apply(ctx, j, job.Warned{Warning: w})
	})
	if err != nil {
		slog.Debug("cannot warn", "job", id, "of", cause, "error", err)
	}
}

func (e *Engine) do(j *job.Job, effect job.Effect) error {
	record := e.Ledger(j.ID)
	switch effect := effect.(type) {
	case job.WriteEvidence:
		return record.WriteEvidence(effect.Round, j)
	case job.WriteVerdict:
		return record.WriteVerdict(j, effect)
	case job.Log:
		return record.Note("%s", effect.Text)
	case job.Notify:
		if err := e.Notify(effect.Of, j); err != nil {
			return record.Note("warning: notify has failed for %s: %v", effect.Of, err)
		}
		return nil
	case job.DropSession:
		_ = workspace.RemoveAll(e.Data.Private(j.ID)) // gc removes whatever is left.
		return nil
	default:
		return fmt.Errorf("unknown effect %T", effect)
	}
}
