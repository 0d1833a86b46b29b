package supervisor

import (
	"context"
	"slices"
	"time"

	"remit/internal/engine"
	"remit/internal/job"
	"remit/internal/opencode"
)

// login returns that of a model of the job. On the fleet each machine has its own.
func (d *driver) login(m job.Model) job.Login {
	if d.job.OnFleet() {
		return job.Login(opencode.ProviderOf(m) + "@" + string(d.job.Remote.Machine))
	}
	return d.Runner.Worker().Login(m)
}

// joinsWait reports whether the job waits for its provider with others, in place of a step that would call that.
func (d *driver) joinsWait(ctx context.Context) (bool, error) {
	m, calls := d.job.NextModel()
	if !calls || d.job.Allowance.Patience == 0 {
		return false, nil
	}
	refused, err := d.Store.Refused(ctx)
	if err != nil || len(refused) == 0 {
		return false, err
	}
	e, waits := d.job.SharedWait(d.login(m), refused, time.Now())
	if waits {
		d.saw(e)
	}
	return waits, nil
}

// waitsOut reports whether the job waits for the end of a fault that has ended its turn.
func (d *driver) waitsOut(f job.ProviderFault) bool {
	m, _ := d.job.NextModel()
	if !f.Passes() {
		return false
	}
	e, waits := d.job.WaitOut(d.login(m), f, time.Now())
	if waits {
		d.saw(e)
	}
	return waits
}

// endWaits looks at the jobs whose provider's limit has ended. It compares times of the wall
// clock and sets no timer, since a timer stands still while a laptop sleeps.
func (s *supervisor) endWaits(ctx context.Context) error {
	var due []*job.Job
	for _, j := range s.waiting {
		if !time.Now().Before(j.Cooldown.Until.Round(0)) {
			due = append(due, j)
		}
	}
	if len(due) == 0 {
		return nil
	}
	slices.SortFunc(due, func(a, b *job.Job) int { return a.Dispatch.Since.Compare(b.Dispatch.Since) })
	err := s.Transact(ctx, due[0], func(tx *engine.Tx) error {
		refused, err := tx.Refused(ctx)
		for i := 0; i < len(due) && err == nil; i++ {
			if at := slices.Index(job.IDs(refused), due[i].ID); at >= 0 {
				due[i] = refused[at] // so that the next job sees what has become of it
			} else if due[i], err = tx.Job(ctx, due[i].ID); err != nil {
				return err
			}
			if e := due[i].AfterWait(refused, tx.Now); e != nil {
				err = tx.Apply(ctx, due[i], e)
			}
		}
		return err
	})
	for i := 0; i < len(due) && err == nil; i++ {
		s.noteWait(due[i])
	}
	return err
}

// noteWait keeps track of whether j waits for its provider.
func (s *supervisor) noteWait(j *job.Job) {
	if delete(s.waiting, j.ID); j.AwaitsProvider() {
		s.waiting[j.ID] = j
	}
}
