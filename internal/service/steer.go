package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/runner"
)

// Answer answers a job's open question, and lets it go on.
func (s *Service) Answer(ctx context.Context, c Caller, ref, text string) (api.Job, error) {
	return s.steer(ctx, c, ref, steering{verb: job.VerbAnswer, text: text})
}

// Overrides are what the command line may change when it runs a job again.
type Overrides struct {
	// Extend is the owner's leave to pass the job's limits.
	Extend bool
	// Model replaces the builder's, or for [Service.Recheck] the reviewer's.
	Model job.Model
	// Patience, if set, is how much longer the job may wait for its provider.
	Patience contract.Duration
}

// Revise asks for one more round, or resumes an interrupted job from its last snapshot.
func (s *Service) Revise(ctx context.Context, c Caller, ref, text string, overrides Overrides) (api.Job, error) {
	return s.steer(ctx, c, ref, steering{verb: job.VerbRevise, text: text, Overrides: overrides})
}

// Interrupt is [Service.Revise] for a job that may be under way. It ends that job's step, and keeps its work.
func (s *Service) Interrupt(ctx context.Context, c Caller, ref, text string, overrides Overrides) (api.Job, error) {
	st := steering{verb: job.VerbRevise, text: text, Overrides: overrides}
	v, err := s.onJob(ctx, ref, func(h *host.Host, j *job.Job) error {
		ref = string(j.ID)
		return st.correct(ctx, h, c, j)
	})
	if errors.Is(err, errRests) {
		return s.steer(ctx, c, ref, st)
	}
	return v, err
}

var errRests = errors.New("the job rests")

func (st steering) correct(ctx context.Context, h *host.Host, c Caller, j *job.Job) error {
	if err := fits("the text", len(st.text), contract.MaxText); err != nil {
		return err
	}
	if err := st.checkModel(ctx, h, j); err != nil {
		return err
	}
	req := job.Request{
		Text:   runner.Clean(h.Redactor(j))(st.text),
		Extend: st.Extend, Model: st.Model, Patience: st.Patience, Drift: drift(ctx, h, j),
	}
	return c.do(ctx, h, j, st.act(func(j *job.Job, l contract.Lease) (job.Event, error) {
		if !j.State.Active() {
			return nil, errRests
		}
		req.Lease, req.By = l.ID, c.party(l)
		return job.Correct{Request: req}, st.checkLimits(c, j, j.Spent(st.verb))
	}))
}

// Recheck has a job's latest snapshot checked and reviewed again.
func (s *Service) Recheck(ctx context.Context, c Caller, ref string, overrides Overrides) (api.Job, error) {
	return s.steer(ctx, c, ref, steering{verb: job.VerbReview, Overrides: overrides})
}

// A steering is a verb that makes a resting job run again.
type steering struct {
	verb job.Verb
	text string
	Overrides
	// to is where a rebase goes, and prospect is its expected result.
	to       job.Destination
	prospect job.Prospect
	// attended is as [job.Supervisor.Attended].
	attended bool
}

func (s *Service) steer(ctx context.Context, c Caller, ref string, st steering) (api.Job, error) {
	return s.onJob(ctx, ref, func(h *host.Host, j *job.Job) error {
		if err := j.Takes(st.verb); err != nil {
			return err
		}
		return s.resume(ctx, h, []*job.Job{j}, func(sup job.Supervisor) error {
			return st.dispatch(ctx, h, c, j.ID, sup)
		})
	})
}

// resume starts a supervisor that can run jobs, which are one or all of a batch,
// and calls assign, which dispatches them to it.
func (s *Service) resume(ctx context.Context, h *host.Host, jobs []*job.Job, assign func(job.Supervisor) error) error {
	r, err := s.Settings()
	if err != nil {
		return err
	}
	if err := h.RequireRoom(ctx); err != nil {
		return err
	}
	for i, j := range jobs {
		if i > 0 && j.Repo == jobs[i-1].Repo {
			continue
		}
		if err := h.RefuseStranger(ctx, j.Contract.Mission); err != nil {
			return err
		}
	}
	var sides job.Sides
	if i := slices.IndexFunc(jobs, func(j *job.Job) bool { return j.Joint }); i >= 0 {
		batch, err := h.Store.Batch(ctx, jobs[i].Batch)
		if err != nil {
			return err
		}
		sides = batch.Sides()
	}
	resumed := lists.Map(jobs, func(j *job.Job) *job.Job { return asResumed(ctx, h, j) })
	sup, err := s.Ready(ctx, r, resumed, sides)
	if err != nil {
		return err
	}
	return supervised(r, sup, assign)
}

