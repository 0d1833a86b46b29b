package fleet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"golang.org/x/sync/semaphore"

	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/filelock"
	"remit/internal/job"
	"remit/internal/redact"
	"remit/internal/runner"
)

// A Worker lends this machine to the fleet, with its own OpenCode login,
// sandbox, profiles and data directory.
type Worker struct {
	Runner *runner.Runner
	// Sandbox is the level that was proved for Runner.
	Sandbox contract.Confinement
	Label   string
	Slots   int
	Log     *slog.Logger
}

// A host is a [Worker] at work.
type host struct {
	Worker
	*Fleet
	id    job.MachineID
	slots *semaphore.Weighted
	// up ends when the worker is to stop.
	up context.Context

	mu   sync.Mutex
	jobs map[job.ID]*seatedJob
}

// Serve takes jobs until ctx ends. It then stops those that it has, and returns
// once each has handed its work back, or has outlasted its lease.
func (f *Fleet) Serve(ctx context.Context, w Worker) error {
	id, unlock, err := identify(w.Runner.Dirs.Data)
	if err != nil {
		return err
	}
	defer unlock()
	ctx, quit := context.WithCancelCause(ctx)
	defer quit(nil)
	h := &host{
		Worker: w, Fleet: f, id: id, up: ctx,
		slots: semaphore.NewWeighted(int64(w.Slots)), jobs: map[job.ID]*seatedJob{},
	}
	// The machine's own queue has no limit, or a job that waits there for a slot
	// would hold up the steps of those that have one.
	own, err := h.poll(queueOf(id), 0, quit)
	if err != nil {
		return err
	}
	defer own.Stop()
	common, err := h.poll(anyMachine, w.Slots, quit)
	if err != nil {
		return err
	}
	err = h.stayListed(ctx)
	quit(err)
	common.Stop()
	// Its own queue is still served, so that a job's next step hears of the shutdown.
	return errors.Join(err, h.slots.Acquire(context.WithoutCancel(ctx), int64(w.Slots)))
}

// poll runs up to limit activities of a task queue at once, or any number if it is 0.
func (h *host) poll(queue string, limit int, fatal func(error)) (worker.Worker, error) {
	poller := worker.New(h.temporal, queue, worker.Options{
		DisableWorkflowWorker: true, MaxConcurrentActivityExecutionSize: limit, WorkerStopTimeout: stopTime, OnFatalError: fatal,
	})
	poller.RegisterActivityWithOptions(h.hold, activity.RegisterOptions{Name: holdActivity})
	poller.RegisterActivityWithOptions(h.take, activity.RegisterOptions{Name: takeActivity})
	if err := poller.Start(); err != nil {
		return nil, fmt.Errorf("poll the task queue %s: %w", queue, err)
	}
	return poller, nil
}

// stayListed keeps the machine in the roster until ctx ends.
func (h *host) stayListed(ctx context.Context) error {
	if err := h.announce(ctx); err != nil {
		return err
	}
	h.Log.Info("ready", "label", h.Label, "slots", h.Slots, "sandbox", h.Sandbox)
	for pause(ctx, rosterInterval) {
		if err := h.announce(ctx); err != nil && ctx.Err() == nil {
			h.Log.Warn("out of touch", "error", err)
		}
	}
	h.Log.Info("shutting down")
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	_ = h.bucket.Delete(leaving, string(entryOf(h.id))) // Or else it expires.
	if _, fatal := errors.AsType[serviceerror.ServiceError](context.Cause(ctx)); fatal {
		return fmt.Errorf("poll for work: %w", context.Cause(ctx))
	}
	return nil
}

// announce renews the machine's entry in the roster, if it reaches the server.
func (h *host) announce(ctx context.Context) error {
	server, err := h.server(ctx)
	if err != nil {
		return err
	}
	h.mu.Lock()
	jobs := append([]job.ID{}, slices.Sorted(maps.Keys(h.jobs))...)
	h.mu.Unlock()
	m := Machine{ID: h.id, Label: h.Label, Slots: h.Slots, Jobs: jobs, Sandbox: h.Sandbox, SeenAt: time.Now().UTC()}
	return entryOf(h.id).put(ctx, h.bucket, entry{m, server})
}

