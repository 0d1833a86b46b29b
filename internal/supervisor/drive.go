package supervisor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/ledger"
	"remit/internal/runner"
	"remit/internal/store"
)

// watchPace is how often a running job is checked for a reason to stop.
var watchPace = store.Pace{Gap: 50 * time.Millisecond, Idle: 500 * time.Millisecond}

// A driver takes one running job from step to step.
type driver struct {
	*Host
	// job is as it was last stored. Only the driver's own goroutine, or a sink
	// that it is waiting for, touches it.
	job    *job.Job
	brief  job.Brief
	ledger ledger.Ledger
	// steps is the host's runner, or a seat that leave gives back.
	steps runner.Steps
	leave func()

	// interrupt stops the current step. Its cause is usually an [interrupted].
	interrupt context.CancelCauseFunc
	// warming is set until the clean workspace has been given its head start.
	warming bool
	// setUp is true from preparing until the builder has had a turn.
	setUp bool
	// unanswered is true from a turn's launch until the model's first step.
	unanswered bool
	// ended says how the last process ended, until that is stored.
	ended *runner.Event
}

// An outcome records the result of a step, in the transaction that also
// decides the next one.
type outcome func(*store.Tx, *job.Job) error

// interrupted is the error with which a step is stopped from outside.
type interrupted job.Ending

func (e interrupted) Error() string { return "the job is " + string(e.State) }

// drive runs a job until it rests. An error means that it could not be stored.
func (h *Host) drive(ctx context.Context, id job.ID, supervisor job.SupervisorID) (err error) {
	d := &driver{Host: h, ledger: h.Ledger(id), steps: h.Runner, leave: func() {}}
	defer func() { d.leave() }()
	// What a stopped step leaves behind must still be recorded.
	lasting := context.WithoutCancel(ctx)
	if d.job, err = h.Store.Job(lasting, id); err != nil {
		return err
	}
	if d.job.State != job.Running || d.job.Dispatch.Supervisor != supervisor {
		return nil // Its last driver finished it after it was listed.
	}
	if d.brief, err = h.Store.Brief(lasting, id); err != nil {
		return err
	}
	release, err := h.use(lasting, d.job.Repo)
	if err != nil {
		return err
	}
	defer release()
	ctx, d.interrupt = context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer d.interrupt(nil)
	watcher.Go(func() { d.interrupt(d.watch(ctx, id)) })

	for step := job.StepPrepare; step != job.StepNone; {
		result, stepErr := d.take(ctx, step)
		if failure, ok := errors.AsType[*runner.SetupError](stepErr); ok {
			result = setupFailed(failure.Result, ctx.Err() != nil)
		}
		if lost, ok := errors.AsType[*runner.LostError](stepErr); ok {
			result = machineLost(lost, result)
		}
		if ctx.Err() != nil {
			stepErr = context.Cause(ctx)
		}
		if step, err = d.advance(lasting, result, stepErr); err != nil {
			return err
		}
	}
	if d.job.State.Final() {
		return d.DropPrivate(id)
	}
	return nil
}

// watch returns once the job must stop, with the reason.
func (d *driver) watch(ctx context.Context, id job.ID) error {
	return d.Store.Await(ctx, watchPace, func() (bool, error) {
		j, err := d.Store.Job(ctx, id)
		if err != nil {
			return false, err
		}
		end, stop, err := interruption(ctx, d.Store.Reader, j)
		if stop {
			return true, interrupted(end)
		}
		return false, err
	})
}

func (d *driver) take(ctx context.Context, step job.Step) (outcome, error) {
	switch step {
	case job.StepPrepare:
		return d.prepare(ctx)
	case job.StepBuild:
		return d.build(ctx)
	case job.StepResearch:
		return d.research(ctx)
	case job.StepCheck:
		return d.check(ctx)
	case job.StepReview:
		return d.review(ctx)
	case job.StepJoint:
		return d.reviewJointly(ctx)
	default:
		return nil, fmt.Errorf("unknown step %q", step)
	}
}

// advance stores the result of a step, which may have failed as well,
// and returns the next one.
func (d *driver) advance(ctx context.Context, result outcome, stepErr error) (next job.Step, err error) {
	err = d.update(ctx, func(tx *store.Tx, j *job.Job) error {
		round := j.Round.Number
		if result != nil {
			if err := result(tx, j); err != nil {
				return err
			}
		}
		end, stop, err := interruption(ctx, tx.Reader, j)
		switch {
		case err != nil:
			return err
		case stop && j.State == job.Queued:
			j.Rest(end, tx.Now) // The step has ended in a wait, and nothing would end that.
		case j.State != job.Running:
		case stepErr != nil:
			j.Rest(d.ending(stepErr), tx.Now)
		case stop:
			j.Rest(end, tx.Now)
		default:
			next = j.Next(tx.Now)
			j.Place(next)
		}
		// Before the commit, so that whoever sees the job rest finds all of its
		// ledger. A ledger that cannot be written must not cost the snapshot.
		if err := d.recordRound(j, round); err != nil && j.State == job.Running {
			j.Rest(d.ending(err), tx.Now)
			next = job.StepNone
		}
		return nil
	})
	return next, err
}

// ending returns where a job rests after a step that gave err.
func (d *driver) ending(err error) job.Ending {
	if end, ok := errors.AsType[interrupted](err); ok {
		if end.Reason == job.Timeout && d.unanswered {
			end.Detail += "; the provider never answered its last turn, and may be down or limiting your rate"
		}
		return job.Ending(end)
	}
	if errors.Is(err, context.Canceled) {
		return job.Ending{State: job.Stopped, Reason: job.Requested, Detail: "its supervisor was told to end"}
	}
	failure := fault.From(err)
	return job.Ending{State: job.Failed, Reason: job.Internal, Detail: runner.Clean(d.Redactor(d.job))(failure.Message), Hint: failure.Hint}
}

// recordRound brings the ledger up to date after a step of the given round.
func (d *driver) recordRound(j *job.Job, round int) error {
	var errs []error
	if j.HasWorkspace && j.Usage.Turns > 0 {
		errs = append(errs, d.ledger.WriteEvidence(round, j))
	}
	switch {
	case j.State != job.Running && j.Explanation() != "":
		errs = append(errs, d.ledger.Note("%s: %s", j.Standing(), j.Explanation()))
	case j.State != job.Running:
		errs = append(errs, d.ledger.Note("%s", j.Standing()))
	case j.Round.Number > round:
		errs = append(errs, d.ledger.Note("round %d goes back to the builder: %s", round, j.Objections()))
	}
	return errors.Join(errs...)
}

// update applies change to the stored job, along with the end of its process.
func (d *driver) update(ctx context.Context, change outcome) error {
	j, err := d.Store.UpdateJob(context.WithoutCancel(ctx), d.job.ID, func(tx *store.Tx, j *job.Job) error {
		if j.State != job.Running || j.Dispatch.Supervisor != d.job.Dispatch.Supervisor {
			return fmt.Errorf("the job is %s, and no longer this supervisor's", j.State)
		}
		if d.ended != nil {
			j.Disposed(d.ended.Gone)
		}
		return change(tx, j)
	})
	if err == nil {
		d.job, d.ended = j, nil
	}
	return err
}
