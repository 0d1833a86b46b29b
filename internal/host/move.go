package host

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"

	"remit/internal/contract"
	"remit/internal/engine"
	"remit/internal/fault"
	"remit/internal/filelock"
	"remit/internal/git"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/lists"
	"remit/internal/store"
	"remit/internal/workspace"
)

// InPlace reports whether m's repository is still at its path, as far as that can be told without running git.
func InPlace(m contract.Mission) bool {
	seen, found := workspace.Inspect(m.Repo)
	return found && m.Likeness(seen) > contract.Stranger
}

// RefuseStranger returns an error if a different repository is now at the path of a mission's repository.
func (h *Host) RefuseStranger(ctx context.Context, id contract.MissionID) error {
	m, err := h.Store.Mission(ctx, id)
	if err != nil {
		return err
	}
	seen, found := workspace.Inspect(m.Repo)
	if !found || m.Likeness(seen) >= contract.Copy {
		return nil
	}
	t, err := h.trace(ctx, m)
	if err != nil || likenesses(ctx, m.Repo, []trace{t})[0] > contract.Stranger {
		return err
	}
	return fault.New(fault.Conflict, "the repository at %s is not the one that this work began in", m.Repo).
		WithHint("if that one has moved, run the command in its new place; remit diff JOB gives a job's change")
}

// A trace is what is known of a mission's repository: the mission's own record, and the commits that its jobs
// began from. active is true if one of those jobs is queued or running.
type trace struct {
	contract.Mission
	commits []git.ID
	active  bool
}

func (h *Host) trace(ctx context.Context, m contract.Mission) (trace, error) {
	jobs, err := h.Store.Jobs(ctx, store.JobFilter{Mission: m.ID})
	t := trace{Mission: m, commits: []git.ID{git.ID(m.Identity.Commit)}}
	for _, j := range jobs {
		t.commits = append(t.commits, git.ID(j.Base.Commit))
		t.active = t.active || j.State.Active()
		// Earlier releases did not record a linked work tree, which git names after its directory.
		objects := j.Base.History.Objects
		if m.Identity == (contract.Identity{}) && filepath.Base(filepath.Dir(objects)) == ".git" &&
			objects != filepath.Join(m.Repo, ".git", "objects") {
			t.Identity.Worktree = filepath.Base(m.Repo)
		}
	}
	t.commits = slices.DeleteFunc(t.commits, func(id git.ID) bool { return id == "" })
	return t, err
}

// likenesses compares the repository at root with that of each trace, with one git process at most.
func likenesses(ctx context.Context, root string, traces []trace) []contract.Likeness {
	seen, found := workspace.Inspect(root)
	var commits []git.ID
	for _, t := range traces {
		commits = append(commits, t.commits...)
	}
	if found && len(commits) > 0 {
		commits = workspace.CommitsAt(ctx, root, commits)
		slices.Sort(commits)
	}
	isThere := func(id git.ID) bool { _, ok := slices.BinarySearch(commits, id); return ok }
	return lists.Map(traces, func(t trace) contract.Likeness {
		seen.History = contract.NoCommits
		switch {
		case !found:
			return contract.Stranger
		case slices.ContainsFunc(t.commits, isThere):
			seen.History = contract.Related
		case len(t.commits) > 0:
			seen.History = contract.Unrelated
		}
		return t.Likeness(seen)
	})
}

// Follow finds the missions that were opened in src's repository while it was at another path, and moves them
// and their jobs to src. It returns those that cannot move yet, for example because a job is active. If no
// repository has moved, it runs no git.
func (h *Host) Follow(ctx context.Context, src workspace.Source) (waiting []contract.MissionID, err error) {
	ends, err := h.Store.OldestAndNewestMissions(ctx, src.Root)
	if err != nil {
		return nil, err
	}
	vacated := lists.Map(slices.DeleteFunc(ends, InPlace), func(m contract.Mission) string { return m.Repo })
	slices.Sort(vacated)
	for _, repo := range slices.Compact(vacated) {
		left, err := h.FollowFrom(ctx, repo, src)
		waiting = append(waiting, left...)
		if err != nil {
			return waiting, err
		}
	}
	return waiting, nil
}

// FollowFrom is [Host.Follow] for the missions at one path.
func (h *Host) FollowFrom(
	ctx context.Context, repo string, src workspace.Source,
) (waiting []contract.MissionID, err error) {
	traces, err := h.movedMissions(ctx, repo, src)
	if err != nil || len(traces) == 0 {
		return nil, err
	}
	ids := lists.Map(traces, func(t trace) contract.MissionID { return t.ID })
	if h.Store.ReadOnly() {
		return ids, nil
	}
	// This keeps out an apply, and anyone else who would move them.
	unlock, err := filelock.Lock(ctx, h.Data.ApplyLock(repo))
	if err != nil {
		return nil, err
	}
	defer unlock()
	for _, t := range traces {
		if t.active {
			waiting = append(waiting, t.ID)
		}
	}
	resting := lists.Filter(ids, func(id contract.MissionID) bool { return !slices.Contains(waiting, id) })
	if err := h.move(ctx, repo, src, resting); err != nil {
		slog.Debug("cannot follow", "from", repo, "to", src.Root, "error", err)
		return ids, ctx.Err() // The missions can still be read, as they must be when the disk is full.
	}
	return waiting, h.dropProject(ctx, repo)
}

