// Package supervisor drives jobs. A supervisor is a detached process that asks
// each of its jobs for the next step, has a runner take it, and records the
// outcome. It exits when all of them rest.
//
// The package also looks after what supervisors leave behind: see [Host].
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/store"
)

// A supervisor does its rounds (see [supervisor.doRounds]) every roundsInterval.
// If all its jobs wait, it adds roundsShare for each supervisor there is, up to
// slowestRounds: the rounds of hundreds then cost no more than those of a few.
const (
	roundsInterval = 500 * time.Millisecond
	roundsShare    = 50 * time.Millisecond
	slowestRounds  = 5 * time.Second
)

// errIdle ends a supervisor whose jobs all rest.
var errIdle = errors.New("no job is active")

type supervisor struct {
	*Host
	id job.SupervisorID

	drivers sync.WaitGroup
	driving sync.Map // the ids of the jobs that have a driver
	// quit ends the supervisor, and interrupts whatever still runs.
	quit context.CancelCauseFunc
}

// supervise drives the jobs that were dispatched to id until all of them rest.
// If it returns an error, those that are left will read lost.
func (h *Host) supervise(ctx context.Context, id job.SupervisorID) error {
	s := &supervisor{Host: h, id: id}
	ctx, s.quit = context.WithCancelCause(ctx)
	err := s.attend(ctx)
	s.quit(err)
	s.drivers.Wait()
	if errors.Is(context.Cause(ctx), errIdle) {
		return nil
	}
	return err
}

// attend starts driving each job that is given a slot, and does the rounds,
// until all jobs rest.
func (s *supervisor) attend(ctx context.Context) error {
	bell := s.Store.Listen(s.id)
	defer bell.Close()
	var lastRounds time.Time
	for {
		charges, err := s.Store.Charges(ctx, s.id)
		if err != nil || len(charges) == 0 {
			return err
		}
		s.startDrivers(ctx, charges)
		queued := slices.DeleteFunc(slices.Clone(charges), func(c store.Charge) bool { return c.State != job.Queued })
		interval := roundsInterval
		if len(queued) == len(charges) {
			supervisors, err := s.Store.Supervisors(ctx)
			if err != nil {
				return err
			}
			interval = min(interval+time.Duration(supervisors)*roundsShare, slowestRounds)
		}
		if time.Since(lastRounds) >= interval {
			lastRounds = time.Now()
			if err := s.doRounds(ctx, queued); err != nil {
				return err
			}
		}
		if err := bell.Wait(ctx, interval-time.Since(lastRounds)); err != nil {
			return err
		}
	}
}

func (s *supervisor) startDrivers(ctx context.Context, charges []store.Charge) {
	for _, c := range charges {
		if c.State != job.Running {
			continue
		}
		if _, has := s.driving.LoadOrStore(c.ID, true); !has {
			s.drivers.Go(func() { s.run(ctx, c.ID) })
		}
	}
}

func (s *supervisor) run(ctx context.Context, id job.ID) {
	if err := s.drive(ctx, id, s.id); err != nil {
		s.quit(fmt.Errorf("job %s: %w", id, err))
		return
	}
	s.driving.Delete(id)
	// In a batch its slot has probably gone to another of this supervisor's jobs.
	if left, err := s.Store.Charges(ctx, s.id); err == nil && len(left) == 0 {
		s.quit(errIdle)
	} else {
		s.startDrivers(ctx, left)
	}
}

// doRounds leaves a sign of life, and looks after the jobs that wait: it stops
// those whose lease has lapsed, and frees the slots of dead supervisors, since
// overnight no command may come to do so.
func (s *supervisor) doRounds(ctx context.Context, queued []store.Charge) error {
	if err := s.touch(s.id); err != nil || len(queued) == 0 {
		return err
	}
	lapsed := map[contract.LeaseID]bool{}
	for _, c := range queued {
		if _, known := lapsed[c.Lease]; !known {
			m, l, err := s.Store.Contract(ctx, c.Lease)
			if err != nil {
				return err
			}
			lapsed[c.Lease] = m.Honours(l, time.Now()) != nil
		}
		if lapsed[c.Lease] {
			if err := s.stopQueued(ctx, c.ID); err != nil {
				return err
			}
		}
	}
	running, err := s.Store.RunningCharges(ctx)
	if err != nil {
		return err
	}
	// Trouble with another's job must not end these; the next command reports it.
	_ = s.reconcileCharges(ctx, slices.DeleteFunc(running, func(c store.Charge) bool { return c.Supervisor == s.id }))
	return nil
}

func (s *supervisor) stopQueued(ctx context.Context, id job.ID) error {
	_, err := s.Store.UpdateJob(ctx, id, func(tx *store.Tx, j *job.Job) error {
		end, interrupted, err := interruption(ctx, tx.Reader, j)
		if interrupted && j.State == job.Queued && j.Dispatch.Supervisor == s.id {
			j.Rest(end, tx.Now)
		}
		return err
	})
	return err
}

// interruption returns why an active job must stop at once, if it must.
func interruption(ctx context.Context, r store.Reader, j *job.Job) (job.Ending, bool, error) {
	m, l, err := r.Contract(ctx, j.Lease)
	if err != nil {
		return job.Ending{}, false, err
	}
	end, interrupted := j.Interruption(m, l, time.Now())
	if !interrupted && j.Process != nil && len(j.Turns) > 0 {
		// The worker's own lease is not timed, but it can be revoked.
		worker, err := r.Lease(ctx, j.Turns[len(j.Turns)-1].Lease)
		if err != nil {
			return job.Ending{}, false, err
		}
		if worker.RevokedAt.After(j.Dispatch.Since) {
			return job.Lapse(worker.Unrevoked(m)), true, nil
		}
	}
	return end, interrupted, nil
}
