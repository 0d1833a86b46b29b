package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/workspace"
)

// A DiffRequest shapes a job's diff.
type DiffRequest struct {
	// Paths restricts it to these files and directories.
	Paths []change.Path
	// Binary includes the content of binary files, so that git apply takes it.
	Binary bool
}

// Diff writes the change from a job's base to its latest snapshot. It leaves
// out the files in which the change adds a credential, and says so.
func (s *Service) Diff(ctx context.Context, w io.Writer, ref string, req DiffRequest) (Job, error) {
	h, j, err := s.find(ctx, ref)
	if err != nil {
		return Job{}, err
	}
	if j.State == job.Discarded {
		return Job{}, fault.New(fault.WrongState, "job %s was discarded, and its work with it", j.ID).WithHint("start a new job")
	}
	// Show what accept would find. If that fails, the snapshot is still worth seeing.
	_ = h.WithJob(ctx, j.ID, func(stored *job.Job) error {
		observed, err := h.Observe(ctx, stored)
		if err == nil {
			j = observed
		}
		return err
	})
	for _, path := range req.Paths {
		if path != "." && !slices.ContainsFunc(change.Paths(j.Work.Changes), func(p change.Path) bool { return p.Within(path) }) {
			return Job{}, fault.New(fault.NotFound, "job %s does not change %s", j.ID, path.Display()).
				WithHint("give paths from the repository's root; remit show %s lists them", j.ID)
		}
	}
	for _, path := range j.Work.Secrets {
		fmt.Fprintf(w, "# %s is not shown: the change adds a credential to it\n", path.Display())
	}
	if j.Tree() != j.Base.Tree {
		// Shapes stay: the owner has allowed any that are left, and a patch must apply.
		redacted := h.Redactor(j).KnownOnly().Writer(w)
		options := workspace.DiffOptions{Only: req.Paths, Except: j.Work.Secrets, Binary: req.Binary}
		if err := errors.Join(h.Project(j.Repo).Diff(ctx, redacted, j.Base.Tree, j.Tree(), options), redacted.Close()); err != nil {
			return Job{}, err
		}
	}
	return view(ctx, h, j)
}

// OpenLog returns the log of a job, which grows while the job is active.
func (s *Service) OpenLog(ctx context.Context, ref string) (*Log, Job, error) {
	h, j, err := s.find(ctx, ref)
	if err != nil {
		return nil, Job{}, err
	}
	v, err := view(ctx, h, j)
	return &Log{path: h.Ledger(j.ID).LogPath()}, v, err
}

// A Log is a position in a job's log.
type Log struct {
	path   string
	offset int64
}

// WriteTo writes what has been logged since the last call.
func (l *Log) WriteTo(w io.Writer) (int64, error) {
	f, err := os.Open(l.path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, fmt.Errorf("read the log: %w", err)
	}
	defer f.Close()
	if _, err := f.Seek(l.offset, io.SeekStart); err != nil {
		return 0, fmt.Errorf("read the log: %w", err)
	}
	n, err := io.Copy(w, f)
	l.offset += n
	return n, err
}

// Skip moves past all that has been logged so far.
func (l *Log) Skip() {
	if info, err := os.Stat(l.path); err == nil {
		l.offset = info.Size()
	}
}
