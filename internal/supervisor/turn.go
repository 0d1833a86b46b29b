package supervisor

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"

	"remit/internal/change"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/ledger"
	"remit/internal/protocol"
	"remit/internal/runner"
)

func (d *driver) build(ctx context.Context) error {
	if site := runner.SiteOf(d.job); d.warming {
		d.warming = false
		var warm sync.WaitGroup
		defer warm.Wait()
		// It is only a head start: whatever fails here fails again in a check.
		warm.Go(func() { _ = d.Runner.Warm(ctx, site) })
	}
	result, turnErr := d.turn(ctx, job.Builder, handout{})
	if why := result.Oversize; why != nil {
		d.saw(job.SnapshotFailed{Why: why})
		return workerFailed("too_large: "+why.Message, why.Hint)
	}
	if result.Snapshot.Tree == "" {
		return turnErr
	}
	lasting := context.WithoutCancel(ctx)
	if err := d.keepLeaks(lasting, &result.Snapshot); err != nil {
		return err
	}
	work, err := d.Inspect(lasting, d.job, result.Snapshot)
	if err != nil {
		return err
	}
	d.saw(job.Snapshotted{Work: work})
	if err := errors.Join(turnErr, d.RecordPatches(lasting, d.job, work), ctx.Err()); err != nil {
		return err
	}
	return d.replied(result)
}

func (d *driver) research(ctx context.Context) error {
	result, err := d.turn(ctx, job.Researcher, handout{})
	if err != nil || ctx.Err() != nil {
		return err
	}
	return d.replied(result)
}

// replied notes how a builder's or researcher's turn ended.
// A failed process is not run again.
func (d *driver) replied(result runner.TurnResult) error {
	switch {
	case result.SessionGone:
		d.saw(job.SessionLost{})
	case result.Reply != nil:
		d.saw(job.Replied{Reply: *result.Reply})
	default:
		return workerFailed(result.Failure, result.Hint)
	}
	return nil
}

func workerFailed(detail, hint string) error {
	return interrupted{State: job.Failed, Reason: job.WorkerFailed, Detail: detail, Hint: hint}
}

// keepLeaks adds to s the files that were known to leak, and have not changed:
// the machine that took s need not be the one that knows the credential.
func (d *driver) keepLeaks(ctx context.Context, s *change.Snapshot) error {
	project := d.Project(d.job.Repo)
	for _, path := range d.job.Work().Leaks {
		before, err := project.ReadFile(ctx, d.job.Tree(), path)
		if err != nil {
			return err
		}
		after, err := project.ReadFile(ctx, s.Tree, path)
		if err != nil {
			return err
		}
		if bytes.Equal(before.Data, after.Data) && !slices.Contains(s.Leaks, path) {
			s.Leaks = append(s.Leaks, path)
		}
	}
	return nil
}

// turn runs one turn of agent, and logs it.
func (d *driver) turn(ctx context.Context, agent job.Agent, h handout) (runner.TurnResult, error) {
	j := d.job
	turn := job.Turn{ID: job.TurnID(host.NewID() + host.NewID()), Agent: agent, Round: j.Round.Number, Model: j.Worker.Model}
	req := runner.TurnRequest{
		Site: runner.SiteOf(j), Turn: turn.ID, Agent: agent, Session: j.Worker.Session,
		Tree: j.Tree(), Patches: h.files, Exhibits: h.exhibits,
	}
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
