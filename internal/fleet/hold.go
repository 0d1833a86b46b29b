package fleet

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/redact"
	"remit/internal/runner"
)

// treesToOffer is how many of its latest trees a machine lists in a grant. The submitter sends only
// what these lack.
const treesToOffer = 16

// A seatedJob is a job that has a seat here.
type seatedJob struct {
	seat  seatID
	claim claim
	// leased ends with the seat, and so stops its step.
	leased context.Context
	// working is held during a step, and guards begun.
	working sync.Mutex
	// begun is the number of the latest step that has begun.
	begun int
	gone  chan struct{}
}

// hold is the activity that keeps a slot for a job. It ends when the supervisor no longer wants the
// seat, or has stopped answering.
func (h *host) hold(ctx context.Context, t ticket) error {
	token := activity.GetInfo(ctx).TaskToken
	free := h.slots.TryAcquire(1)
	if !free && t.Queue == anyMachine {
		return h.passOn(ctx, token)
	}
	leased, end := context.WithCancel(context.WithoutCancel(h.up))
	defer end()
	// A shutdown ends the lease of a job that is still waiting. Calling ignoreShutdown cancels that: a
	// job with a seat keeps it until its supervisor has heard of the shutdown, and has collected the
	// work.
	ignoreShutdown := context.AfterFunc(h.up, end)
	defer ignoreShutdown()
	go h.beat(leased, token, end)
	agreed := make(chan struct{})
	go h.keepAsking(leased, t, sync.OnceFunc(func() { close(agreed) }), end)
	if !free && h.slots.Acquire(leased, 1) != nil {
		return errNoSeat
	}
	defer h.slots.Release(1)
	select {
	case <-agreed:
	case <-leased.Done():
		return errNoSeat
	}

	c, err := t.Seat.claim().get(leased, h.bucket)
	if err != nil {
		h.Log.Warn("cannot read a claim: the bucket is down, or is not the submitter's", "seat", t.Seat, "error", err)
		end()
		return h.turnAway(ctx, token, t.LostAfter)
	}
	j := &seatedJob{seat: t.Seat, claim: c, leased: leased, gone: make(chan struct{})}
	if !h.register(j) {
		return errNoSeat
	}
	defer h.unregister(j)
	if !ignoreShutdown() {
		return errNoSeat
	}
	if err := t.Seat.grant().put(leased, h.bucket, h.grant(c)); err != nil {
		h.Log.Warn("cannot grant a seat", "job", c.Job, "error", err)
		return errBucket
	}
	<-leased.Done()
	return nil
}

// passOn hands a job back to the fleet. Temporal sent it for a slot that has since gone to a job from
// this machine's own queue. passOn returns only once a slot is free, which keeps Temporal from sending
// another job.
func (h *host) passOn(ctx context.Context, token []byte) error {
	if err := h.temporal.CompleteActivity(ctx, token, nil, nil); err != nil {
		return errNoSeat
	}
	if h.slots.Acquire(h.up, 1) == nil {
		h.slots.Release(1)
	}
	return activity.ErrResultPending
}

// turnAway hands a job back to the fleet with a failure, and keeps the slot for the time rest. If the
// slot came free at once, every waiting job would be sent here and fail.
func (h *host) turnAway(ctx context.Context, token []byte, rest time.Duration) error {
	_ = h.temporal.CompleteActivity(ctx, token, nil, errBucket) // If this fails, the activity times out.
	pause(h.up, rest)
	return activity.ErrResultPending
}

// beat sends an activity's heartbeats, and calls stop once the activity is cancelled or over. The
// SDK's own heartbeats will not do: they stop the activity as soon as one fails.
func (h *host) beat(ctx context.Context, token []byte, stop func()) {
	for pause(ctx, beatInterval) {
		err := h.temporal.RecordActivityHeartbeat(ctx, token)
		if _, over := errors.AsType[*serviceerror.NotFound](err); over || temporal.IsCanceledError(err) {
			stop()
		}
	}
}

// keepAsking asks the supervisor, again and again, whether it wants the seat. It calls agreed at each
// yes. It calls end at a no, or once the last yes is too old.
func (h *host) keepAsking(ctx context.Context, t ticket, agreed, end func()) {
	// Until the first yes nothing runs, so giving up early costs only a new claim.
	deadline := time.AfterFunc(t.LostAfter/3, end)
	defer deadline.Stop()
	for {
		asked := time.Now()
		// A query that gets no answer must leave time for another.
		limited, cancel := context.WithTimeout(ctx, t.LostAfter/2)
		answer, err := h.temporal.QueryWorkflow(limited, string(t.Seat), "", wantedQuery)
		cancel()
		var wanted bool
		if err == nil && answer.Get(&wanted) == nil {
			if !wanted {
				end()
				return
			}
			deadline.Reset(t.LostAfter - time.Since(asked))
			agreed()
		}
		if !pause(ctx, t.LostAfter/10) {
			return
		}
	}
}

// register adds j to the machine's jobs, once any earlier seat of the same job has ended. It reports
// false if j's own seat ends first.
func (h *host) register(j *seatedJob) bool {
	for {
		h.mu.Lock()
		earlier := h.jobs[j.claim.Job]
		if earlier == nil {
			h.jobs[j.claim.Job] = j
		}
		h.mu.Unlock()
		if earlier == nil {
			h.Log.Info("job arrived", "job", j.claim.Job)
			return true
		}
		select {
		case <-earlier.gone:
		case <-j.leased.Done():
			return false
		}
	}
}

// unregister forgets j, once its step has ended.
func (h *host) unregister(j *seatedJob) {
	j.working.Lock()
	defer j.working.Unlock()
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.jobs, j.claim.Job)
	close(j.gone)
	h.Log.Info("job left", "job", j.claim.Job)
}

// grant says on what terms this machine takes a job, or why it does not.
func (h *host) grant(c claim) grant {
	g := grant{Machine: h.id, Label: h.Label, Data: h.Runner.Dirs.Data, Sandbox: h.Sandbox}
	if c.Format != format {
		g.Refusal = fault.New(fault.Unavailable, "it runs another version of remit-fleet").
			WithHint("install the same one on every machine")
		return g
	}
	r, repo := h.runnerFor(c)
	_, g.HasProfile = r.User.Profile(c.Profile, repo)
	var modelsErr, treesErr error
	g.Models, modelsErr = r.ChooseModels(h.up, c.Model, c.ReviewModel)
	g.Has, treesErr = r.Project(repo).Latest(treesToOffer)
	if err := errors.Join(modelsErr, treesErr, os.MkdirAll(repo, 0o700)); err != nil {
		g.Refusal = redactError(err, r.Redactor(repo, contract.Policy{}))
	}
	return g
}

// redactError returns err as it may leave this machine.
func redactError(err error, r redact.Redactor) *fault.Error {
	failure, clean := fault.From(err), runner.Clean(r)
	return &fault.Error{Code: failure.Code, Message: clean(failure.Message), Hint: clean(failure.Hint)}
}
