// Package supervisor drives jobs. A supervisor is a detached process. For each of its jobs it has a runner
// take the step that is due, and reports the outcome to the engine. It exits when all its jobs rest.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"time"

	"remit/internal/contract"
	"remit/internal/engine"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/runner"
	"remit/internal/store"
)

// A supervisor does its upkeep (see [supervisor.upkeep]) every upkeepInterval. If all its jobs are waiting,
// the interval grows by upkeepShare for each supervisor on the machine, up to slowestUpkeep. Hundreds of idle
// supervisors then cost little more than a few.
const (
	upkeepInterval = 500 * time.Millisecond
	upkeepShare    = 50 * time.Millisecond
	slowestUpkeep  = 5 * time.Second
)

type supervisor struct {
	*host.Host
	id     job.SupervisorID
	seater runner.Seater

	// driving holds the jobs that have a driver, each of which reports to done.
	driving map[job.ID]bool
	done    chan driven
	// unstored holds the error of each job whose state could not be stored. Such a job is not driven again,
	// and shows as lost once the supervisor has exited.
	unstored map[job.ID]error
	// waiting holds the jobs that wait for their provider, as they were last seen.
	waiting map[job.ID]*job.Job
	awake   wakeLock
}

// driven is what a driver reports when it ends.
type driven struct {
	id job.ID
	// job is the job as the driver left it. It is valid only if err is nil.
	job *job.Job
	err error
}

// supervise drives the jobs that were dispatched to id until all of them rest. After an error, the jobs that
// are still active will show as lost.
func supervise(ctx context.Context, h *host.Host, id job.SupervisorID, seater runner.Seater) error {
	s := &supervisor{
		Host: h, id: id, seater: seater,
		driving: map[job.ID]bool{}, done: make(chan driven),
		unstored: map[job.ID]error{}, waiting: map[job.ID]*job.Job{},
	}
	defer s.awake.release()
	ctx, quit := context.WithCancelCause(ctx)
	err := s.loop(ctx)
	if err == nil {
		defer quit(nil) // The drivers that are left are about to finish by themselves.
	} else {
		quit(err)
	}
	for range s.driving {
		<-s.done
	}
	return err
}

// loop starts driving each job that is given a slot, and does the upkeep,
// until all jobs rest.
func (s *supervisor) loop(ctx context.Context) error {
	listener := s.Store.Listen(s.id)
	defer listener.Close()
	var lastUpkeep time.Time
	for lastRead := time.Now(); ; {
		active, err := s.Store.ActiveUnder(ctx, s.id)
		if err == nil {
			if len(active) == 0 {
				return nil
			}
			lastRead = time.Now()
		} else if len(s.driving) == 0 && time.Since(lastRead) > 2*slowestUpkeep {
			return err // A failed read is retried for as long as a job runs, and a little longer.
		}
		s.startDrivers(ctx, active)
		if err == nil {
			s.stayAwake(active)
		}
		if len(s.driving) == 0 && len(s.unstored) > 0 {
			return errors.Join(slices.Collect(maps.Values(s.unstored))...) // The rest may be waiting for those.
		}
		interval := s.upkeepInterval(ctx)
		if time.Since(lastUpkeep) >= interval {
			lastUpkeep = time.Now()
			if err := s.upkeep(ctx, active); err != nil {
				slog.Debug("upkeep failed", "supervisor", s.id, "error", err) // It is tried again.
			}
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case end := <-s.done:
			delete(s.driving, end.id)
			if end.err != nil {
				s.unstored[end.id] = fmt.Errorf("job %s: %w", end.id, end.err)
			} else if end.job != nil {
				s.noteWait(end.job)
			}
		case <-listener.Woken():
		case <-time.After(listener.Limit(interval - time.Since(lastUpkeep))):
		}
	}
}

func (s *supervisor) startDrivers(ctx context.Context, active []store.ActiveJob) {
	for _, j := range active {
		if j.State == job.Running && !s.driving[j.ID] && s.unstored[j.ID] == nil {
			s.driving[j.ID] = true
			go func() {
				left, err := s.drive(ctx, j.ID)
				s.done <- driven{j.ID, left, err}
			}()
		}
	}
}

// stayAwake keeps the machine from sleeping while a job runs or waits for its provider. A job that waits for a
// slot is covered by the supervisor that holds the slot, and one that waits for a person needs no cover.
func (s *supervisor) stayAwake(active []store.ActiveJob) {
	maps.DeleteFunc(s.waiting, func(id job.ID, _ *job.Job) bool {
		return !slices.ContainsFunc(active, func(j store.ActiveJob) bool { return j.ID == id })
	})
	if s.Runner.User.KeepAwake && len(s.driving)+len(s.waiting) > 0 {
		s.awake.hold()
	} else {
		s.awake.release()
	}
}

func (s *supervisor) upkeepInterval(ctx context.Context) time.Duration {
	if len(s.driving) > 0 {
		return upkeepInterval
	}
	supervisors, _ := s.Store.Supervisors(ctx) // After an error the count is 0, which gives the usual interval.
	return min(upkeepInterval+time.Duration(supervisors)*upkeepShare, slowestUpkeep)
}

// upkeep leaves a sign of life, and looks after the queued jobs. It stops those whose lease has lapsed, ends
// waits for a provider, and frees the slots of dead supervisors, since overnight no command may come to do so.
func (s *supervisor) upkeep(ctx context.Context, active []store.ActiveJob) error {
	// If the supervisor dies, its jobs are charged for their time up to the last touch of this file.
	errs := []error{os.Chtimes(s.Data.SupervisorLock(s.id), time.Now(), time.Now())}
	queued := lists.Filter(active, func(j store.ActiveJob) bool { return j.State == job.Queued })
	if len(queued) == 0 {
		return errs[0]
	}
	lapsed := map[contract.LeaseID]bool{}
	for _, j := range queued {
		if _, known := lapsed[j.Lease]; !known {
			m, l, err := s.Store.Contract(ctx, j.Lease)
			errs = append(errs, err)
			lapsed[j.Lease] = err == nil && m.Honours(l, time.Now()) != nil
		}
		if lapsed[j.Lease] {
			errs = append(errs, s.stopQueued(ctx, j.ID))
		}
	}
	errs = append(errs, s.endWaits(ctx))
	running, err := s.Store.AllRunning(ctx)
	s.ReconcileAmong(ctx, lists.Filter(running, func(j store.ActiveJob) bool { return j.Supervisor != s.id }))
	return errors.Join(append(errs, err)...)
}

func (s *supervisor) stopQueued(ctx context.Context, id job.ID) error {
	j, err := s.Store.Job(ctx, id)
	if err != nil {
		return err
	}
	_, err = s.Update(ctx, j, func(tx *engine.Tx, j *job.Job) error {
		end, stop := errors.AsType[interrupted](interruption(ctx, tx.Reader, j))
		if !stop || j.State != job.Queued || j.Dispatch.ID != s.id {
			return nil
		}
		return tx.Apply(ctx, j, job.Interrupted{Ending: job.Ending(end)})
	})
	return err
}
