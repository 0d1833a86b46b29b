package service

import (
	"context"
	"errors"
	"slices"
	"time"

	"remit/internal/api"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/store"
)

// waitPace returns how often a waiter looks at the given number of jobs.
func waitPace(jobs int) store.Pace {
	gap := time.Duration(1+jobs/25) * 25 * time.Millisecond
	return store.Pace{Gap: gap, Idle: max(400*time.Millisecond, 2*gap)}
}

// Forever is the timeout of a wait that has none.
const Forever time.Duration = -1

var errWaitedEnough = errors.New("the wait ran out of time")

// Wait returns a job once it rests, or as it is when the timeout has passed.
// Meanwhile it passes the job to watch, if that is not nil, when it changes
// and a few times a second.
func (s *Service) Wait(ctx context.Context, ref string, timeout time.Duration, watch func(api.Job)) (api.Job, error) {
	h, j, err := s.find(ctx, ref)
	if err != nil {
		return api.Job{}, err
	}
	var latest api.Job
	err = await(ctx, h, waitPace(1), timeout, func() (bool, error) {
		if j, err = reread(ctx, h, j.ID); err != nil {
			return false, err
		}
		if latest, err = s.viewInPlace(ctx, h, j); err == nil && watch != nil {
			watch(latest)
		}
		return !j.State.Active(), err
	})
	return latest, err
}

// reread returns a job as it is now, which is lost if its supervisor has just died.
func reread(ctx context.Context, h *host.Host, id job.ID) (*job.Job, error) {
	j, err := h.Store.Job(ctx, id)
	if err != nil {
		return nil, err
	}
	return h.Current(ctx, j)
}

// await calls look at least once, and until it is done or the timeout has passed.
func await(ctx context.Context, h *host.Host, pace store.Pace, timeout time.Duration, look func() (bool, error)) error {
	if timeout != Forever {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, errWaitedEnough)
		defer cancel()
	}
	if err := h.Store.Await(ctx, pace, look); !errors.Is(err, errWaitedEnough) {
		return err
	}
	return nil
}

// An Arrival is the job that [Service.WaitAny] has picked, with the others that are still open.
type Arrival struct {
	Job    api.Job
	Others []job.ID
}

// WaitAny waits for several jobs and batches. It returns the first job that needs someone, which may be a
// parent that holds up a named job. A job that has ended counts too, unless only its batch was named.
//
// After the timeout it returns a job that is still active. Meanwhile it passes that job to watch, as
// [Service.Wait] does.
func (s *Service) WaitAny(
	ctx context.Context, refs []string, timeout time.Duration, watch func(api.Job),
) (Arrival, error) {
	var w waiter
	for _, ref := range refs {
		if err := w.add(ctx, s, ref); err != nil {
			return Arrival{}, err
		}
	}
	var first *job.Job
	var others []job.ID
	err := await(ctx, w.host, waitPace(w.size), timeout, func() (bool, error) {
		jobs, err := w.read(ctx)
		if err != nil {
			return false, err
		}
		all, err := views(ctx, w.host, jobs)
		if err != nil {
			return false, err
		}
		i := w.pick(all)
		open := lists.Filter(all, func(j api.Job) bool { return j.ID != all[i].ID && w.isOpen(j) })
		first, others = jobs[i], lists.Map(open, func(j api.Job) job.ID { return j.ID })
		watch(all[i])
		return !first.State.Active(), nil
	})
	if err != nil {
		return Arrival{}, err
	}
	v, err := s.viewInPlace(ctx, w.host, first)
	return Arrival{Job: v, Others: others}, err
}

// A waiter is one call of [Service.WaitAny].
type waiter struct {
	host    *host.Host
	named   []job.ID
	batches []job.BatchID
	size    int
}

func (w *waiter) add(ctx context.Context, s *Service, ref string) error {
	if IsBatch(ref) {
		h, jobs, err := s.findBatch(ctx, ref)
		w.host = h
		w.batches = append(w.batches, job.BatchID(ref))
		w.size += len(jobs)
		return err
	}
	h, j, err := s.find(ctx, ref)
	if err == nil {
		w.host = h
		w.named = append(w.named, j.ID)
		w.size++
	}
	return err
}

// read returns the jobs as they are now, each once, and then the parents that any of them waits for.
func (w *waiter) read(ctx context.Context) (jobs []*job.Job, err error) {
	listed := map[job.ID]bool{}
	add := func(more ...*job.Job) {
		for _, j := range more {
			if !listed[j.ID] {
				listed[j.ID] = true
				jobs = append(jobs, j)
			}
		}
	}
	if err := w.host.Reconcile(ctx); err != nil {
		return nil, err
	}
	for _, id := range w.named {
		j, err := reread(ctx, w.host, id)
		if err != nil {
			return nil, err
		}
		add(j)
	}
	for _, id := range w.batches {
		batch, err := w.host.Store.Batch(ctx, id)
		if err != nil {
			return nil, err
		}
		add(batch...)
	}
	for i := 0; i < len(jobs); i++ { //nolint:intrange // The list grows.
		j := jobs[i]
		heldUp := j.State == job.Ready || j.Dispatch.Awaits.OnParents() || j.Reason == job.DependencyFailed
		if !heldUp || lists.All(j.ParentIDs(), func(id job.ID) bool { return listed[id] }) {
			continue
		}
		parents, err := w.host.Store.Parents(ctx, j)
		if err != nil {
			return nil, err
		}
		// The job needs its parents delivered before it begins, and accepted before it is accepted.
		holdsUp := func(p *job.Job) bool { return !p.Delivered() || j.State == job.Ready && !p.State.Final() }
		add(lists.Filter(parents, holdsUp)...)
	}
	return jobs, nil
}

// isOpen reports whether the caller has yet to hear of j, or to act on it.
func (w *waiter) isOpen(j api.Job) bool { return j.Next != nil || slices.Contains(w.named, j.ID) }

// pick returns the index of the job to report: the first that needs someone or has ended, or else an active
// one.
func (w *waiter) pick(all []api.Job) int {
	for _, comesUp := range []func(api.Job) bool{
		func(j api.Job) bool { return j.NeedsSomeone() && j.Next.Tool != nil || j.Next == nil && w.isOpen(j) },
		api.Job.NeedsSomeone, // The step is the owner's.
		func(j api.Job) bool { return j.State == job.Running },
		func(j api.Job) bool { return j.State.Active() },
		w.isOpen,
	} {
		if i := slices.IndexFunc(all, comesUp); i >= 0 {
			return i
		}
	}
	return len(all) - 1
}

// Following lists the jobs that come after one, and that have a next step.
func (s *Service) Following(ctx context.Context, id job.ID) ([]job.ID, error) {
	h, err := s.host(ctx)
	if err != nil {
		return nil, err
	}
	children, err := h.Store.Children(ctx, id)
	return job.IDs(lists.Filter(children, func(j *job.Job) bool { return j.Advice(nil).Verb != "" })), err
}
