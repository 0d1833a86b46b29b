package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"remit/internal/engine"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/ledger"
	"remit/internal/lists"
	"remit/internal/runner"
	"remit/internal/store"
)

// watchPace is how often a running job is checked for a reason to stop.
var watchPace = store.Pace{Gap: 50 * time.Millisecond, Idle: 500 * time.Millisecond}

// A driver takes one running job from step to step.
type driver struct {
	*supervisor
	// job is the job as it was last stored. Only the driver's goroutine touches it, or a sink while that
	// goroutine waits for the step.
	job    *job.Job
	brief  job.Brief
	ledger ledger.Ledger
	// steps is the host's runner, or that of a machine of the fleet. In that case leave gives up the seat.
	steps runner.Steps
	leave func()

	// interrupt stops the current step. Its cause is usually an [interrupted].
	interrupt context.CancelCauseFunc
	// ahead is set while checks may be running on the base, beside the job's steps.
	ahead *baseRun
	// setUp is true if preparing has set the workspace up, and the builder has not had a turn since.
	setUp bool
	// unanswered is true from a turn's launch until the model's first step.
	unanswered bool
	// seen holds the events of the current step that are not stored yet.
	seen []job.Event
	// moves, if set, returns the events that the current step causes in the job's whole batch.
	moves func(b job.Batch, leader *job.Job) []job.Move
}

// saw buffers events. They are stored by the next [driver.update].
func (d *driver) saw(events ...job.Event) { d.seen = append(d.seen, events...) }

// drive runs a job until it rests or waits, and returns it as it was left. An error means that not even the
// job's failure could be stored.
func (s *supervisor) drive(ctx context.Context, id job.ID) (*job.Job, error) {
	d := &driver{supervisor: s, ledger: s.Ledger(id), steps: s.Runner, leave: func() {}}
	err := d.run(ctx, id)
	return d.job, err
}

func (d *driver) run(ctx context.Context, id job.ID) error {
	defer func() { d.leave() }()
	// What a stopped step leaves behind must still be recorded.
	lasting := context.WithoutCancel(ctx)
	// Taking the job's lock waits for any command that is still moving its workspace.
	err := d.WithJob(lasting, id, func(j *job.Job) (err error) {
		d.job = j
		d.brief, err = d.Store.Brief(lasting, id)
		return err
	})
	if err != nil {
		return d.fail(lasting, id, err)
	}
	if !d.owns(d.job) {
		return nil // An earlier driver has finished the job since it was listed.
	}
	release, err := d.Use(lasting, d.job.Repo)
	if err != nil {
		return d.fail(lasting, id, err)
	}
	defer release()

	ctx, d.interrupt = context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer d.interrupt(nil)
	watcher.Go(func() { d.interrupt(d.watch(ctx, id)) })

	for d.job.State == job.Running {
		if err := d.finishStep(ctx, d.runStep(ctx, d.job.Step())); err != nil {
			return d.fail(lasting, id, err)
		}
	}
	return nil
}

func (d *driver) owns(j *job.Job) bool {
	return j.State == job.Running && j.Dispatch.ID == d.id
}

// fail ends a job that cannot be driven, so that the supervisor's other jobs go on.
func (d *driver) fail(ctx context.Context, id job.ID, cause error) error {
	cause = errors.Join(cause, d.finishAhead(false))
	j, err := d.Store.Job(ctx, id)
	if err == nil && d.owns(j) {
		d.job, d.moves = j, nil
		// Keep the builder's work and the end of its processes, and drop the other events.
		d.seen = lists.Filter(d.seen, func(e job.Event) bool {
			switch e.(type) {
			case job.ProcessEnded, job.ServicesEnded, job.Snapshotted:
				return true
			}
			return false
		})
		err = d.record(ctx, job.Interrupted{Ending: d.ending(cause)})
	}
	if err != nil {
		return errors.Join(cause, err)
	}
	return nil
}

// watch returns once the job must stop, with the reason.
func (d *driver) watch(ctx context.Context, id job.ID) error {
	return d.Store.Await(ctx, watchPace, func() (bool, error) {
		j, err := d.Store.Job(ctx, id)
		if err == nil {
			err = interruption(ctx, d.Store.Reader, j)
		}
		if _, stop := errors.AsType[interrupted](err); stop {
			return true, err
		}
		return false, nil // A failed read is no reason to stop the job, and is retried.
	})
}

