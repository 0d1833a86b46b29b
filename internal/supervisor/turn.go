package supervisor

import (
	"context"
	"errors"
	"sync"

	"remit/internal/job"
	"remit/internal/ledger"
	"remit/internal/protocol"
	"remit/internal/runner"
	"remit/internal/store"
)

func (d *driver) build(ctx context.Context) (outcome, error) {
	if site := runner.SiteOf(d.job); d.warming {
		d.warming = false
		var warm sync.WaitGroup
		defer warm.Wait()
		// It is only a head start: whatever fails here fails again in a check.
		warm.Go(func() { _ = d.Runner.Warm(ctx, site) })
	}
	result, turnErr := d.turn(ctx, job.Builder, handout{})
	switch {
	case result.Oversize != nil:
		return func(tx *store.Tx, j *job.Job) error {
			if j.Unsaved(result.Oversize); ctx.Err() != nil {
				return nil // It rests for the reason that it was stopped.
			}
			j.Rest(job.Ending{State: job.Failed, Reason: job.WorkerFailed, Detail: "too_large: " + result.Oversize.Message, Hint: result.Oversize.Hint}, tx.Now)
			return nil
		}, turnErr
	case result.Snapshot.Tree == "":
		return nil, turnErr
	}
	lasting := context.WithoutCancel(ctx)
	if err := d.keepLeaks(lasting, &result.Snapshot); err != nil {
		return nil, err
	}
	work, err := d.Inspect(lasting, d.job, result.Snapshot)
	if err != nil {
		return nil, err
	}
	err = errors.Join(turnErr, d.recordPatches(lasting, d.job, work))
	stopped := err != nil || ctx.Err() != nil
	return func(tx *store.Tx, j *job.Job) error {
		j.Snapshotted(work)
		if err := audit(ctx, tx, j, store.JobSnapshot, store.Detail{}); err != nil {
			return err
		}
		if !stopped && finished(j, result, tx) {
			j.Built(*result.Reply, tx.Now)
		}
		return nil
	}, err
}

func (d *driver) research(ctx context.Context) (outcome, error) {
	result, err := d.turn(ctx, job.Researcher, handout{})
	if err != nil || ctx.Err() != nil {
		return nil, err
	}
	return func(tx *store.Tx, j *job.Job) error {
		if finished(j, result, tx) {
			j.Researched(*result.Reply, tx.Now)
		}
		return nil
	}, nil
}

// finished reports whether a builder's or researcher's turn gave a reply,
// and otherwise records why not. A failed process is not run again.
func finished(j *job.Job, result runner.TurnResult, tx *store.Tx) bool {
	switch {
	case result.SessionGone:
		j.SessionGone()
	case result.Reply == nil:
		j.Rest(job.Ending{State: job.Failed, Reason: job.WorkerFailed, Detail: result.Failure, Hint: result.Hint}, tx.Now)
	}
	return result.Reply != nil
}

// turn runs one turn of agent, and logs it.
func (d *driver) turn(ctx context.Context, agent job.Agent, h handout) (runner.TurnResult, error) {
	j := d.job
	turn := job.Turn{ID: job.TurnID(NewID() + NewID()), Agent: agent, Round: j.Round.Number, Model: j.Worker.Model}
	req := runner.TurnRequest{Site: runner.SiteOf(j), Turn: turn.ID, Agent: agent, Session: j.Worker.Session, Tree: j.Tree(), Patches: h.files, Exhibits: h.exhibits}
	coderRound := turn.Round
	if agent == job.Reviewer {
		turn.Model, req.Session, coderRound = j.Worker.ReviewModel, "", 0
	}
	req.Model = turn.Model
	if agent == job.Builder {
		req.SetUp, d.setUp = !d.setUp && !j.MendsSetup(), false
	}
	h.Subject, h.Turn = protocol.SubjectOf(j, d.brief), turn.ID
	var err error
	if req.Prompt, err = h.For(agent); err != nil {
		return runner.TurnResult{}, err
	}
	log, err := d.ledger.OpenLog(coderRound)
	if err != nil {
		return runner.TurnResult{}, err
	}
	log.Line("round %d: the %s begins a turn (%s)", turn.Round, agent, turn.Model)
	result, err := d.steps.Turn(ctx, req, d.sink(ctx, log, &turn))
	logEnd(log, result, err != nil || ctx.Err() != nil)
	if result.Reply != nil && agent != job.Reviewer {
		err = errors.Join(err, d.ledger.WriteResponse(turn.Round, turn.ID, *result.Reply))
	}
	return result, errors.Join(err, log.Close())
}

func logEnd(log *ledger.Log, result runner.TurnResult, stopped bool) {
	switch reply := result.Reply; {
	case stopped:
		log.Line("step: stopped")
	case result.SessionGone:
		log.Line("step: the session is gone, so a fresh one takes over")
	case reply == nil:
		log.Line("step: failed: %s", result.Failure)
	case reply.Question != nil:
		log.Line("question: %s", reply.Question.Text)
	case reply.Verdict != nil:
		log.Line("verdict: %s: %s", reply.Verdict.Decision, reply.Verdict.Summary)
	default:
		if reply.Problem != "" {
			log.Line("warning: %s", reply.Problem)
		}
		log.Line("step: finished")
	}
}
