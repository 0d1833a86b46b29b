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

// errSurvivors ends a job whose processes could not all be confirmed gone.
var errSurvivors = interrupted{
	State: job.Failed, Reason: job.Internal,
	Detail: "some of its processes may still be running",
	Hint:   "end them; Remit looks again with each command",
}

// sink returns the sink of a step. The sink logs the runner's events, and at once stores those that must
// survive a crash. turn is nil unless the step is a worker's turn.
func (d *driver) sink(ctx context.Context, log *ledger.Log, turn *job.Turn) runner.Sink {
	return func(e runner.Event) error {
		switch e.Kind {
		case runner.ProcessStarted:
			d.unanswered = e.Worker
			return d.launched(ctx, e, turn)
		case runner.ProcessEnded:
			d.saw(job.ProcessEnded{Gone: e.Gone})
			if !e.Gone {
				return errSurvivors
			}
		case runner.ServiceStarted:
			return d.record(ctx, job.ServiceStarted{Process: e.Process})
		case runner.ServicesEnded:
			d.saw(job.ServicesEnded{Gone: e.Gone})
			if !e.Gone {
				return errSurvivors
			}
		case runner.WaitBegan:
			return d.record(ctx, job.Paused{})
		case runner.WaitEnded:
			return d.record(ctx, job.Unpaused{})
		case runner.SessionOpened:
			return d.record(ctx, job.SessionOpened{Session: e.Session})
		case runner.StepBegan:
			d.unanswered = false
			d.enforceBudget()
		case runner.StepEnded:
			err := d.stepped(ctx, e)
			if !e.Last {
				d.enforceBudget()
			}
			return err
		case runner.Refused:
			return d.record(ctx, job.Refused{Fault: e.Fault})
		case runner.Warned:
			log.Line("warning: %s", e.Warning.Message)
			return d.record(ctx, job.Warned{Warning: e.Warning})
		case runner.Dialled:
			if !e.Dialled.Admitted {
				log.Line("network: refused %s", e.Dialled.Host)
			}
			d.saw(e.Dialled)
		case runner.Progress:
			log.Line("%s", e.Text)
		case runner.Output:
			log.Output(e.Text)
		}
		return nil
	}
}

// stepped counts one call of the model against the budgets of the job and its batch.
func (d *driver) stepped(ctx context.Context, e runner.Event) error {
	return d.update(ctx, func(ctx context.Context, tx *engine.Tx, j *job.Job) error {
		if err := tx.Apply(ctx, j, job.ModelStepped{Tokens: e.Tokens, CostUSD: e.CostUSD}); err != nil {
			return err
		}
		return tx.Charge(ctx, j)
	})
}

func (d *driver) enforceBudget() {
	if end, over := d.job.Overspent(); over {
		d.interrupt(interrupted(end))
	}
}

// launched records a process, and its turn if it is a worker. The process may run only after that.
func (d *driver) launched(ctx context.Context, e runner.Event, turn *job.Turn) error {
	return d.update(ctx, func(ctx context.Context, tx *engine.Tx, j *job.Job) (err error) {
		if err := interruption(ctx, tx.Reader, j); err != nil {
			return err
		}
		started := job.ProcessStarted{Process: e.Process}
		if e.Worker {
			started.Turn = turn
			turn.Instructions, turn.Custody = e.Instructions, e.Custody
			if turn.Lease, err = workerLease(ctx, tx, j, turn.Agent); err != nil {
				return err
			}
		}
		return tx.Apply(ctx, j, started)
	})
}

// workerLease returns the lease under which a worker acts in j: the lease of its last turn if that is still
// live, or else a new one.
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