// identify returns the id that goes with a data directory, and keeps other
// workers out of that until unlock is called.
func identify(data string) (id job.MachineID, unlock func(), err error) {
	dir := filepath.Join(data, fleetDir)
	if unlock, err = filelock.Try(filepath.Join(dir, "lock")); errors.Is(err, filelock.ErrHeld) {
		return "", nil, fault.New(fault.Conflict, "another worker uses %s", data).
			WithHint("give that one more slots, or this one its own REMIT_HOME")
	} else if err != nil {
		return "", nil, err
	}
	file := filepath.Join(dir, "id")
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 {
		text = []byte(newID())
		err = os.WriteFile(file, text, 0o600)
	}
	if err != nil {
		unlock()
	}
	return job.MachineID(text), unlock, err
}

// The errors of activities go into the history, so they tell nothing of a job.
var (
	errNoSeat = errors.New("the machine no longer holds the seat")
	errBegun  = errors.New("the machine has begun that step before")
	errBucket = errors.New("the bucket failed")
)

// treesToOffer is how many trees a machine names that a base may resemble.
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

// hold is the activity that keeps a slot for a job, until its supervisor no
// longer wants it or no longer says so.
func (h *host) hold(ctx context.Context, t ticket) error {
	token := activity.GetInfo(ctx).TaskToken
	free := h.slots.TryAcquire(1)
	if !free && t.Queue == anyMachine {
		return h.passOn(ctx, token)
	}
	leased, end := context.WithCancel(context.WithoutCancel(h.up))
	defer end()
	// A shutdown turns away a job that waits. One that has a seat keeps it until
	// its supervisor has heard, and has taken its work.
	seated := context.AfterFunc(h.up, end)
	defer seated()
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
	if !seated() {
		return errNoSeat
	}
	if err := t.Seat.grant().put(leased, h.bucket, h.grant(c)); err != nil {
		h.Log.Warn("cannot grant a seat", "job", c.Job, "error", err)
		return errBucket
	}
	<-leased.Done()
	return nil
}

// passOn hands a job back to the fleet, since the slot that Temporal took for
// free has gone to a job that came back to this machine. The activity keeps
// running until one is free, which keeps Temporal from sending another.
func (h *host) passOn(ctx context.Context, token []byte) error {
	if err := h.temporal.CompleteActivity(ctx, token, nil, nil); err != nil {
		return errNoSeat
	}
	if h.slots.Acquire(h.up, 1) == nil {
		h.slots.Release(1)
	}
	return activity.ErrResultPending
}

// turnAway hands a job back to the fleet, and keeps its slot for a while longer:
// one that came free at once would draw every waiting job here.
func (h *host) turnAway(ctx context.Context, token []byte, rest time.Duration) error {
	_ = h.temporal.CompleteActivity(ctx, token, nil, errBucket) // Or else its heartbeats are missed.
	pause(h.up, rest)
	return activity.ErrResultPending
}

// beat sends an activity's heartbeats, and calls stop once it is cancelled or
// over. The SDK's own would also stop it at the first one that fails.
func (h *host) beat(ctx context.Context, token []byte, stop func()) {
	for pause(ctx, beatInterval) {
		err := h.temporal.RecordActivityHeartbeat(ctx, token)
		if _, over := errors.AsType[*serviceerror.NotFound](err); over || temporal.IsCanceledError(err) {
			stop()
		}
	}
}

// keepAsking asks whether a seat is wanted, and calls agreed at each yes. It
// calls end at a no, or once the last yes is too old.
func (h *host) keepAsking(ctx context.Context, t ticket, agreed, end func()) {
	// Until the first yes nothing runs, so giving up early costs only a new claim.
	deadline := time.AfterFunc(t.LostAfter/3, end)
	defer deadline.Stop()
	for {
		asked := time.Now()
		// One that got lost must leave time for another.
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

// register notes j, once any earlier seat of its job has ended.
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
		g.Refusal = fault.New(fault.Unavailable, "it runs another version of remit-fleet").WithHint("install the same one on every machine")
		return g
	}
	r, repo := h.runnerFor(c)
	_, g.HasProfile = r.User.Profile(c.Profile, repo)
	var staffErr, treesErr error
	g.Staff, staffErr = r.Staff(h.up, c.Model, c.ReviewModel)
	g.Has, treesErr = r.Project(repo).Latest(treesToOffer)
	if err := errors.Join(staffErr, treesErr, os.MkdirAll(repo, 0o700)); err != nil {
		g.Refusal = redactError(err, r.Redactor(repo, contract.Policy{}))
	}
	return g
}

// redactError returns err as it may leave this machine.
func redactError(err error, r redact.Redactor) *fault.Error {
	failure, clean := fault.From(err), runner.Clean(r)
	return &fault.Error{Code: failure.Code, Message: clean(failure.Message), Hint: clean(failure.Hint)}
}
