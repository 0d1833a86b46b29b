package supervisor

import (
	"context"
	"errors"

	"remit/internal/job"
	"remit/internal/ledger"
	"remit/internal/runner"
)

// A baseRun is a run of the checks on the base. It begins beside a builder's turn, and may outlast the turn.
type baseRun struct {
	*runner.HeadStart
	log *ledger.Log
}

// errAhead rolls back a transaction that would bring a job to rest while its [baseRun] is still going.
var errAhead = errors.New("checks still run on the base")

// startAhead starts the checks on the base, unless they are running. A machine of the fleet starts them
// itself.
func (d *driver) startAhead(ctx context.Context) error {
	if d.ahead != nil || d.job.OnFleet() {
		return nil
	}
	log, err := d.ledger.OpenLog(0)
	if err != nil {
		return err
	}
	// The sink runs beside the driver's goroutine, so it stores its events by itself.
	j, lasting := d.job, context.WithoutCancel(ctx)
	sink := func(e runner.Event) (err error) {
		switch e.Kind {
		case runner.ServiceStarted:
			_, err = d.Apply(lasting, j, job.ServiceStarted{Process: e.Process})
		case runner.ServicesEnded:
			_, err = d.Apply(lasting, j, job.ServicesEnded{Gone: e.Gone})
			if err == nil && !e.Gone {
				err = errSurvivors
			}
		case runner.Dialled:
			_, err = d.Apply(lasting, j, e.Dialled)
		case runner.Progress:
			log.Line("%s", e.Text)
		default:
			log.Output(e.Text)
		}
		return err
	}
	d.ahead = &baseRun{d.Runner.StartAhead(ctx, runner.SiteOf(j), j.Contract.Checks, sink), log}
	return nil
}

// finishAhead waits for the checks on the base if their results are wanted, and otherwise stops them.
func (d *driver) finishAhead(wanted bool) error {
	a := d.ahead
	if a == nil {
		return nil
	}
	d.ahead = nil
	return errors.Join(a.Finish(wanted), a.log.Close())
}
