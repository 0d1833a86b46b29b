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
	"go.temporal.io/sdk/worker"
	"golang.org/x/sync/semaphore"

	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/filelock"
	"remit/internal/job"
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

// A host is a [Worker] while it serves a fleet.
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
	// Wait until every slot is free. The machine's own queue is still served meanwhile, so that a
	// job's next step is told of the shutdown.
	return errors.Join(err, h.slots.Acquire(context.WithoutCancel(ctx), int64(w.Slots)))
}

// poll runs up to limit activities of a task queue at once, or any number if it is 0.
func (h *host) poll(queue string, limit int, fatal func(error)) (worker.Worker, error) {
	poller := worker.New(h.temporal, queue, worker.Options{
		DisableWorkflowWorker:              true,
		MaxConcurrentActivityExecutionSize: limit,
		WorkerStopTimeout:                  stopTime,
		OnFatalError:                       fatal,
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
	_ = h.bucket.Delete(leaving, string(entryOf(h.id))) // If this fails, the entry expires.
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

// identify returns the machine id that is stored in a data directory, and creates one if there is
// none. It locks other workers out of the directory until unlock is called.
func identify(data string) (id job.MachineID, unlock func(), err error) {
	dir := filepath.Join(data, fleetDir)
	unlock, err = filelock.Try(filepath.Join(dir, "lock"))
	if errors.Is(err, filelock.ErrHeld) {
		return "", nil, fault.New(fault.Conflict, "another worker uses %s", data).
			WithHint("give that one more slots, or this one its own REMIT_HOME")
	}
	if err != nil {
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

// Temporal's history records the error of an activity, so these say nothing about the job.
var (
	errNoSeat = errors.New("the machine no longer holds the seat")
	errBegun  = errors.New("the machine has begun that step before")
	errBucket = errors.New("the bucket failed")
)
