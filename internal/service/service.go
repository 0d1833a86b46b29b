// Package service has one method for each thing that can be asked of Remit.
// The command line and the MCP server are thin fronts on it, and show the
// values that it returns.
package service

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"remit/internal/api"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/land"
	"remit/internal/layout"
	"remit/internal/redact"
	"remit/internal/runner"
	"remit/internal/store"
	"remit/internal/supervisor"
	"remit/internal/workspace"
)

// A Service acts for one user on their machine. It is safe for concurrent use.
type Service struct {
	*host.Machine

	mu sync.Mutex
	db *store.Store // opened on first use
	// toldFull is true while the user knows that the disk is full.
	toldFull atomic.Bool
}

// New returns a service for the user of [host.NewMachine]. It writes nothing.
func New(dir string, environ []string, progress func(string)) (*Service, error) {
	m, err := host.NewMachine(dir, environ, progress)
	if err != nil {
		return nil, err
	}
	return &Service{Machine: m}, nil
}

// Close releases the store. Jobs go on.
func (s *Service) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db == nil {
		return nil
	}
	return s.db.Close()
}

func (s *Service) store(ctx context.Context) (*store.Store, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db == nil {
		db, err := store.Open(ctx, layout.Data(s.Dirs.Data).Database())
		if err != nil {
			return nil, err
		}
		s.db = db
	}
	s.db.KeepReserve()
	return s.db, nil
}

// host opens the store and reconciles it, as everything that reads jobs must.
func (s *Service) host(ctx context.Context) (*host.Host, error) {
	db, err := s.store(ctx)
	if err != nil {
		return nil, err
	}
	// A typo in a config file must not keep anyone from seeing or stopping jobs.
	r, _ := s.Settings()
	h := host.New(db, r)
	if err := h.Upgrade(ctx); err != nil {
		// With a full disk, say, the owner still needs gc.
		s.Progress("The store keeps its earlier format for now: " + fault.From(err).Message)
	}
	err = h.Reconcile(ctx)
	full := db.DiskFull()
	if told := s.toldFull.Swap(full); full && !told {
		s.Progress(redact.Printable("The disk is full: " + h.Holdings(ctx).String()))
	}
	return h, err
}

// Last is the reference to the newest job of the current repository.
const Last = "last"

// find returns the job that ref names: an id, a unique prefix, or [Last].
func (s *Service) find(ctx context.Context, ref string) (h *host.Host, j *job.Job, err error) {
	if h, err = s.host(ctx); err != nil {
		return nil, nil, err
	}
	switch {
	case IsBatch(ref):
		err = fault.New(fault.InvalidArgument, "%s is a batch, and this takes one job", ref).
			WithHint("remit show %s lists its jobs", ref)
	case ref == Last:
		j, err = s.last(ctx, h)
	default:
		j, err = h.Store.JobByPrefix(ctx, ref)
	}
	if err == nil {
		err = s.follow(ctx, h, j.Contract.Mission)
	}
	if err != nil {
		return nil, nil, err
	}
	land.Settle(ctx, h, j)
	j, err = h.Current(ctx, j)
	return h, j, err
}

func (s *Service) last(ctx context.Context, h *host.Host) (*job.Job, error) {
	source, err := workspace.FindSource(ctx, s.Dir)
	if err != nil {
		return nil, err
	}
	filter, err := jobsOf(ctx, h, source)
	if err != nil {
		return nil, err
	}
	filter.Limit = 1
	jobs, err := h.Store.Jobs(ctx, filter)
	if err != nil {
		return nil, err
	}
	if len(jobs) == 0 {
		return nil, fault.New(fault.NotFound, "%s has no jobs yet", source.Root).
			WithHint(`start one with remit run "…"`)
	}
	return jobs[0], nil
}

// supervised starts a supervisor that runs jobs as r would, completes its description s, and passes that to
// assign, which dispatches jobs to it.
func supervised(r *runner.Runner, s job.Supervisor, assign func(job.Supervisor) error) error {
	spawned, err := supervisor.Spawn(r)
	if err != nil {
		return err
	}
	defer spawned.Release()
	s.ID, s.PID = spawned.ID, spawned.PID
	s.Capacity = r.User.Parallel
	s.Fleet = r.Supervisor != ""
	s.Format = store.Format
	return assign(s)
}

// onJob calls do with the job that ref names, and returns it as do left it.
func (s *Service) onJob(ctx context.Context, ref string, do func(*host.Host, *job.Job) error) (api.Job, error) {
	h, j, err := s.find(ctx, ref)
	if err == nil {
		err = do(h, j)
	}
	if err != nil {
		return api.Job{}, err
	}
	return s.show(ctx, h, j.ID)
}

// onLockedJob is [Service.onJob], with the job's lock held.
func (s *Service) onLockedJob(ctx context.Context, ref string, do func(*host.Host, *job.Job) error) (api.Job, error) {
	return s.onJob(ctx, ref, func(h *host.Host, j *job.Job) error {
		return h.WithJob(ctx, j.ID, func(j *job.Job) error { return do(h, j) })
	})
}

func now() time.Time { return time.Now().UTC().Round(0) }
