package supervisor

import (
	"context"
	"errors"

	"remit/internal/job"
	"remit/internal/ledger"
	"remit/internal/runner"
)

// ahead is a run of the checks on the base. It begins with a builder's turn, and may outlast that.
type ahead struct {
	*runner.HeadStart
	log *ledger.Log
}

// errAhead undoes a transaction in which a job would come to rest while that still runs.
var errAhead = errors.New("checks still run on the base")

// startAhead begins one, unless there is one already. A machine of the fleet sees to its own.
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
			if _, err = d.Apply(lasting, j, job.ServicesEnded{Gone: e.Gone}); err == nil && !e.Gone {
				err = survivors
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
	d.ahead = &ahead{d.Runner.StartAhead(ctx, runner.SiteOf(j), j.Contract.Checks, sink), log}
	return nil
}

// finishAhead waits for it, or stops it unless its results are wanted.
func (d *driver) finishAhead(wanted bool) error {
	a := d.ahead
	if a == nil {
		return nil
	}
	d.ahead = nil
	return errors.Join(a.Finish(wanted), a.log.Close())
}
