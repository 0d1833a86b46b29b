package supervisor

import (
	"context"

	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/protocol"
	"remit/internal/runner"
)

func (d *driver) review(ctx context.Context) (err error) {
	var h handout
	h.Shell = !d.job.Contract.Policy.Review.ReadOnly && d.job.Dispatch.Sandbox != contract.Unconfined
	if err := d.handProofs(ctx, &h); err != nil {
		return err
	}
	if h.Change, err = d.patch(ctx, &h, "change.patch", d.job, d.job.Base.Tree, d.job.Tree()); err != nil {
		return err
	}
	if reviewed := d.job.Review().LastSeen; reviewed != "" {
		delta, err := d.patch(ctx, &h, "delta.patch", d.job, reviewed, d.job.Tree())
		if err != nil {
			return err
		}
		h.Delta = &delta
	}
	result, err := d.turn(ctx, job.Reviewer, h)
	if err != nil || ctx.Err() != nil || d.waitsOut(result.Fault) {
		return err
	}
	if why, void := unreviewed(result); void {
		d.saw(why)
		return nil
	}
	if err := d.takeProofs(ctx, result); err != nil {
		return err
	}
	d.saw(job.Reviewed{Reply: *result.Reply})
	return nil
}

// reviewJointly has one reviewer judge all sides of the job's batch at once.
func (d *driver) reviewJointly(ctx context.Context) error {
	batch, err := d.Store.Batch(ctx, d.job.Batch)
	if err != nil {
		return err
	}
	sides := batch.Sides()
	var h handout
	for _, j := range sides {
		if d.Runner.CheckCredentials(j) != nil {
			d.saw(job.Held{For: job.ForJointReview}) // That side was resumed with credentials that this supervisor lacks.
			return nil
		}
		brief, err := d.Store.Brief(ctx, j.ID)
		if err != nil {
			return err
		}
		side := protocol.Side{Subject: protocol.SubjectOf(j, brief), Dir: "."}
		if side.Change, err = d.patch(ctx, &h, string(j.ID)+".patch", j, j.Base.Tree, j.Tree()); err != nil {
			return err
		}
		if j.ID != d.job.ID {
			exhibit := runner.Exhibit{Name: string(j.ID), Repo: j.Repo, Tree: j.Tree()}
			h.exhibits = append(h.exhibits, exhibit)
			side.Dir = d.steps.ExhibitDir(d.job.ID, exhibit)
		}
		h.Sides = append(h.Sides, side)
	}
	seen := sides.Trees()
	result, err := d.turn(ctx, job.Reviewer, h)
	if err != nil || ctx.Err() != nil || d.waitsOut(result.Fault) {
		return err
	}
	if err := d.takeProofs(ctx, result); err != nil {
		return err
	}
	d.moves = func(b job.Batch, leader *job.Job) []job.Move {
		if why, void := unreviewed(result); void {
			return b.Sides().Unreviewed(why)
		}
		return b.Sides().Judged(leader, *result.Reply, seen)
	}
	return nil
}

// unreviewed reports whether a reviewer's turn gave no verdict that counts, and if so, why.
func unreviewed(result runner.TurnResult) (job.Unreviewed, bool) {
	if result.Reply == nil {
		detail := "the reviewer failed: " + result.Failure
		return job.Unreviewed{Reason: job.WorkerFailed, Detail: detail, Hint: result.Hint}, true
	}
	return job.Unreviewed{Detail: "the verdict was discarded, because the reviewer's workspace changed"}, result.Altered
}
