package fleet

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"

	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/runner"
	"remit/internal/workspace"
)

// take is the activity that runs one step. It succeeds once the step's result is
// in the bucket, even if that is a failure, or the step was stopped.
func (h *host) take(ctx context.Context, t ticket) error {
	j := h.jobIn(t.Seat)
	if j == nil {
		return errNoSeat
	}
	j.working.Lock()
	defer j.working.Unlock()
	if t.Step <= j.begun {
		return errBegun
	}
	j.begun = t.Step
	leased, finish := context.WithCancel(j.leased)
	defer finish()
	running, stop := context.WithCancel(leased)
	defer stop()
	defer context.AfterFunc(h.up, stop)()
	go h.beat(leased, activity.GetInfo(ctx).TaskToken, stop)
	events := &reporter{bucket: h.bucket, step: t.step()}
	go func() {
		for pause(leased, pollInterval) {
			if events.flush(leased) != nil {
				stop()
			}
		}
	}()

	var r result
	req, err := t.step().request().get(leased, h.bucket)
	if err == nil && h.up.Err() == nil {
		r, err = h.run(running, j, req, events.sink(leased))
	}
	r.ShutDown = h.up.Err() != nil
	if err = errors.Join(err, events.flush(leased)); err == nil {
		err = t.step().result().put(leased, h.bucket, r)
	}
	switch {
	case j.leased.Err() != nil:
		h.Log.Warn("stopped a step, since its seat is gone", "job", j.claim.Job)
		return errNoSeat
	case err != nil:
		h.Log.Warn("cannot report on a step", "job", j.claim.Job, "error", err)
		return errBucket
	}
	return h.complete(leased, activity.GetInfo(ctx).TaskToken)
}

// complete reports that an activity has succeeded. The SDK would give up on a
// server that is restarting, well before the seat's lease does.
func (h *host) complete(leased context.Context, token []byte) error {
	_ = retry(leased, func() error {
		err := h.temporal.CompleteActivity(leased, token, nil, nil)
		if _, over := errors.AsType[*serviceerror.NotFound](err); over {
			return nil
		}
		return err
	})
	return activity.ErrResultPending
}

func (h *host) jobIn(seat seatID) *seatedJob {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, j := range h.jobs {
		if j.seat == seat {
			return j
		}
	}
	return nil
}

// run takes a step with this machine's runner. It fails only if the bucket does:
// any other failure is part of the result.
func (h *host) run(ctx context.Context, j *seatedJob, req request, sink runner.Sink) (result, error) {
	var out result
	r, repo := h.runnerFor(j.claim)
	site := h.localise(j.claim, req)
	var err error
	for i := 0; i < len(req.Packs) && err == nil; i++ {
		p := req.Packs[i]
		err = h.bucket.receive(ctx, r.Project(p.Repo), p.Pack, p.Trees, maxBasePack)
	}
	switch {
	case err != nil:
	case req.Prepare != nil:
		h.recycle(site, layout.Check)
		req.Prepare.Filled = !h.recycle(site, layout.Build) && req.Prepare.Filled
		out.Checks, err = r.Prepare(ctx, *req.Prepare, sink)
	case req.Check != nil:
		out.Checks, err = r.Check(ctx, *req.Check, sink)
	case req.Turn != nil:
		h.recycle(site, layout.Check)
		out.Turn, err = r.TurnAhead(ctx, *req.Turn, sink)
		if sendErr := h.sendSnapshot(j.leased, r, *req.Turn, &out); sendErr != nil {
			out, err = result{}, sendErr
		}
	}
	if errors.Is(err, errBucket) && ctx.Err() == nil {
		return result{}, err
	}
	if setup, ok := errors.AsType[*runner.SetupError](err); ok {
		out.Setup = setup
	} else if err != nil {
		out.Failure = redactError(err, r.Redactor(repo, site.Policy))
	}
	return out, nil
}

