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

	"github.com/gofrs/flock"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"golang.org/x/sync/semaphore"

	"remit/internal/contract"
	"remit/internal/fault"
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

// A host is a [Worker] at work.
type host struct {
	Worker
	*Fleet
	id    job.MachineID
	slots *semaphore.Weighted
	// up ends when the worker is to stop.
	up context.Context

	mu     sync.Mutex
	guests map[job.ID]*guest
}

// Serve takes jobs until ctx ends. It then stops those that it has, which are
// lost to their supervisors, and returns once their processes are gone.
func (f *Fleet) Serve(ctx context.Context, w Worker) error {
	id, unlock, err := identify(w.Runner.Dirs.Data)
	if err != nil {
		return err
	}
	defer unlock()
	ctx, quit := context.WithCancelCause(ctx)
	defer quit(nil)
	h := &host{Worker: w, Fleet: f, id: id, slots: semaphore.NewWeighted(int64(w.Slots)), up: ctx, guests: map[job.ID]*guest{}}
	// The machine's own queue has no limit, or a job that waits there for a slot
	// would hold up the steps of those that have one.
	for queue, limit := range map[string]int{anyMachine: w.Slots, queueOf(id): 0} {
		poller := worker.New(f.temporal, queue, worker.Options{
			DisableWorkflowWorker: true, MaxConcurrentActivityExecutionSize: limit, WorkerStopTimeout: stopTime, OnFatalError: quit,
		})
		poller.RegisterActivityWithOptions(h.hold, activity.RegisterOptions{Name: holdActivity})
		poller.RegisterActivityWithOptions(h.take, activity.RegisterOptions{Name: takeActivity})
		if err := poller.Start(); err != nil {
			return fmt.Errorf("poll the task queue %s: %w", queue, err)
		}
		defer poller.Stop()
	}
	if err := h.announce(ctx); err != nil {
		quit(err)
		return err
	}
	w.Log.Info("ready", "label", w.Label, "slots", w.Slots, "sandbox", w.Sandbox)
	for pause(ctx, rosterInterval) {
		if err := h.announce(ctx); err != nil && ctx.Err() == nil {
			w.Log.Warn("out of touch", "error", err)
		}
	}
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	_ = f.bucket.Delete(leaving, string(entryOf(id))) // Or else it expires.
	if _, fatal := errors.AsType[serviceerror.ServiceError](context.Cause(ctx)); fatal {
		return fmt.Errorf("poll for work: %w", context.Cause(ctx))
	}
	return nil
}

// announce renews the machine's entry in the roster, if it reaches the server.
func (h *host) announce(ctx context.Context) error {
	if err := h.ping(ctx); err != nil {
		return err
	}
	h.mu.Lock()
	jobs := append([]job.ID{}, slices.Sorted(maps.Keys(h.guests))...)
	h.mu.Unlock()
	return entryOf(h.id).put(ctx, h.bucket, Machine{ID: h.id, Label: h.Label, Slots: h.Slots, Jobs: jobs, Sandbox: h.Sandbox, SeenAt: time.Now().UTC()})
}

// identify returns the id that goes with a data directory, and keeps other
// workers out of that until unlock is called.
func identify(data string) (id job.MachineID, unlock func(), err error) {
	dir := filepath.Join(data, fleetDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if held, err := lock.TryLock(); err != nil {
		return "", nil, fmt.Errorf("lock %s: %w", dir, err)
	} else if !held {
		return "", nil, fault.New(fault.Conflict, "another worker uses %s", data).WithHint("give that one more slots, or this one its own REMIT_HOME")
	}
	file := filepath.Join(dir, "id")
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 {
		text = []byte(newID())
		err = os.WriteFile(file, text, 0o600)
	}
	if err != nil {
		return "", nil, errors.Join(err, lock.Close())
	}
	return job.MachineID(text), func() { lock.Close() }, nil
}
