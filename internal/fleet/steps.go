package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.temporal.io/sdk/temporal"

	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/runner"
)

// Prepare is [runner.Runner.Prepare] on the seat's machine.
func (s *seat) Prepare(
	ctx context.Context, req runner.PrepareRequest, sink runner.Sink,
) ([]evidence.CheckResult, error) {
	r, err := s.take(ctx, request{Prepare: &req}, sink)
	return r.Checks, err
}

// Check is [runner.Runner.Check] on the seat's machine.
func (s *seat) Check(ctx context.Context, req runner.CheckRequest, sink runner.Sink) ([]evidence.CheckResult, error) {
	r, err := s.take(ctx, request{Check: &req}, sink)
	if err != nil {
		return nil, err
	}
	if !slices.EqualFunc(r.Checks, req.Checks, func(got evidence.CheckResult, asked contract.Check) bool {
		return got.Name == asked.Name && got.Tree == req.Tree
	}) {
		return nil, fmt.Errorf("machine %s reported other checks than it was asked for", s.grant.Label)
	}
	return r.Checks, nil
}

// Turn is [runner.Runner.Turn] on the seat's machine. A snapshot that it returns has been verified,
// and is in this machine's store.
func (s *seat) Turn(ctx context.Context, req runner.TurnRequest, sink runner.Sink) (runner.TurnResult, error) {
	r, err := s.take(ctx, request{Turn: &req}, sink)
	if tree := r.Turn.Snapshot.Tree; tree != "" && tree != req.Tree {
		lasting := context.WithoutCancel(ctx)
		if err := s.collect(lasting, req.Site, r.Pack, tree); errors.Is(err, errBucket) {
			return runner.TurnResult{}, s.lost(lasting, nil, err)
		} else if err != nil {
			return runner.TurnResult{}, fmt.Errorf("take the snapshot from machine %s: %w", s.grant.Label, err)
		}
	}
	return r.Turn, err
}

// ExhibitDir is [runner.Runner.ExhibitDir] on the seat's machine.
func (s *seat) ExhibitDir(id job.ID, e runner.Exhibit) string {
	there := runner.Runner{Dirs: config.Dirs{Data: s.grant.Data}}
	e.Repo = standIn(s.grant.Data, s.claim.Origin, e.Repo)
	return there.ExhibitDir(id, e)
}

// collect imports a builder's snapshot from the bucket, and vets it.
func (s *seat) collect(ctx context.Context, site runner.Site, pack packID, tree change.Tree) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	project := s.local.Project(site.Repo)
	if err := s.bucket.receive(ctx, project, pack, []change.Tree{tree}, maxChangePack); err != nil {
		return err
	}
	s.shared[site.Repo] = append(s.shared[site.Repo], tree)
	return project.Vet(ctx, site.Base.Tree, tree)
}

// take runs one step. Cancelling ctx stops the step, but take still waits for its result for as long
// as the lease holds.
func (s *seat) take(ctx context.Context, req request, sink runner.Sink) (result, error) {
	s.steps++
	t := ticket{Seat: s.id, Step: s.steps, Queue: queueOf(s.grant.Machine), LostAfter: s.lease.length}
	lasting := context.WithoutCancel(ctx)
	if err := s.post(ctx, t.step(), req); errors.Is(err, errBucket) && ctx.Err() == nil {
		return result{}, s.lost(lasting, nil, err)
	} else if err != nil {
		return result{}, err
	}
	leased, finish := context.WithCancel(s.lease.ctx)
	defer finish()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	events := &relay{bucket: s.bucket, step: t.step(), sink: sink, turn: req.Turn != nil, refused: stop}
	followed := make(chan error)
	go func() {
		// Budgets are counted from the events, so the step must stop if they cannot be read.
		err := events.follow(leased)
		finish()
		followed <- err
	}()
	ended := s.deliver(leased, ctx, t.step().String(), t)
	dropped := 0
	// An overloaded server may record a step as started, and never hand it to the machine. Sending it
	// again is safe: the machine refuses a step that it has begun, and a dead machine's lease ends the
	// loop.
	for temporal.IsTimeoutError(ended) && ctx.Err() == nil {
		dropped++
		ended = s.deliver(leased, ctx, fmt.Sprintf("%s-undelivered-%d", t.step(), dropped), t)
	}
	finish()

	readErr := <-followed
	if readErr == nil {
		// Even a lost machine may have reported a turn, which then counts.
		readErr = events.drain(lasting)
	}
	switch {
	case temporal.IsCanceledError(ended) && dropped == 0:
		return result{}, errors.Join(context.Canceled, context.Cause(ctx)) // It never began.
	case ended != nil, readErr != nil:
		return result{}, s.lost(lasting, ended, readErr)
	}
	r, err := t.step().result().get(lasting, s.bucket)
	switch {
	case err != nil:
		return result{}, s.lost(lasting, nil, err)
	case r.ShutDown && ctx.Err() == nil:
		return r, &runner.LostError{Why: fmt.Sprintf("its machine, %s, was shut down", s.grant.Label)}
	}
	return r, errors.Join(events.refusal, r.err())
}

// deliver starts a step's workflow, and waits until the workflow or leased ends. It cancels the
// workflow when wanted ends.
func (s *seat) deliver(leased, wanted context.Context, id string, t ticket) error {
	run, err := s.dispatcher.start(leased, stepWorkflow, id, t)
	if err != nil {
		return err
	}
	defer context.AfterFunc(wanted, func() {
		_ = retry(leased, func() error { return s.temporal.CancelWorkflow(leased, id, "") })
	})()
	return outcome(leased, run)
}

// post puts a request in the bucket, with the trees that the machine lacks.
func (s *seat) post(ctx context.Context, id stepID, req request) error {
	for repo, trees := range req.trees() {
		slices.Sort(trees)
		trees = slices.DeleteFunc(slices.Compact(trees), func(t change.Tree) bool {
			return slices.Contains(s.shared[repo], t)
		})
		if len(trees) == 0 {
			continue
		}
		pack, err := s.bucket.send(ctx, s.local.Project(repo), trees, s.shared[repo])
		if err != nil {
			return err
		}
		req.Packs = append(req.Packs, treePack{Repo: repo, Trees: trees, Pack: pack})
		s.shared[repo] = append(s.shared[repo], trees...)
	}
	return id.request().put(ctx, s.bucket, req)
}

// site returns the request's site, and the tree that it is about.
func (req request) site() (*runner.Site, change.Tree) {
	switch {
	case req.Prepare != nil:
		return &req.Prepare.Site, req.Prepare.Tree
	case req.Turn != nil:
		return &req.Turn.Site, req.Turn.Tree
	case req.Check != nil:
		return &req.Check.Site, req.Check.Tree
	}
	return new(runner.Site), ""
}

// trees lists the trees that the request names, by repository.
func (req request) trees() map[string][]change.Tree {
	site, tree := req.site()
	trees := map[string][]change.Tree{site.Repo: {site.Base.Tree, tree}}
	if req.Turn != nil {
		for _, p := range req.Turn.Patches {
			trees[p.Repo] = append(trees[p.Repo], p.From, p.To)
		}
		for _, e := range req.Turn.Exhibits {
			trees[e.Repo] = append(trees[e.Repo], e.Tree)
		}
	}
	return trees
}
