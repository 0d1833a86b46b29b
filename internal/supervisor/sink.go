package supervisor

import (
	"context"
	"time"

	"remit/internal/contract"
	"remit/internal/engine"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/ledger"
	"remit/internal/runner"
	"remit/internal/store"
)

// survivors ends a job whose processes were not all seen gone.
var survivors = interrupted{
	State: job.Failed, Reason: job.Internal,
	Detail: "some of its processes may still be running",
	Hint:   "end them; Remit looks again with each command",
}

// sink returns the sink of a step, which logs its events and stores those that
// must survive a crash. turn is nil unless the step is one.
func (d *driver) sink(ctx context.Context, log *ledger.Log, turn *job.Turn) runner.Sink {
	return func(e runner.Event) error {
		switch e.Kind {
		case runner.ProcessStarted:
			d.unanswered = e.Worker
			return d.launched(ctx, e, turn)
		case runner.ProcessEnded:
			d.saw(job.ProcessEnded{Gone: e.Gone})
			if !e.Gone {
				return survivors
			}
		case runner.SessionOpened:
			return d.record(ctx, job.SessionOpened{Session: e.Session})
		case runner.StepBegan:
			d.unanswered = false
			d.enforceBudget()
		case runner.StepEnded:
			err := d.record(ctx, job.ModelStepped{Tokens: e.Tokens, CostUSD: e.CostUSD})
			if !e.Last {
				d.enforceBudget()
			}
			return err
		case runner.Progress:
			log.Line("%s", e.Text)
		case runner.Output:
			log.Output(e.Text)
		}
		return nil
	}
}

func (d *driver) enforceBudget() {
	if end, over := d.job.Overspent(); over {
		d.interrupt(interrupted(end))
	}
}

// launched records a process, and the turn that it is, before it may run.
func (d *driver) launched(ctx context.Context, e runner.Event, turn *job.Turn) error {
	return d.update(ctx, func(ctx context.Context, tx *engine.Tx, j *job.Job) (err error) {
		if err := interruption(ctx, tx.Reader, j); err != nil {
			return err
		}
		started := job.ProcessStarted{Process: e.Process}
		if e.Worker {
			started.Turn, turn.Instructions = turn, e.Instructions
			if turn.Lease, err = workerLease(ctx, tx, j, turn.Agent); err != nil {
				return err
			}
		}
		return tx.Apply(ctx, j, started)
	})
}

// workerLease returns the lease under which one of the host's workers acts in
// j: that of its last turn while it holds, or else a new one.
func workerLease(ctx context.Context, tx *engine.Tx, j *job.Job, agent job.Agent) (contract.LeaseID, error) {
	m, err := tx.Mission(ctx, j.Contract.Mission)
	if err != nil {
		return "", err
	}
	if last := j.LastTurn(agent); last != nil {
		if l, err := tx.Lease(ctx, last.Lease); err != nil || l.Live(m, tx.Now) == nil {
			return l.ID, err
		}
	}
	role := contract.RoleBuilder
	if agent == job.Reviewer {
		role = contract.RoleReviewer
	}
	l := m.Grant(host.NewLeaseID(), role, j.Holder(agent), j.Allowance.Time+contract.Duration(time.Minute), tx.Now)
	l.Criteria, l.Host = []contract.CriterionID{j.Contract.Criterion.ID}, true
	return l.ID, tx.Grant(ctx, l, store.Host)
}
