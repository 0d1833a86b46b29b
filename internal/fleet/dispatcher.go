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

	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/redact"
	"remit/internal/runner"
)

// A Dispatcher is a supervisor's side of the fleet. It connects when it is
// first asked for a seat, and lasts as long as its process. The zero value is
// ready for concurrent use.
type Dispatcher struct {
	mu    sync.Mutex
	fleet *Fleet
	// queue is the task queue of its workflows, which nobody else serves.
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
	// A busy laptop must not pass for a deadlock.
	w := worker.New(f.temporal, d.queue, worker.Options{LocalActivityWorkerOnly: true, DeadlockDetectionTimeout: time.Minute})
	w.RegisterWorkflowWithOptions(d.seatFlow, workflow.RegisterOptions{Name: seatWorkflow})
	w.RegisterWorkflowWithOptions(stepFlow, workflow.RegisterOptions{Name: stepWorkflow})
	if err := w.Start(); err != nil {
		f.Close()
		return fmt.Errorf("serve the fleet's workflows: %w", err)
	}
	d.fleet = f
	return nil
}

// errNotSeated ends a claim that led to no seat, and so to no work.
var errNotSeated = errors.New("no machine took the job")

// Seat is a [runner.Seater]. It waits for the machine that had j last, for as
// long as that is up, and else for any. It gives up once none is up.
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
	unfit, wait := map[job.MachineID]bool{}, &seatWait{looked: time.Now(), sawWorker: time.Now()}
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
		// A machine that takes no job is always free, so it must not decide for the others.
		unfit[s.grant.Machine], last = true, ""
		if up, _ := d.fleet.Machines(ctx); !slices.ContainsFunc(up, fit) || !pause(ctx, rosterInterval) {
			return runner.Seat{}, objection
		}
	}
}

// start starts a workflow. Since an id serves only once, trying again is safe.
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

// outcome waits for a workflow to end, however often the server goes away.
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

// await claims the seat, of one machine or if that is empty of any, and waits
// for the grant.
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

// objection returns why the machine that has answered cannot take j, if it cannot.
func (s *seat) objection(j *job.Job) error {
	err := s.grant.Sandbox.MayRun(j.Contract.Checks)
	switch mode := s.local.User.Sandbox; {
	case s.grant.Refusal != nil:
		err = s.grant.Refusal
	case config.DemandsSandbox(mode) && s.grant.Sandbox == contract.Unconfined:
		err = fault.New(fault.Unavailable, "it has no sandbox, and your config says sandbox = %q", mode).WithHint("remit doctor, on that machine, says why")
	case err == nil:
		return nil
	}
	why := fault.From(err)
	return fault.New(why.Code, "machine %s cannot take the job: %w", s.grant.Label, why).WithHint("%s", why.Hint)
}

func (s *seat) describe() runner.Seat {
	g := s.grant
	return runner.Seat{
		Steps: s, Machine: g.Machine, Label: g.Label, Sandbox: g.Sandbox, Staff: g.Staff, HasProfile: g.HasProfile,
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

// lost gives the machine up, and names what it was that went away.
func (s *seat) lost(ctx context.Context, ended, readErr error) error {
	lost := &runner.LostError{Why: fmt.Sprintf("its machine, %s, died or was cut off", s.grant.Label), StopsBy: s.lease.end()}
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	if failure, ok := errors.AsType[*temporal.ApplicationError](ended); readErr != nil || ok && failure.Message() == errBucket.Error() {
		lost.Why = fmt.Sprintf("the bucket at %s failed, here or on machine %s", s.settings.Bucket, s.grant.Label)
	} else if _, err := s.server(ctx); err != nil {
		lost.Why = err.Error()
	}
	return lost
}

// A lease is a supervisor's record of how long a worker may go on. It is never
// shorter than the worker's own, which counts from before each question.
type lease struct {
	length time.Duration

	// ctx ends when the lease does, for good.
	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex
	renewed time.Time
	timer   *time.Timer // nil until a worker has asked
}

func newLease(ctx context.Context, length time.Duration) *lease {
	l := &lease{length: length}
	l.ctx, l.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return l
}

// renew extends the lease, unless it has ended.
func (l *lease) renew() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return false
	}
	l.renewed = time.Now()
	if l.timer == nil {
		l.timer = time.AfterFunc(l.length, l.cancel)
	}
	l.timer.Reset(l.length)
	return true
}

// end ends the lease, and returns the time by which the worker's processes
// will be gone even if it hears of nothing.
func (l *lease) end() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cancel()
	return l.renewed.Add(l.length + stopTime).UTC().Round(0)
}
