package supervisor

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/ledger"
	"remit/internal/lists"
	"remit/internal/protocol"
	"remit/internal/runner"
	"remit/internal/window"
)

func (d *driver) build(ctx context.Context) error {
	var h handout
	if err := errors.Join(d.handProofs(ctx, &h), d.handRebases(ctx, &h)); err != nil {
		return err
	}
	if err := d.startAhead(ctx); err != nil {
		return err
	}
	result, turnErr := d.turn(ctx, job.Builder, h)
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

// replied buffers the outcome of a builder's or researcher's turn. A failed turn fails the job, unless the job
// has the patience to wait for its provider.
func (d *driver) replied(result runner.TurnResult) error {
	switch {
	case result.SessionGone:
		d.saw(job.SessionLost{})
	case result.Reply != nil:
		d.saw(job.Replied{Reply: *result.Reply})
	case !d.waitsOut(result.Fault):
		return workerFailed(result.Failure, result.Hint)
	}
	return nil
}

func workerFailed(detail, hint string) error {
	return interrupted{State: job.Failed, Reason: job.WorkerFailed, Detail: detail, Hint: hint}
}

// keepLeaks adds to s.Leaks the files that held a credential in the last snapshot, and have not changed. The
// machine that took s may not know that credential.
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
	turn := job.Turn{
		ID: job.TurnID(host.NewID() + host.NewID()), Agent: agent, Round: j.Round.Number, Model: j.Worker.Model,
	}
	req := runner.TurnRequest{
		Site: runner.SiteOf(j), Turn: turn.ID, Agent: agent, Session: j.Worker.Session,
		Tree: j.Tree(), Patches: h.files, Exhibits: h.exhibits, Shell: h.Shell,
		Variant: j.Worker.Variant, Task: d.brief.Task,
		TimeLeft: j.Allowance.Time - contract.Duration(j.Elapsed(time.Now())),
		Patience: contract.Duration(j.PatienceLeft(time.Now())),
		Images:   lists.Filter(d.brief.Context, func(c job.Document) bool { return c.Image != nil }),
	}
	coderRound := turn.Round
	if agent == job.Reviewer {
		turn.Model, req.Variant = j.Worker.ReviewModel, j.Worker.ReviewersVariant()
		req.Session = "" // A reviewer never sees the builder's conversation.
		coderRound = 0
	}
	req.Model = turn.Model
	if agent == job.Builder {
		req.SetUp = !d.setUp && !j.MendsSetup()
		d.setUp = false
		req.Checks = j.Contract.Checks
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
	if result.Fault != d.job.Fault && ctx.Err() == nil {
		d.saw(job.Refused{Fault: result.Fault})
	}
	result.Hint = d.job.PatienceHint(result.Fault, result.Hint)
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

// A handout is what a turn is given besides the job itself.
type handout struct {
	protocol.Prompt
	files    []runner.PatchFile
	exhibits []runner.Exhibit
}

// patch returns the diff between two trees of j, for a prompt.
// A large one is added to the handout as a file instead.
func (d *driver) patch(
	ctx context.Context, h *handout, name string, j *job.Job, from, to change.Tree,
) (protocol.Patch, error) {
	text, cut, err := d.inlinePatch(ctx, j, from, to)
	if err != nil || !cut {
		return protocol.Patch{Text: text}, err
	}
	file := runner.PatchFile{Name: name, Repo: j.Repo, From: from, To: to}
	h.files = append(h.files, file)
	return protocol.Patch{File: file.Path()}, nil
}

// inlinePatch returns as much of the diff between two trees of j as a prompt can hold.
func (d *driver) inlinePatch(ctx context.Context, j *job.Job, from, to change.Tree) (text string, cut bool, err error) {
	w := window.Writer{Size: protocol.MaxInlinePatch}
	work := j.Work()
	work.Tree = to
	if err := d.WritePatch(ctx, &w, j, from, work); err != nil && !w.Cut {
		return "", false, err
	}
	text = strings.ToValidUTF8(string(w.Kept), "\uFFFD")
	if w.Cut {
		return text + "\n[the rest is cut]", true, nil
	}
	return text, false, nil
}
