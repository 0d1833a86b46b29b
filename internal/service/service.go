// Package service has one method for each thing that can be asked of Remit.
// The command line and the MCP server are thin fronts on it, and show the
// values that it returns.
package service

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync"

	"remit/internal/config"
	"remit/internal/environ"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/opencode"
	"remit/internal/runner"
	"remit/internal/store"
	"remit/internal/supervisor"
	"remit/internal/workspace"
)

// A Service acts for one user in one directory. It is safe for concurrent use.
// It reads the user's settings anew for each call, since a server lives long.
type Service struct {
	dir        string
	environ    []string
	dirs       config.Dirs
	executable string
	// progress is told of slow preparations, such as an install.
	progress func(string)
	login    loginAnswer

	mu sync.Mutex
	db *store.Store // opened on first use
}

// New returns a service for the user with the given environment, working in
// the absolute directory dir. It writes nothing. Where git is not on PATH, it
// calls [Service.AskLogin].
func New(dir string, env []string, progress func(string)) (*Service, error) {
	dirs, err := config.Locate(env)
	if err != nil {
		return nil, err
	}
	executable, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find Remit's executable: %w", err)
	}
	s := &Service{dir: dir, environ: env, dirs: dirs, executable: executable, progress: progress}
	s.environFor(context.Background(), "git")
	return s, nil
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

// Dir returns the directory that s works in.
func (s *Service) Dir() string { return s.dir }

// Dirs returns where Remit keeps its own files.
func (s *Service) Dirs() config.Dirs { return s.dirs }

func (s *Service) data() layout.Data { return layout.Data(s.dirs.Data) }

func (s *Service) getenv(name string) string { return environ.Get(s.environ, name) }

// UserConfig reads the user config.
func (s *Service) UserConfig() (config.User, error) {
	return config.LoadUser(s.dirs.Config, s.getenv("HOME"))
}

// settings returns a runner with the user's settings, but without its tools.
// After an error it holds as many of them as could be read.
func (s *Service) settings() (*runner.Runner, error) {
	user, userErr := s.UserConfig()
	account, accountErr := opencode.LoadAccount(s.environ)
	return &runner.Runner{Dirs: s.dirs, User: user, Account: account, Environ: s.Environ()}, cmp.Or(userErr, accountErr)
}

func (s *Service) store(ctx context.Context) (*store.Store, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db == nil {
		db, err := store.Open(ctx, s.data().Database())
		if err != nil {
			return nil, err
		}
		s.db = db
	}
	return s.db, nil
}

// host opens the store and reconciles it, as everything that reads jobs must.
func (s *Service) host(ctx context.Context) (*supervisor.Host, error) {
	db, err := s.store(ctx)
	if err != nil {
		return nil, err
	}
	// A typo in a config file must not keep anyone from seeing or stopping jobs.
	r, _ := s.settings()
	h := &supervisor.Host{Store: db, Runner: r}
	return h, h.Reconcile(ctx)
}

// Last is the reference to the newest job of the current repository.
const Last = "last"

// find returns the job that ref names: an id, a unique prefix, or [Last].
func (s *Service) find(ctx context.Context, ref string) (*supervisor.Host, *job.Job, error) {
	h, err := s.host(ctx)
	if err != nil {
		return nil, nil, err
	}
	if IsBatch(ref) {
		return nil, nil, fault.New(fault.InvalidArgument, "%s is a batch, and this takes one job", ref).WithHint("remit show %s lists its jobs", ref)
	}
	if ref != Last {
		j, err := h.Store.JobByPrefix(ctx, ref)
		return h, j, err
	}
	source, err := workspace.FindSource(ctx, s.dir)
	if err != nil {
		return nil, nil, err
	}
	jobs, err := h.Store.Jobs(ctx, store.JobFilter{Repo: source.Root, Limit: 1})
	if err != nil {
		return nil, nil, err
	}
	if len(jobs) == 0 {
		return nil, nil, fault.New(fault.NotFound, "%s has no jobs yet", source.Root).WithHint(`start one with remit run "…"`)
	}
	return h, jobs[0], nil
}
