package host

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"remit/internal/filelock"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/proc"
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

// RemoveWorkspaces moves both of j's workspaces to the trash, with whatever
// they hold.
func (h *Host) RemoveWorkspaces(j *job.Job) error {
	project := h.Project(j.Repo)
	return errors.Join(
		project.Workspace(layout.Build.Workspace(j.ID)).Remove(),
		project.Workspace(layout.Check.Workspace(j.ID)).Remove(),
	)
}
