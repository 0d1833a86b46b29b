package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/layout"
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

// warn records on a job that an effect failed, as far as that can be stored.
func (e *Engine) warn(ctx context.Context, id job.ID, cause error) {
	w := evidence.Warn(job.WarnLedgerIncomplete, "its state is stored, but its ledger is incomplete: %v", cause)
	err := e.commit(ctx, func(tx *Tx) error {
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
	case job.DropSession:
		_ = workspace.RemoveAll(e.Data.Private(j.ID)) // What stays is left to gc.
		return nil
	case job.DropWork:
		return errors.Join(e.RemoveWorkspaces(j), os.RemoveAll(string(record)))
	default:
		return fmt.Errorf("unknown effect %T", effect)
	}
}

// RemoveWorkspaces moves both of j's workspaces to the trash, with whatever
// they hold.
func (e *Engine) RemoveWorkspaces(j *job.Job) error {
	project := e.Project(j.Repo)
	return errors.Join(
		project.Workspace(layout.Build.Workspace(j.ID)).Remove(),
		project.Workspace(layout.Check.Workspace(j.ID)).Remove(),
	)
}
