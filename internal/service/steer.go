package service

import (
	"cmp"
	"context"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/runner"
	"remit/internal/supervisor"
)

// Answer answers a job's open question, and lets it go on.
func (s *Service) Answer(ctx context.Context, c Caller, ref, text string) (api.Job, error) {
	return s.steer(ctx, c, ref, steering{verb: job.VerbAnswer, text: text, rule: (*job.Job).TakeAnswer})
}

// Terms are what the command line may change when it runs a job again.
type Terms struct {
	// Extend is the owner's leave to pass the job's limits.
	Extend bool
	// Model replaces the builder's, or for [Service.Recheck] the reviewer's.
	Model string
}

// Revise asks for one more round, or resumes an interrupted job from its last snapshot.
func (s *Service) Revise(ctx context.Context, c Caller, ref, text string, terms Terms) (api.Job, error) {
	return s.steer(ctx, c, ref, revising(text, terms))
}

// Recheck has a job's latest snapshot checked and reviewed again.
func (s *Service) Recheck(ctx context.Context, c Caller, ref string, terms Terms) (api.Job, error) {
	return s.steer(ctx, c, ref, rechecking(terms))
}

func revising(text string, terms Terms) steering {
	return steering{verb: job.VerbRevise, text: text, Terms: terms, rule: (*job.Job).Revise}
}

func rechecking(terms Terms) steering {
	return steering{verb: job.VerbReview, Terms: terms, rule: func(j *job.Job, _ string) (job.Step, error) { return j.Recheck() }}
}

// A steering is a verb that makes a resting job run again.
type steering struct {
	verb job.Verb
	text string
	Terms
	// rule applies the verb, and returns the step to go on with.
	rule func(j *job.Job, text string) (job.Step, error)
}

func (s *Service) steer(ctx context.Context, c Caller, ref string, st steering) (api.Job, error) {
	h, found, err := s.find(ctx, ref)
	if err != nil {
		return api.Job{}, err
	}
	if err := found.Takes(st.verb); err != nil {
		return api.Job{}, err
	}
	r, level, err := s.ready(ctx, found)
	if err != nil {
		return api.Job{}, err
	}
	s.provide(ctx, r, found)
	if err := supervised(r, level, func(d job.Dispatch) error { return st.dispatch(ctx, h, c, found.ID, d) }); err != nil {
		return api.Job{}, err
	}
	return s.show(ctx, h, found.ID)
}

// dispatch applies the verb to a job, and hands that to a supervisor.
func (st steering) dispatch(ctx context.Context, h *supervisor.Host, c Caller, id job.ID, d job.Dispatch) error {
	if err := fits("the text", len(st.text), contract.MaxText); err != nil {
		return err
	}
	return h.WithJob(ctx, id, func(j *job.Job) error {
		if st.Model != "" {
			if _, err := staffOn(j.On, h.Runner, st.Model); err != nil {
				return err
			}
		}
		// Only the builder can cut down a change that is too large to look at.
		_, err := h.Observe(ctx, j)
		if err != nil && (st.verb != job.VerbRevise || !fault.Is(err, fault.TooLarge)) {
			return err
		}
		st.text = runner.Clean(h.Redactor(j))(st.text)
		return c.do(ctx, h.Store, id, st.verb, inForce, func(a *act) error { return st.apply(ctx, h, c, a, d) })
	})
}

func (st steering) apply(ctx context.Context, h *supervisor.Host, c Caller, a *act, d job.Dispatch) error {
	j := a.job
	if err := j.Takes(st.verb); err != nil {
		return err
	}
	if err := cmp.Or(st.permit(c, j), h.Runner.Recognises(j)); err != nil {
		return err
	}
	if st.Extend {
		j.Extend()
	}
	a.detail.Extend = st.Extend
	if st.Model != "" {
		j.Worker.Replace(st.verb, job.Model(st.Model))
	}
	advise(h.Runner, j)
	j.Steer(a.lease.ID, c.party(a.lease))
	if j.Contract.Version != a.mission.Version || j.Work.Unvetted {
		if err := j.Rebind(a.mission); err != nil {
			return err
		}
		work, err := h.Inspect(ctx, j, j.Work.Snapshot) // The scope, or what is known to be secret, is another now.
		if err != nil {
			return err
		}
		j.Snapshotted(work)
	}
	if err := d.Sandbox.Admit(j.Contract.Checks); err != nil && !j.OnFleet() {
		return err
	}
	step, err := st.rule(j, st.text)
	if err != nil {
		return err
	}
	j.Enqueue(d, step, a.Now)
	if j.Disposal == job.Uncertain {
		j.Abandon()
		return h.RemoveWorkspaces(j)
	}
	return nil
}

// permit returns an error if the verb is the owner's to give, and c is not.
func (st steering) permit(c Caller, j *job.Job) error {
	spent := j.Spent(st.verb)
	switch {
	case st.Extend:
		return c.mustOwn("let job %s pass its limits", j.ID)
	case spent != "" && st.verb != job.VerbAnswer:
		return fault.New(fault.OwnerRequired, "cannot %s job %s: %s", st.verb, j.ID, spent).
			WithHint("the owner can pass the limit with remit %s %s --extend", st.verb, j.ID)
	case j.Disposal == job.Uncertain:
		return c.mustOwn("resume job %s, in a new workspace, while some of its processes may still be running", j.ID)
	case j.EditedByHand():
		return c.mustOwn("go on with job %s, whose workspace was edited by hand", j.ID)
	}
	return nil
}

// ready returns all that it takes to run jobs again.
func (s *Service) ready(ctx context.Context, jobs ...*job.Job) (*runner.Runner, contract.Confinement, error) {
	r, err := s.settings()
	if err != nil {
		return nil, "", err
	}
	level, err := s.readyFor(ctx, r, jobs)
	return r, level, err
}
