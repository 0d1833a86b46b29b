package fleet

import (
	"context"
	"errors"
	"slices"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/layout"
	"remit/internal/runner"
	"remit/internal/workspace"
)

// take is the activity that runs one step. It succeeds once the step's result is in the bucket, even
// if the step failed or was stopped.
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
	err = errors.Join(err, events.flush(leased))
	if err == nil {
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
	err := h.receivePacks(ctx, r, req.Packs)
	switch {
	case err != nil:
	case req.Prepare != nil:
		h.recycle(site, layout.Check)
		if h.recycle(site, layout.Build) {
			req.Prepare.Filled = false // The workspace holds another job's files.
		}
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

// receivePacks imports the packs of a request, each into the store of its repository.
func (h *host) receivePacks(ctx context.Context, r *runner.Runner, packs []treePack) error {
	for _, p := range packs {
		if err := h.bucket.receive(ctx, r.Project(p.Repo), p.Pack, p.Trees, maxBasePack); err != nil {
			return err
		}
	}
	return nil
}

// sendSnapshot puts a builder's change in the bucket. It also adds to the snapshot in out each
// place that leaks one of this machine's credentials, which the submitter could not recognise.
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
	findLeaks := func(path change.Path, before, after workspace.Content) error {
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
	}
	err := project.Compare(ctx, site.Base.Tree, snapshot.Tree, findLeaks)
	if err == nil && snapshot.Tree != req.Tree {
		have := []change.Tree{site.Base.Tree, req.Tree}
		out.Pack, err = h.bucket.send(ctx, project, []change.Tree{snapshot.Tree}, have)
	}
	return err
}

// errKeyInName refuses to send a snapshot with a credential in a file's name, which the submitter would store.
func errKeyInName() error {
	return fault.New(fault.Conflict, "the name of a new file holds a credential of the machine").
		WithHint("revise the job, and have the builder remove that file")
}