// dispatch applies the verb to a job, and hands the job to sup.
func (st steering) dispatch(ctx context.Context, h *host.Host, c Caller, id job.ID, sup job.Supervisor) error {
	if err := fits("the text", len(st.text), contract.MaxText); err != nil {
		return err
	}
	return h.WithJob(ctx, id, func(j *job.Job) error {
		// A revision goes ahead even if the change is too large to snapshot: only the builder can shrink it.
		if observed, err := h.Observe(ctx, j); err == nil {
			j = observed
		} else if st.verb != job.VerbRevise || !fault.Is(err, fault.TooLarge) {
			return err
		}
		req, unfit, err := st.request(ctx, h, j, sup)
		if err != nil {
			return err
		}
		event := func(j *job.Job, l contract.Lease) (job.Event, error) {
			if err := st.permit(c, j); err != nil {
				return nil, err
			}
			req.Lease, req.By = l.ID, c.party(l)
			return st.event(req), unfit
		}
		return c.do(ctx, h, j, st.act(event))
	})
}

func (st steering) act(event func(*job.Job, contract.Lease) (job.Event, error)) act {
	return act{verb: st.verb, holds: inForce, event: event, extend: st.Extend, patience: st.Patience}
}

// checkModel returns an error if j cannot go on with the model that is asked for.
func (st steering) checkModel(ctx context.Context, h *host.Host, j *job.Job) error {
	if st.Model == "" {
		return nil
	}
	if _, err := host.ChooseWorker(ctx, h.Runner, j.On, st.Model, ""); err != nil {
		return err
	}
	return host.CheckModels(ctx, h.Runner, j, st.Model)
}

// request returns the request for j, complete but for its lease. If j cannot go on under the current version
// of its mission, unfit says why. Report that only after the caller's permission has been checked.
func (st steering) request(
	ctx context.Context, h *host.Host, j *job.Job, sup job.Supervisor,
) (req job.Request, unfit, err error) {
	if err := st.checkModel(ctx, h, j); err != nil {
		return req, nil, err
	}
	resumed := asResumed(ctx, h, j)
	req = host.RequestFor(h.Runner, resumed, sup, st.Model)
	req.Text = runner.Clean(h.Redactor(resumed))(st.text)
	req.Drift = drift(ctx, h, resumed)
	req.Extend, req.Patience = st.Extend, st.Patience
	req.Rebinding, unfit = rebinding(ctx, h, j)
	return req, unfit, nil
}

func (st steering) event(req job.Request) job.Event {
	switch st.verb {
	case job.VerbAnswer:
		return job.Answer{Request: req}
	case job.VerbRevise:
		return job.Revise{Request: req}
	case job.VerbRebase:
		return job.Rebase{Request: req, Destination: st.to}
	default:
		return job.Recheck{Request: req}
	}
}

// rebinding binds j to the current version of its mission, and inspects its snapshot again. It returns nil if
// the mission has not changed, and the snapshot has been searched for credentials already.
func rebinding(ctx context.Context, h *host.Host, j *job.Job) (*job.Rebinding, error) {
	if err := h.Runner.CheckCredentials(j); err != nil {
		return nil, err
	}
	m, err := h.Store.Mission(ctx, j.Contract.Mission)
	if err != nil || m.Version == j.Contract.Version && !j.Work().Unvetted {
		return nil, err
	}
	rebound := *j
	if rebound.Contract, err = j.Binding(m); err != nil {
		return nil, err
	}
	work, err := h.Inspect(ctx, &rebound, j.Work().Snapshot)
	return &job.Rebinding{Contract: rebound.Contract, Work: work}, err
}

// permit returns an error unless j takes the verb, and c may ask for it.
func (st steering) permit(c Caller, j *job.Job) error {
	refusal, spent := j.Takes(st.verb), j.Spent(st.verb)
	if st.verb == job.VerbRebase {
		refusal, spent = j.Rebasable(), j.SpentForRebase(st.prospect)
	}
	switch err := cmp.Or(refusal, st.checkLimits(c, j, spent)); {
	case err != nil:
		return err
	case j.Disposal == job.Uncertain:
		return c.mustOwn("resume job %s, in a new workspace, while some of its processes may still be running", j.ID)
	case j.EditedByHand():
		return c.mustOwn("go on with job %s, whose workspace was edited by hand", j.ID)
	}
	return nil
}

// checkLimits returns an error if c asks to extend j's limits without the owner's consent, or does not ask although
// j has spent a limit. spent describes that limit, and is empty if there is none.
func (st steering) checkLimits(c Caller, j *job.Job, spent string) error {
	switch {
	case st.Extend && j.Budget.Spent:
		return c.mustOwn("let job %s pass its limits, and its batch spend $%.2f more", j.ID, j.Budget.Amount)
	case st.Extend:
		return c.mustOwn("let job %s pass its limits", j.ID)
	case spent != "" && st.verb != job.VerbAnswer:
		command := fmt.Sprintf("remit %s %s", st.verb, j.ID)
		if j.Budget.Spent && j.State.Interrupted() {
			command = "remit revise " + string(j.Batch)
		}
		return fault.New(fault.OwnerRequired, "cannot %s job %s: %s", st.verb, j.ID, spent).
			WithHint("the owner can pass the limit with %s --extend", command)
	}
	return nil
}
