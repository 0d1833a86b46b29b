package supervisor

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/proc"
	"remit/internal/store"
)

const (
	// A checkout of fewer files than cheapCheckout costs less than taking the
	// workspace of a job that someone may still want to look into.
	cheapCheckout = 1000
	// With crowdedPool workspaces on a side, or twice as many as can be in
	// use, any that can be taken is.
	crowdedPool = 8
)

// claim gives j a workspace that another job no longer needs, if there is one
// and j has none: changing a few files is far quicker than a checkout. It takes
// one from the same side only, so what a builder used never serves for checks.
func (h *Host) claim(ctx context.Context, j *job.Job, side layout.Side) error {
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
			// One whose job is unknown is left for gc.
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
		if owner.State.Active() || wanted(owner) && !crowded && (old.Files() < cheapCheckout || owner.State == job.NeedsInput) {
			continue
		}
		if side == layout.Build && proc.WorksIn(old.Dir()) {
			continue // A shell there would follow the rename into another job.
		}
		// Whatever keeps one from being taken, a fresh checkout will do.
		if h.Vacate(ctx, owner.ID, side, func() error { return old.Rename(side.Workspace(j.ID)) }) == nil {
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

// ErrInUse says that a workspace cannot be vacated now.
var ErrInUse = errors.New("the workspace is in use")

// Vacate saves any edit in a job's workspace on one side, records that the job
// no longer has it, and calls take, which must move it away.
func (h *Host) Vacate(ctx context.Context, id job.ID, side layout.Side, take func() error) error {
	lock, err := newLock(h.data().JobLock(id))
	if err != nil {
		return err
	}
	defer lock.Close()
	if held, err := lock.TryLock(); err != nil || !held {
		return cmp.Or(err, ErrInUse)
	}
	j, err := h.Store.Job(ctx, id)
	if err != nil {
		return err
	}
	if j.State.Active() || j.Disposal == job.Uncertain {
		return ErrInUse
	}
	if side == layout.Build {
		if j, err = h.Observe(ctx, j); err != nil {
			return err
		}
		if j.NeedsWorkspace() {
			return ErrInUse
		}
	}
	if side == layout.Build && j.HasWorkspace && !j.State.Final() {
		// Stored first: a crash must not leave the job a workspace that is another's.
		_, err := h.Store.UpdateJob(ctx, id, func(_ *store.Tx, j *job.Job) error {
			if j.HasWorkspace = false; j.State.Active() {
				return ErrInUse
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return h.Store.Update(ctx, func(tx *store.Tx) error {
		if j, err := tx.Job(ctx, id); err != nil || j.State.Active() {
			return cmp.Or(err, ErrInUse)
		}
		return take()
	})
}

// RemoveWorkspaces moves both of j's workspaces to the trash, with whatever
// they hold. The caller holds j's lock.
func (h *Host) RemoveWorkspaces(j *job.Job) error {
	project := h.Project(j.Repo)
	return errors.Join(
		project.Workspace(layout.Build.Workspace(j.ID)).Remove(),
		project.Workspace(layout.Check.Workspace(j.ID)).Remove(),
	)
}