// runStep runs a step, and buffers its outcome: see [driver.saw].
func (d *driver) runStep(ctx context.Context, step job.Step) error {
	if waits, err := d.joinsWait(ctx); waits || err != nil {
		return err
	}
	if step != job.StepBuild {
		if err := d.finishAhead(step == job.StepCheck); err != nil {
			return err
		}
	}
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
	case job.StepUnion:
		return d.integrate(ctx)
	case job.StepJoint:
		return d.reviewJointly(ctx)
	default:
		return fmt.Errorf("unknown step %q", step)
	}
}

// finishStep stores the outcome of a step, whether or not it failed. The job then has its next step, or no
// longer runs.
func (d *driver) finishStep(ctx context.Context, stepErr error) error {
	if failure, ok := errors.AsType[*runner.SetupError](stepErr); ok {
		d.saw(job.SetupBroke{Result: failure.Result, Stopped: ctx.Err() != nil})
	}
	var ending []job.Event
	// final is true if the job ends even though a revision has arrived during the step.
	final := errors.Is(context.Cause(ctx), context.Canceled)
	if lost, ok := errors.AsType[*runner.LostError](stepErr); ok {
		ending, final = d.job.MachineLost(lost.Why, lost.StopsBy, time.Time{}), true
	} else if errors.Is(stepErr, errSurvivors) && errors.Is(context.Cause(ctx), errCorrected) {
		ending, final = []job.Event{job.Interrupted{Ending: job.Ending(errSurvivors)}}, true
	} else if err := cmp.Or(context.Cause(ctx), stepErr); err != nil {
		ending = []job.Event{job.Interrupted{Ending: d.ending(err)}}
	}
	err := d.conclude(ctx, ending, final)
	if errors.Is(err, errAhead) {
		if err = d.finishAhead(false); err == nil {
			err = d.conclude(ctx, ending, final)
		}
	}
	return err
}

// conclude stores the buffered events and the step's consequences for the batch. It then applies ending, if
// the job is still running.
func (d *driver) conclude(ctx context.Context, ending []job.Event, final bool) error {
	return d.update(ctx, func(ctx context.Context, tx *engine.Tx, j *job.Job) error {
		if j.Dispatch.Corrected && !final && j.Disposal != job.Uncertain {
			ending = []job.Event{job.Redirected{}}
		}
		if d.moves != nil && !j.Dispatch.Corrected {
			batch, err := tx.Batch(ctx, j.Batch)
			if err != nil {
				return err
			}
			batch[slices.Index(job.IDs(batch), j.ID)] = j
			if err := tx.Move(ctx, d.moves(batch, j)); err != nil {
				return err
			}
		}
		if j.State == job.Running {
			if err := tx.Apply(ctx, j, ending...); err != nil {
				return err
			}
		}
		if j.State != job.Running && d.ahead != nil {
			return errAhead
		}
		return nil
	})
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
	detail := runner.Clean(d.Redactor(d.job))(failure.Message)
	return job.Ending{State: job.Failed, Reason: job.Internal, Detail: detail, Hint: failure.Hint}
}

// record stores the buffered events, and then the given ones.
func (d *driver) record(ctx context.Context, events ...job.Event) error {
	return d.update(ctx, func(ctx context.Context, tx *engine.Tx, j *job.Job) error { return tx.Apply(ctx, j, events...) })
}

// update stores the buffered events, and then calls change in the same transaction. It does so even if ctx has
// ended.
func (d *driver) update(ctx context.Context, change func(context.Context, *engine.Tx, *job.Job) error) error {
	ctx = context.WithoutCancel(ctx)
	j, err := d.Update(ctx, d.job, func(tx *engine.Tx, j *job.Job) error {
		if !d.owns(j) {
			return fmt.Errorf("the job is %s, and no longer this supervisor's", j.State)
		}
		seen := lists.Filter(d.seen, func(e job.Event) bool { return !j.Dispatch.Corrected || !isReply(e) })
		if err := tx.Apply(ctx, j, seen...); err != nil {
			return err
		}
		return change(ctx, tx, j)
	})
	if err == nil {
		d.job, d.seen, d.moves = j, nil, nil
	}
	return err
}

// isReply reports whether e is a worker's reply. A revision that arrives during the turn makes the reply
// obsolete.
func isReply(e job.Event) bool {
	switch e.(type) {
	case job.Replied, job.Reviewed, job.Unreviewed:
		return true
	}
	return false
}
