package host

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"remit/internal/change"
	"remit/internal/filelock"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/store"
	"remit/internal/workspace"
)

// Collect frees what holds no work: the clean workspaces, the workspaces and
// sessions of final jobs, build caches, objects that no job needs, and the
// lostEnding of dead supervisors. Every snapshot of a job that was not discarded
// stays. It returns how many workspaces it removed.
func (h *Host) Collect(ctx context.Context) (removed int, err error) {
	repos, err := h.Store.Repos(ctx)
	if err != nil {
		return 0, err
	}
	var errs []error
	for _, repo := range repos {
		n, err := h.collectProject(ctx, repo)
		removed += n
		errs = append(errs, err)
	}
	return removed, errors.Join(append(errs, h.collectSupervisors(ctx))...)
}

func (h *Host) collectProject(ctx context.Context, repo string) (removed int, err error) {
	unlock, err := filelock.Try(h.Data.UseLock(repo))
	alone := err == nil
	if alone {
		defer unlock()
	} else if !errors.Is(err, filelock.ErrHeld) {
		return 0, err
	}
	jobs, err := h.Store.Jobs(ctx, store.JobFilter{Repo: repo})
	if err != nil {
		return 0, err
	}
	project := h.Project(repo)
	names, err := project.Workspaces()
	if err != nil {
		return 0, err
	}
	var keep []change.Tree
	var histories []change.History
	var errs []error
	for _, j := range jobs {
		keep = append(keep, j.Trees()...)
		histories = append(histories, j.Histories()...)
		alone = alone && j.Disposal != job.Uncertain
		for _, side := range []layout.Side{layout.Build, layout.Check} {
			name := side.Workspace(j.ID)
			if !slices.Contains(names, name) || side == layout.Build && !j.State.Final() {
				continue
			}
			if err := h.vacate(ctx, j.ID, side, project.Workspace(name).Remove); err == nil {
				removed++
			} else if !errors.Is(err, filelock.ErrHeld) {
				errs = append(errs, err)
			}
		}
		if j.State.Final() {
			errs = append(errs, workspace.RemoveAll(h.Data.Private(j.ID)))
		}
	}
	if alone {
		errs = append(errs, h.removeOrphans(ctx, project, names))
	}
	errs = append(errs, project.EmptyTrash())
	if alone {
		errs = append(errs, workspace.RemoveAll(h.Data.Homes(repo)), project.Prune(ctx, keep), project.PruneRefs(histories))
	}
	return removed, errors.Join(errs...)
}

// removeOrphans removes the workspaces, other than builders', that a crash has left behind. It does so only
// while no job is active.
func (h *Host) removeOrphans(ctx context.Context, project *workspace.Project, names []string) error {
	active, err := h.Store.AllActive(ctx)
	if err != nil || len(active) > 0 {
		return err // A joint review in another repository may be using one.
	}
	for _, name := range names {
		if _, builders := layout.Build.Owner(name); !builders {
			err = errors.Join(err, project.Workspace(name).Remove())
		}
	}
	return err
}

// staleAge is the age past which a file is surely not part of a start that is under way.
const staleAge = time.Hour

// collectSupervisors deletes the locks and FIFOs of dead supervisors and, if
// none lives, the executables that were pinned for them.
func (h *Host) collectSupervisors(ctx context.Context) error {
	active, err := h.Store.AllActive(ctx)
	if err != nil {
		return err
	}
	mayLive := func(name string) bool { return h.mayLive(job.SupervisorID(name)) }
	errs := []error{removeOld(h.Data.Supervisors(), mayLive), removeOld(h.Store.Listeners(), mayLive)}
	if len(active) == 0 {
		errs = append(errs, removeOld(pinDir(h.Runner.Dirs.Cache), func(name string) bool {
			return name == filepath.Base(filepath.Dir(h.Runner.Self))
		}))
	}
	return errors.Join(errs...)
}

// removeOld deletes the entries of dir that are older than [staleAge], apart from those to keep.
func removeOld(dir string, keep func(name string) bool) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, e := range entries {
		if info, infoErr := e.Info(); infoErr == nil && time.Since(info.ModTime()) > staleAge && !keep(e.Name()) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, e.Name())))
		}
	}
	return err
}
