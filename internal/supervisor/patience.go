package supervisor

import (
	"context"
	"slices"
	"time"

	"remit/internal/engine"
	"remit/internal/job"
	"remit/internal/opencode"
)

// login returns the provider login that the job uses for a model. On the fleet each machine has its own.
func (d *driver) login(m job.Model) job.Login {
	if d.job.OnFleet() {
		return job.Login(opencode.ProviderOf(m) + "@" + string(d.job.Remote.Machine))
	}
	return d.Runner.Worker().Login(m)
}

// joinsWait reports whether the job must wait instead of taking its next step, because the provider has
// refused other jobs with the same login. If so, it buffers the event.
func (d *driver) joinsWait(ctx context.Context) (bool, error) {
	m, calls := d.job.NextModel()
	if !calls || d.job.Allowance.Patience == 0 {
		return false, nil
	}
	refused, err := d.Store.CoolingDown(ctx)
	if err != nil || len(refused) == 0 {
		return false, err
	}
	e, waits := d.job.SharedWait(d.login(m), refused, time.Now())
	if waits {
		d.saw(e)
	}
	return waits, nil
}

// waitsOut reports whether the job will wait for the provider to recover from the fault that ended its turn.
// If so, it buffers the event.
func (d *driver) waitsOut(f job.ProviderFault) bool {
	m, _ := d.job.NextModel()
	if !f.Temporary() {
		return false
	}
	e, waits := d.job.WaitOut(d.login(m), f, time.Now())
	if waits {
		d.saw(e)
	}
	return waits
}

// endWaits reconsiders the jobs whose wait for the provider is over. It compares wall-clock times and sets no
// timer, since a timer stands still while a laptop sleeps.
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
		refused, err := tx.CoolingDown(ctx)
		if err != nil {
			return err
		}
		for i := range due {
			if at := slices.Index(job.IDs(refused), due[i].ID); at >= 0 {
				due[i] = refused[at] // Share the value, so that later jobs see what happens to this one.
			} else if due[i], err = tx.Job(ctx, due[i].ID); err != nil {
				return err
			}
			if e := due[i].AfterWait(refused, tx.Now); e != nil {
				if err := tx.Apply(ctx, due[i], e); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, j := range due {
		s.noteWait(j)
	}
	return nil
}

// noteWait keeps track of whether j waits for its provider.
func (s *supervisor) noteWait(j *job.Job) {
	delete(s.waiting, j.ID)
	if j.AwaitsProvider() {
		s.waiting[j.ID] = j
	}
}