// sendSnapshot puts what a builder changed in the bucket, and notes in out where
// it leaks a credential that only this machine knows.
func (h *host) sendSnapshot(ctx context.Context, r *runner.Runner, req runner.TurnRequest, out *result) error {
	snapshot, site := &out.Turn.Snapshot, req.Site
	if snapshot.Tree == "" {
		return nil
	}
	project, known := r.Project(site.Repo), r.Redactor(site.Repo, site.Policy).KnownOnly()
	holdsKey := func(p change.Path) bool { return known.String(string(p)) != string(p) }
	leftOut := slices.Concat(snapshot.Withheld, snapshot.Skipped, snapshot.Ignored, snapshot.IgnoredBy)
	if slices.ContainsFunc(leftOut, holdsKey) {
		return errKeyInName()
	}
	err := project.Compare(ctx, site.Base.Tree, snapshot.Tree, func(path change.Path, before, after workspace.Content) error {
		if !before.Exists && holdsKey(path) {
			return errKeyInName()
		}
		leaks := known.Introduces(before.Data, after.Data)
		if len(leaks) > 0 {
			snapshot.Leaks = append(snapshot.Leaks, path)
		}
		for _, l := range leaks {
			snapshot.Sightings = append(snapshot.Sightings, change.Sighting{
				Path: path, Start: l.Start, End: l.Start + len(l.Text), Source: known.String(l.Source),
			})
		}
		return nil
	})
	if err == nil && snapshot.Tree != req.Tree {
		out.Pack, err = h.bucket.send(ctx, project, []change.Tree{snapshot.Tree}, []change.Tree{site.Base.Tree, req.Tree})
	}
	return err
}

// errKeyInName keeps a snapshot here, since the submitter would store the name.
func errKeyInName() error {
	return fault.New(fault.Conflict, "the name of a new file holds a credential of the machine").
		WithHint("revise the job, and have the builder remove that file")
}

// fleetDir is a worker's own part of the data directory.
const fleetDir = "fleet"

// standIn returns the empty directory that a worker's runner takes for one of a
// submitter's repositories. Whatever the worker has at repo is never touched.
func standIn(data, origin, repo string) string {
	sum := sha256.Sum256([]byte(origin + "\x00" + repo))
	return filepath.Join(data, fleetDir, "repos", hex.EncodeToString(sum[:8]))
}

// runnerFor returns the runner for a job, and the stand-in for its repository.
// It has this machine's profile of that name, if that lists the submitter's path.
func (h *host) runnerFor(c claim) (*runner.Runner, string) {
	r := *h.Runner
	profile, granted := r.User.Profile(c.Profile, c.Repo)
	r.Guest, r.User.Profiles = &runner.Guest{Repo: c.Repo, Profiles: r.User.Profiles}, nil
	if granted {
		profile.Repos = config.Repos{"/**"}
		r.User.Profiles = map[string]config.Profile{c.Profile: profile}
	}
	return &r, standIn(r.Dirs.Data, c.Origin, c.Repo)
}

// localise replaces all in req that is the submitter's, and returns its site.
func (h *host) localise(c claim, req request) runner.Site {
	here := func(repo string) string { return standIn(h.Runner.Dirs.Data, c.Origin, repo) }
	site, _ := req.site()
	site.Job, site.Repo, site.Sandbox, site.Base.History = c.Job, here(c.Repo), h.Sandbox, change.History{}
	for i, p := range req.Packs {
		req.Packs[i].Repo = here(p.Repo)
	}
	if req.Turn != nil {
		for i, p := range req.Turn.Patches {
			req.Turn.Patches[i].Repo = here(p.Repo)
		}
		for i, e := range req.Turn.Exhibits {
			req.Turn.Exhibits[i].Repo = here(e.Repo)
		}
	}
	return *site
}

// restingSessions is how many builders of a repository, and how many researchers,
// may rest with their workspace and session intact, in case they come back.
const restingSessions = 8

// recycle gives a job that has no workspace on one side that of a job which has
// left, and reports whether it did. Whatever keeps one from being taken, a fresh
// checkout will do.
func (h *host) recycle(site runner.Site, side layout.Side) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	project := h.Runner.Project(site.Repo)
	names, err := project.Workspaces()
	if err != nil || slices.Contains(names, side.Workspace(site.Job)) {
		return false
	}
	take := func(from job.ID) bool {
		return project.Workspace(side.Workspace(from)).Rename(side.Workspace(site.Job)) == nil
	}
	data := layout.Data(h.Runner.Dirs.Data)
	var resting []job.ID
	used := map[job.ID]time.Time{}
	for _, name := range names {
		id, ok := side.Owner(name)
		if !ok || h.jobs[id] != nil {
			continue
		}
		// Each process of a job makes its scratch directory in there.
		private, err := os.Stat(data.Private(id))
		if err != nil || side == layout.Check && slices.Contains(names, layout.Build.Workspace(id)) {
			return take(id) // No session goes with it.
		}
		resting, used[id] = append(resting, id), private.ModTime()
	}
	if len(resting) < restingSessions {
		return false
	}
	oldest := slices.MinFunc(resting, func(a, b job.ID) int { return used[a].Compare(used[b]) })
	_ = workspace.RemoveAll(data.Private(oldest)) // If it comes back, it starts a new session.
	return take(oldest)
}
