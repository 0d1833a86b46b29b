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
	"sync"
	"time"

	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/store"
)

const (
	// queuePoll is how often a supervisor looks for a slot. Hundreds may wait.
	queuePoll = 100 * time.Millisecond
	// roundsInterval is how often it does its rounds: see [supervisor.doRounds].
	roundsInterval = time.Second
)

// errIdle ends a supervisor whose jobs all rest.
var errIdle = errors.New("no job is active")

type supervisor struct {
	*Host
	id job.SupervisorID

	drivers sync.WaitGroup
	driving sync.Map // the ids of the jobs that have a driver
	rounds  time.Time
	// quit ends the supervisor, and interrupts whatever still runs.
	quit context.CancelCauseFunc
}

// supervise drives the jobs that were dispatched to id until all of them rest.
// If it returns an error, those that are left will read lost.
func (h *Host) supervise(ctx context.Context, id job.SupervisorID) error {
	s := &supervisor{Host: h, id: id}
	ctx, s.quit = context.WithCancelCause(ctx)
	err := h.Store.Await(ctx, queuePoll, func() (bool, error) { return s.look(ctx) })
	s.quit(err)
	s.drivers.Wait()
	if errors.Is(context.Cause(ctx), errIdle) {
		return nil
	}
	return err
}

// look starts driving each job that has been given a slot.
func (s *supervisor) look(ctx context.Context) (idle bool, err error) {
	charges, err := s.Store.Charges(ctx, s.id)
	if err != nil || len(charges) == 0 {
		return true, err
	}
	var queued []store.Charge
	for _, c := range charges {
		if c.State == job.Queued {
			queued = append(queued, c)
		}
	}
	s.startDrivers(ctx, charges)
	if time.Since(s.rounds) < roundsInterval/2 {
		return false, nil
	}
	s.rounds = time.Now()
	return false, s.doRounds(ctx, queued)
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
	// Trouble with another's job must not end these; the next command reports it.
	_ = s.reconcileCharges(ctx, func(c store.Charge) bool { return c.State == job.Running && c.Supervisor != s.id })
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
