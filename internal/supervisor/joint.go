package supervisor

import (
	"context"
	"errors"
	"slices"

	"remit/internal/job"
	"remit/internal/protocol"
	"remit/internal/runner"
	"remit/internal/store"
)

// reviewJointly has one reviewer judge all sides of the job's batch at once.
func (d *driver) reviewJointly(ctx context.Context) (outcome, error) {
	sides, err := d.Store.Sides(ctx, d.job.Batch)
	if err != nil {
		return nil, err
	}
	var h handout
	for _, j := range sides {
		brief, err := d.Store.Brief(ctx, j.ID)
		if err != nil {
			return nil, err
		}
		side := protocol.Side{Subject: protocol.SubjectOf(j, brief), Dir: "."}
		if side.Change, err = d.patch(ctx, &h, string(j.ID)+".patch", j, j.Base.Tree); err != nil {
			return nil, err
		}
		if j.ID != d.job.ID {
			exhibit := runner.Exhibit{Name: string(j.ID), Repo: j.Repo, Tree: j.Tree()}
			h.exhibits, side.Dir = append(h.exhibits, exhibit), d.steps.ExhibitDir(d.job.ID, exhibit)
		}
		h.Sides = append(h.Sides, side)
	}
	seen := sides.Trees()
	result, err := d.turn(ctx, job.Reviewer, h)
	if err != nil || ctx.Err() != nil {
		return nil, err
	}
	return func(tx *store.Tx, leader *job.Job) error {
		ctx := context.WithoutCancel(ctx)
		sides, err := tx.Sides(ctx, leader.Batch)
		if err != nil {
			return err
		}
		sides[slices.IndexFunc(sides, func(j *job.Job) bool { return j.ID == leader.ID })] = leader
		rounds := make([]int, len(sides))
		for i, j := range sides {
			rounds[i] = j.Round.Number
		}
		var errs []error
		counts := false
		if end, void := voidReview(result); void {
			sides.Unreviewed(end, tx.Now)
		} else if counts = sides.Reviewed(leader, *result.Reply, seen, tx.Now); counts {
			errs = append(errs, auditVerdict(ctx, tx, leader, *result.Reply.Verdict, seen))
		}
		for i, j := range sides {
			if counts {
				errs = append(errs, d.Ledger(j.ID).WriteJointVerdict(rounds[i], *result.Reply.Verdict, seen))
			}
			if j != leader {
				errs = append(errs, tx.SaveJob(ctx, j))
			}
		}
		return errors.Join(errs...)
	}, nil
}