// movedMissions returns the missions at repo whose repository resembles src more than it does whatever is at repo
// now.
func (h *Host) movedMissions(ctx context.Context, repo string, src workspace.Source) ([]trace, error) {
	missions, err := h.Store.Missions(ctx, store.MissionFilter{Repo: repo})
	if err != nil || repo == src.Root {
		return nil, err
	}
	atBest, _ := workspace.Inspect(src.Root)
	atBest.History = contract.Related
	var traces []trace
	for _, m := range missions {
		if m.Identity.Mark != "" && m.Likeness(atBest) == contract.Stranger {
			continue // This rules out most missions without reading their jobs.
		}
		t, err := h.trace(ctx, m)
		if err != nil {
			return nil, err
		}
		traces = append(traces, t)
	}
	var found []trace
	here, there := likenesses(ctx, src.Root, traces), likenesses(ctx, repo, traces)
	for i, t := range traces {
		// A mere clone must not take missions from a repository that may be the original.
		if here[i] > there[i] && (here[i] > contract.Kin || there[i] == contract.Stranger) {
			found = append(found, t)
		}
	}
	return found, nil
}

// move hands missions from the project of repo to that of src. After a crash it can be repeated.
func (h *Host) move(ctx context.Context, repo string, src workspace.Source, missions []contract.MissionID) error {
	if len(missions) == 0 {
		return nil
	}
	for _, project := range []string{repo, src.Root} {
		release, err := h.Use(ctx, project)
		if err != nil {
			return err
		}
		defer release()
	}
	if err := h.Project(src.Root).ShareObjects(h.Project(repo)); err != nil {
		return err
	}
	for _, id := range missions {
		if err := h.moveMission(ctx, id, repo, src); err != nil {
			return err
		}
	}
	return nil
}

func (h *Host) moveMission(ctx context.Context, id contract.MissionID, repo string, src workspace.Source) error {
	filter := store.JobFilter{Mission: id, Repo: repo}
	jobs, err := h.Store.Jobs(ctx, filter)
	if err != nil {
		return err
	}
	for _, j := range jobs {
		unlock, err := filelock.Lock(ctx, h.Data.JobLock(j.ID))
		if err != nil {
			return err
		}
		defer unlock()
	}
	// Read them again: with the locks held, a job that rests now cannot begin to use its workspace.
	if jobs, err = h.Store.Jobs(ctx, filter); err != nil || slices.ContainsFunc(jobs, isActive) {
		return errors.Join(err, filelock.ErrHeld)
	}
	if err := errors.Join(lists.Map(jobs, h.noShell)...); err != nil {
		return err
	}
	from, to := h.Project(repo), h.Project(src.Root)
	for _, j := range jobs {
		build, check := from.Workspace(layout.Build.Workspace(j.ID)), from.Workspace(layout.Check.Workspace(j.ID))
		if err := errors.Join(build.MoveTo(to), check.Remove()); err != nil {
			return err
		}
	}
	seen, _ := workspace.Inspect(src.Root)
	return h.Commit(ctx, func(tx *engine.Tx) error {
		m, err := tx.Mission(ctx, id)
		if err != nil || m.Repo != repo {
			return err // Another process got here first.
		}
		m.MoveTo(seen)
		return moveRecords(ctx, tx, m, src)
	})
}

func isActive(j *job.Job) bool { return j.State.Active() }

// moveRecords stores m, which has moved, and moves its jobs after it.
func moveRecords(ctx context.Context, tx *engine.Tx, m contract.Mission, src workspace.Source) error {
	entry := store.Event{Kind: store.MissionMoved, Actor: store.Host, Mission: m.ID, Detail: store.Detail{Repo: m.Repo}}
	if err := errors.Join(tx.SaveMission(ctx, m), tx.Audit(ctx, entry)); err != nil {
		return err
	}
	jobs, err := tx.Jobs(ctx, store.JobFilter{Mission: m.ID})
	if err != nil {
		return err
	}
	for _, j := range jobs {
		if err := tx.Apply(ctx, j, job.Moved{Repo: m.Repo, Relocate: src.Relocate}); err != nil {
			return err
		}
	}
	return nil
}

// dropProject deletes the project of a path, if neither a repository nor a job is left there.
func (h *Host) dropProject(ctx context.Context, repo string) error {
	jobs, err := h.Store.Jobs(ctx, store.JobFilter{Repo: repo, Limit: 1})
	if _, found := workspace.Inspect(repo); err != nil || found || len(jobs) > 0 {
		return err
	}
	_ = workspace.RemoveAll(h.Data.Project(repo)) // What stays only takes space.
	return nil
}
