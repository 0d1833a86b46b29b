package host

import (
	"cmp"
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
	"remit/internal/proc"
	"remit/internal/store"
	"remit/internal/workspace"
)

const (
	// A workspace with fewer than cheapCheckout files is quick to check out, so it is not taken from a job
	// that someone may still want to look into.
	cheapCheckout = 1000
	// Once a side has crowdedPool workspaces, and twice as many as can be in use at once, any that is free may
	// be taken.
	crowdedPool = 8
)

// Claim gives j a workspace that another job no longer needs, if j has none: changing a few files is far
// quicker than a checkout. It takes only from the same side, so a builder's workspace never serves for checks.
func (h *Host) Claim(ctx context.Context, j *job.Job, side layout.Side) error {
	if j.OnFleet() {
		return nil // Its workspaces are its machine's.
	}
	project := h.Project(j.Repo)
	names, err := project.Workspaces()
	if err != nil || slices.Contains(names, side.Workspace(j.ID)) {
		return err
	}
	var owners []*job.Job
	for _, name := range names {
		if id, ok := side.Owner(name); ok {
			// A workspace whose job is unknown is left for gc.
			if owner, err := h.Store.Job(ctx, id); err == nil {
				owners = append(owners, owner)
			}
		}
	}
	crowded := len(owners) >= max(crowdedPool, 2*min(j.Dispatch.Capacity, j.Contract.Policy.Limits.Parallel))
	wanted := func(owner *job.Job) bool { return side == layout.Build && owner.HasWorkspace && !owner.State.Final() }
	slices.SortFunc(owners, func(a, b *job.Job) int {
		return cmp.Or(compareBool(wanted(a), wanted(b)), a.UpdatedAt.Compare(b.UpdatedAt))
	})
	for _, owner := range owners {
		old := project.Workspace(side.Workspace(owner.ID))
		if owner.State.Active() {
			continue
		}
		if wanted(owner) && !crowded && (old.Files() < cheapCheckout || owner.State == job.NeedsInput) {
			continue
		}
		if side == layout.Build && proc.WorksIn(old.Dir()) {
			continue // A shell there would follow the rename into another job.
		}
		// An error does not matter, since a fresh checkout will do.
		if h.vacate(ctx, owner.ID, side, func() error { return old.Rename(side.Workspace(j.ID)) }) == nil {
			break
		}
	}
	return nil
}

func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// vacate saves any edit in a job's workspace on one side, records that the job
// no longer has it, and calls take, which must move it away. If the workspace
// is in use it returns [filelock.ErrHeld].
func (h *Host) vacate(ctx context.Context, id job.ID, side layout.Side, take func() error) error {
	unlock, err := filelock.Try(h.Data.JobLock(id))
	if err != nil {
		return err
	}
	defer unlock()
	j, err := h.Store.Job(ctx, id)
	if err != nil {
		return err
	}
	if side == layout.Build {
		if err := h.noShell(j); err != nil {
			return err
		}
		if j, err = h.Observe(ctx, j); err != nil {
			return err
		}
	}
	if j.State.Active() || j.Disposal == job.Uncertain || j.Abandoned || side == layout.Build && j.NeedsWorkspace() {
		return filelock.ErrHeld
	}
	if side == layout.Build && j.HasWorkspace && !j.State.Final() {
		// Store this first, so that after a crash the job does not claim a workspace that is now another's.
		if _, err := h.Apply(ctx, j, job.WorkspaceGone{}); err != nil {
			return err
		}
	}
	return take()
}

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

// RemoveWorkspaces moves both of j's workspaces to the trash, with whatever
// they hold.
func (h *Host) RemoveWorkspaces(j *job.Job) error {
	project := h.Project(j.Repo)
	return errors.Join(
		project.Workspace(layout.Build.Workspace(j.ID)).Remove(),
		project.Workspace(layout.Check.Workspace(j.ID)).Remove(),
	)
}
