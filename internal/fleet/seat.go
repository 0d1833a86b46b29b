package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"

	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/redact"
	"remit/internal/runner"
)

// A seat is a supervisor's hold on one slot. It implements [runner.Steps].
type seat struct {
	*Fleet
	dispatcher *Dispatcher
	local      *runner.Runner
	id         seatID
	claim      claim
	lease      *lease

	grant grant
	steps int
	// shared lists, for each repository, trees that the machine has.
	shared map[string][]change.Tree
}

func (d *Dispatcher) newSeat(ctx context.Context, local *runner.Runner, c claim) *seat {
	s := &seat{
		Fleet: d.fleet, dispatcher: d, local: local, id: seatID(fmt.Sprintf("remit-%s-%s", c.Job, newID())),
		claim: c, lease: newLease(ctx, d.fleet.settings.LostAfter.Std()),
	}
	d.seats.Store(s.id, s.lease)
	return s
}

// await claims the seat and waits for the grant. If only is set, it asks no other machine.
func (s *seat) await(ctx context.Context, only job.MachineID, wait *seatWait) error {
	t := ticket{Seat: s.id, Queue: anyMachine, LostAfter: s.lease.length}
	if only != "" {
		t.Queue = queueOf(only)
	}
	if err := s.id.claim().put(ctx, s.bucket, s.claim); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, s.lease.length)
	defer cancel()
	run, err := s.dispatcher.start(limited, seatWorkflow, string(s.id), t)
	if err != nil {
		return noServer(s.settings, err)
	}
	go func() {
		_ = outcome(s.lease.ctx, run) // However it ends, the seat is gone.
		s.lease.end()
	}()
	return s.awaitGrant(ctx, only, wait)
}

// A seatWait is one job's wait for a machine, however many claims that takes.
type seatWait struct {
	// looked is when the roster was last read, and sawWorker when it last had a worker.
	looked, sawWorker time.Time
}

func (s *seat) awaitGrant(ctx context.Context, only job.MachineID, wait *seatWait) (err error) {
	for pause(ctx, pollInterval) {
		if s.lease.ctx.Err() != nil {
			return errNotSeated
		}
		if s.grant, err = s.id.grant().get(ctx, s.bucket); err == nil {
			s.grant.Label = redact.Printable(s.grant.Label)
			s.shared = map[string][]change.Tree{s.claim.Repo: s.grant.Has}
			return nil
		}
		if time.Since(wait.looked) < rosterInterval {
			continue
		}
		wait.looked = time.Now()
		if only != "" && !s.isUp(ctx, only) {
			return errNotSeated
		}
		if err := s.CheckWorkers(ctx); err == nil {
			wait.sawWorker = wait.looked
		} else if time.Since(wait.sawWorker) > s.lease.length {
			return err
		}
	}
	return context.Cause(ctx)
}

// objection returns why the machine that has answered cannot take j, or nil if it can.
func (s *seat) objection(j *job.Job) error {
	err := s.grant.Sandbox.MayRun(j.Contract.Checks)
	switch mode := s.local.User.Sandbox; {
	case s.grant.Refusal != nil:
		err = s.grant.Refusal
	case config.DemandsSandbox(mode) && s.grant.Sandbox == contract.Unconfined:
		err = fault.New(fault.Unavailable, "it has no sandbox, and your config says sandbox = %q", mode).
			WithHint("remit doctor, on that machine, says why")
	case err == nil:
		return nil
	}
	why := fault.From(err)
	return fault.New(why.Code, "machine %s cannot take the job: %w", s.grant.Label, why).WithHint("%s", why.Hint)
}

func (s *seat) describe() runner.Seat {
	g := s.grant
	return runner.Seat{
		Steps: s, Machine: g.Machine, Label: g.Label, Sandbox: g.Sandbox, Models: g.Models, HasProfile: g.HasProfile,
		StopsWithin: s.lease.length + stopTime, Leave: s.leave,
	}
}

// leave gives the seat up. A worker that does not hear of it frees the slot
// when its lease runs out.
func (s *seat) leave() {
	s.lease.end()
	s.dispatcher.seats.Delete(s.id)
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	s.bucket.sweep(ctx, s.id)
	_ = s.temporal.TerminateWorkflow(ctx, string(s.id), "", "the job has left its seat")
}

// lost ends the lease, and returns a [runner.LostError] that says whether the machine, the bucket or
// the server failed. ended is the error of the step's workflow, and readErr that of the bucket. Either
// may be nil.
func (s *seat) lost(ctx context.Context, ended, readErr error) error {
	lost := &runner.LostError{
		Why:     fmt.Sprintf("its machine, %s, died or was cut off", s.grant.Label),
		StopsBy: s.lease.end(),
	}
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	failure, ok := errors.AsType[*temporal.ApplicationError](ended)
	if readErr != nil || ok && failure.Message() == errBucket.Error() {
		lost.Why = fmt.Sprintf("the bucket at %s failed, here or on machine %s", s.settings.Bucket, s.grant.Label)
	} else if _, err := s.server(ctx); err != nil {
		lost.Why = err.Error()
	}
	return lost
}
