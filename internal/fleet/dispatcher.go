package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"remit/internal/job"
	"remit/internal/runner"
)

// A Dispatcher is a supervisor's side of the fleet. It connects when it is
// first asked for a seat, and lasts as long as its process. The zero value is
// ready for concurrent use.
type Dispatcher struct {
	mu    sync.Mutex
	fleet *Fleet
	// queue is the task queue of the dispatcher's workflows. No other process serves it.
	queue string
	seats sync.Map // from the id of each seat that is wanted, to its *lease
}

func newID() string { return strings.ToLower(rand.Text()[:12]) }

func (d *Dispatcher) connect(ctx context.Context, local *runner.Runner) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.fleet != nil {
		return nil
	}
	f, err := Connect(ctx, local.User.Fleet)
	if err != nil {
		return err
	}
	d.queue = "remit-supervisor-" + newID()
	// The long timeout keeps the SDK from taking a slow, busy machine for a deadlock.
	w := worker.New(f.temporal, d.queue, worker.Options{
		LocalActivityWorkerOnly:  true,
		DeadlockDetectionTimeout: time.Minute,
	})
	w.RegisterWorkflowWithOptions(d.seatFlow, workflow.RegisterOptions{Name: seatWorkflow})
	w.RegisterWorkflowWithOptions(stepFlow, workflow.RegisterOptions{Name: stepWorkflow})
	if err := w.Start(); err != nil {
		f.Close()
		return fmt.Errorf("serve the fleet's workflows: %w", err)
	}
	d.fleet = f
	return nil
}

// errNotSeated means that a claim led to no seat. Nothing has run, so it is safe to claim again.
var errNotSeated = errors.New("no machine took the job")

// Seat is a [runner.Seater]. It waits for the machine that last ran j while that machine is up, and
// otherwise for any machine. It fails once no machine is up.
func (d *Dispatcher) Seat(ctx context.Context, local *runner.Runner, j *job.Job) (runner.Seat, error) {
	if err := d.connect(ctx, local); err != nil {
		return runner.Seat{}, err
	}
	host, _ := os.Hostname() // It only keeps the caches of submitters apart.
	c := claim{
		Format: format, Job: j.ID, Origin: host + ":" + local.Dirs.Data, Repo: j.Repo,
		Profile: j.Contract.Policy.Profile, Model: j.Worker.Model, ReviewModel: j.Worker.ReviewModel,
	}
	var last job.MachineID
	if j.HasWorkspace || j.Worker.Session != "" {
		last = j.Remote.Machine
	}
	wait := &seatWait{looked: time.Now(), sawWorker: time.Now()}
	unfit := map[job.MachineID]bool{}
	fit := func(m Machine) bool { return !unfit[m.ID] }
	for {
		if last != "" && !d.fleet.isUp(ctx, last) {
			last = ""
		}
		s := d.newSeat(ctx, local, c)
		if err := s.await(ctx, last, wait); err != nil {
			s.leave()
			if errors.Is(err, errNotSeated) {
				continue
			}
			return runner.Seat{}, err
		}
		objection := s.objection(j)
		if objection == nil {
			return s.describe(), nil
		}
		s.leave()
		// A machine that refuses every job is always free, and so answers first. Wait for the others.
		unfit[s.grant.Machine] = true
		last = ""
		if up, _ := d.fleet.Machines(ctx); !slices.ContainsFunc(up, fit) || !pause(ctx, rosterInterval) {
			return runner.Seat{}, objection
		}
	}
}

// start starts a workflow, and retries until ctx ends. That is safe, since the server accepts each id only once.
func (d *Dispatcher) start(ctx context.Context, name, id string, t ticket) (run client.WorkflowRun, err error) {
	options := client.StartWorkflowOptions{
		ID: id, TaskQueue: d.queue, WorkflowExecutionTimeout: abandonAfter,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
	}
	err = retry(ctx, func() error {
		run, err = d.fleet.temporal.ExecuteWorkflow(ctx, options, name, t)
		return err
	})
	return run, err
}

// outcome waits for a workflow to end, and returns its error. It outlasts outages of the server.
func outcome(ctx context.Context, run client.WorkflowRun) error {
	for {
		err := run.Get(ctx, nil)
		if _, ended := errors.AsType[*temporal.WorkflowExecutionError](err); err == nil || ended {
			return err
		}
		if !pause(ctx, beatInterval) {
			return context.Cause(ctx)
		}
	}
}

const (
	// pollInterval is how often the bucket is asked for what a worker will write.
	pollInterval = 100 * time.Millisecond
	// leaveTimeout bounds the tidying up after a seat, which nothing depends on.
	leaveTimeout = 3 * time.Second
)
