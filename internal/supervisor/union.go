package supervisor

import (
	"context"
	"errors"
	"slices"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/ledger"
	"remit/internal/lists"
	"remit/internal/queue"
	"remit/internal/runner"
)

// integrate tests together the changes that the job's batch has for its repository.
func (d *driver) integrate(ctx context.Context) error {
	batch, err := d.Store.Batch(ctx, d.job.Batch)
	if err != nil {
		return err
	}
	u := &union{driver: d, stacker: d.Stacker()}
	if u.jobs, err = u.stacker.Lineage(ctx, batch.Members(d.job)...); err != nil {
		return err
	}
	run := job.UnionRun{Onto: job.Target{Base: u.jobs[0].Base}, Seen: map[job.ID]change.Tree{}}
	if latest := job.LatestTarget(u.jobs); latest != nil {
		run.Onto = *latest
	}
	var entries []queue.Entry
	for _, j := range lists.Filter(u.jobs, (*job.Job).Delivered) {
		parents, err := u.stacker.Parents(ctx, j)
		if err != nil {
			return err
		}
		entries = append(entries, j.Entry(job.IDs(parents)))
		run.Seen[j.ID] = j.Tree()
	}
	if u.log, err = d.ledger.OpenLog(0); err != nil {
		return err
	}
	u.onto = run.Onto
	q := queue.Queue{Bench: u, Base: run.Onto.Base.Tree, BaseName: "the batch's base"}
	if run.Outcome, err = q.Run(ctx, entries); err == nil {
		d.moves = func(b job.Batch, leader *job.Job) []job.Move { return b.Integrated(leader, run) }
	}
	return errors.Join(err, u.log.Close())
}

// A union is the [queue.Bench] of a batch. It runs checks in the clean workspace of the job that leads the
// batch.
type union struct {
	*driver
	stacker *host.Stacker
	jobs    []*job.Job
	onto    job.Target
	log     *ledger.Log
}

func (u *union) Stack(ctx context.Context, tree change.Tree, id job.ID) (change.Tree, []change.Path, error) {
	j := u.jobs[slices.IndexFunc(u.jobs, func(j *job.Job) bool { return j.ID == id })]
	return u.stacker.Add(ctx, j, u.onto, tree)
}

func (u *union) Check(
	ctx context.Context, title string, tree change.Tree, checks []contract.Check,
) ([]evidence.CheckResult, error) {
	for _, j := range u.jobs {
		if results, passed := j.Evidence().Passed(checks); passed && j.Tree() == tree {
			return results, nil // For example, the last task of a chain has been tested with all the others.
		}
	}
	if err := u.job.Dispatch.Sandbox.MayRun(checks); err != nil {
		return nil, err
	}
	u.log.Line("%s", title)
	req := runner.CheckRequest{Site: runner.SiteOf(u.job), Tree: tree, Checks: checks}
	results, err := u.steps.Check(ctx, req, u.sink(ctx, u.log, nil))
	return runner.SetupFailureAsResults(ctx, req, results, err)
}
