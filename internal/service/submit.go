package service

import (
	"context"
	"path/filepath"
	"slices"

	"remit/internal/api"
	"remit/internal/batch"
	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/engine"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/runner"
	"remit/internal/workspace"
)

// Preview resolves a batch file exactly as [Service.Submit] does. It writes
// nothing and opens no state. Credentials in the plan are redacted.
func (s *Service) Preview(ctx context.Context, c Caller, file string) (batch.Plan, error) {
	r, err := s.Settings()
	if err != nil {
		return batch.Plan{}, err
	}
	plan, err := s.resolve(ctx, c, r, file)
	cleaners := map[string]func(string) string{}
	for i := range plan.Tasks {
		t := &plan.Tasks[i]
		if cleaners[t.Repo] == nil {
			cleaners[t.Repo] = r.Redactor(t.Repo, t.Policy).String
			plan.Contract = cleaners[t.Repo](plan.Contract)
		}
		clean := cleaners[t.Repo]
		t.Text, t.Title, t.Acceptance = clean(t.Text), clean(t.Title), lists.Map(t.Acceptance, clean)
		t.Checks, t.AllChecks = cleanChecks(t.Checks, clean), cleanChecks(t.AllChecks, clean)
	}
	return plan, err
}

func (s *Service) resolve(ctx context.Context, c Caller, r *runner.Runner, file string) (batch.Plan, error) {
	return batch.Resolve(ctx, s.locate(c, file), batch.Options{
		Dir: s.locate(c, "."), Home: s.Home(), On: r.User.On, ByAgent: c.agent(), Policy: c.policy,
		Reach: func(ctx context.Context, dir string) (workspace.Source, error) { return s.reach(ctx, c, dir) },
		Vet: func(t batch.Task) error {
			if t.Model != "" {
				if _, err := host.ChooseWorker(ctx, r, t.On, job.Model(t.Model), t.Variant); err != nil {
					return err
				}
			}
			commands := lists.Map(t.Checks, func(c contract.Check) string { return string(c.Run) })
			return refuseCredentials(r.Redactor(t.Repo, t.Policy), commands)
		},
	})
}

// Submit starts all the tasks of a batch file, or none. It opens one mission
// for each repository, with one criterion for each task.
func (s *Service) Submit(ctx context.Context, c Caller, file string) (api.Batch, error) {
	r, err := s.Settings()
	if err != nil {
		return api.Batch{}, err
	}
	plan, err := s.resolve(ctx, c, r, file)
	if err != nil {
		return api.Batch{}, err
	}
	if issues := plan.Err(); issues != nil {
		return api.Batch{}, issues
	}
	sub := &submission{Service: s, caller: c, runner: r, plan: plan, id: job.BatchID(batchPrefix + host.NewID())}
	if err := sub.draft(ctx); err != nil {
		return api.Batch{}, err
	}
	sup, err := s.Ready(ctx, r, sub.jobs, nil)
	if err != nil {
		return api.Batch{}, err
	}
	h, err := s.host(ctx)
	if err != nil {
		return api.Batch{}, err
	}
	if err := sub.capture(ctx, h, sup.Proved); err != nil {
		return api.Batch{}, err
	}
	err = supervised(r, sup, func(sup job.Supervisor) error {
		requests := lists.Map(sub.jobs, func(j *job.Job) job.Request { return host.RequestFor(r, j, sup, "") })
		return create(ctx, h, sub.jobs, sub.briefs, func(tx *engine.Tx) error { return sub.commit(ctx, tx, requests) })
	})
	if err != nil {
		return api.Batch{}, err
	}
	return s.viewBatch(ctx, h, sub.id)
}

// A submission is one call of [Service.Submit].
// Its jobs and briefs are in the order of the plan's tasks.
type submission struct {
	*Service
	caller Caller
	runner *runner.Runner
	plan   batch.Plan
	id     job.BatchID

	missions []contract.Mission
	jobs     []*job.Job
	briefs   []job.Brief
}

// draft makes the missions and the jobs, and writes nothing.
func (sub *submission) draft(ctx context.Context) error {
	ids := map[string]job.ID{}
	for _, t := range sub.plan.Tasks {
		j := &job.Job{
			ID: job.ID(host.NewID()), Batch: sub.id, Task: t.ID, Repo: t.Repo, Lane: t.Lane, On: t.On,
			OwnScope: t.Scope, OwnChecks: t.Checks, MayChangeTests: t.MayChangeTests, Questions: t.Questions,
		}
		ids[t.ID] = j.ID
		j.Directory = sub.directoryIn(t.Repo)
		j.Parents = lists.Map(t.Parents, func(id string) job.Parent { return job.Parent{ID: ids[id]} })
		j.Joint, j.Integrate = sub.plan.Joint && t.Lane == contract.Coding, sub.plan.Integrate
		var err error
		if j.Worker, err = host.ChooseWorker(ctx, sub.runner, t.On, job.Model(t.Model), t.Variant); err != nil {
			return err
		}
		if j.Allowance, err = job.Allow(t.Policy, t.Timeout); err != nil {
			return err
		}
		brief := job.Brief{Task: t.Text, Acceptance: t.Acceptance, Contract: sub.plan.Contract}
		redactor := sub.runner.Redactor(t.Repo, t.Policy)
		brief = redactBrief(redactor, brief, j)
		j.Title = titleOf(redactor, t.Title, brief)
		j.Allowance.Patience = t.Patience
		if usd := sub.plan.BudgetUSD; usd != nil {
			j.Budget = job.SharedBudget{Amount: *usd, Limit: *usd}
		}
		sub.jobs, sub.briefs = append(sub.jobs, j), append(sub.briefs, brief)
	}
	for i, t := range sub.plan.Tasks {
		if sub.jobs[i].Contract.Mission == "" {
			if err := sub.openMission(t); err != nil {
				return err
			}
		}
	}
	return nil
}

// openMission makes the mission of t's repository, and binds its jobs to it.
func (sub *submission) openMission(t batch.Task) error {
	jobs := slices.DeleteFunc(slices.Clone(sub.jobs), func(j *job.Job) bool { return j.Repo != t.Repo })
	terms, err := contract.Terms{Policy: t.Policy}.With(contract.Draft{
		Objective: "Carry out the batch " + title(filepath.Base(sub.plan.File)),
		Criteria:  lists.Map(jobs, func(j *job.Job) string { return j.Title }),
	})
	if err != nil {
		return err
	}
	m := sub.caller.newMission(t.Source, terms, 0)
	for i, j := range jobs {
		j.Contract = m.Bind(terms.Criteria[i], j.OwnChecks)
	}
	sub.missions = append(sub.missions, m)
	return nil
}

// capture gives each job its base. For a job with parents in the same repository, the base is only a stand-in
// until they have delivered.
func (sub *submission) capture(ctx context.Context, h *host.Host, level contract.Confinement) error {
	if err := h.RequireRoom(ctx); err != nil {
		return err
	}
	type origin struct{ repo, commit string }
	type destination struct {
		origin
		worker job.Worker
	}
	bases, admitted := map[origin]change.Base{}, map[destination]bool{}
	for i, t := range sub.plan.Tasks {
		j, from := sub.jobs[i], origin{repo: t.Repo}
		if err := level.MayRun(j.Contract.Checks); err != nil && !j.OnFleet() {
			return err
		}
		if t.Base != "" {
			from.commit = *t.BaseCommit
		}
		base, captured := bases[from]
		var err error
		if !captured && from.commit == "" {
			base, err = h.Project(t.Repo).Capture(ctx, t.Source, sub.Withholding(t.Source, t.Policy))
		} else if !captured {
			base, err = h.Project(t.Repo).CaptureRevision(ctx, t.Source, from.commit)
		}
		if err != nil {
			return err
		}
		bases[from] = base
		j.Base = base
		if to := (destination{from, j.Worker}); !admitted[to] {
			if err := host.CheckModels(ctx, sub.runner, j, j.Models()...); err != nil {
				return err
			}
			admitted[to] = true
		}
		j.Admission = contract.Candidate{Access: sub.Access(sub.runner, j, level)}.Admit(nil, nil)
	}
	return nil
}

func (sub *submission) commit(ctx context.Context, tx *engine.Tx, requests []job.Request) error {
	c := sub.caller
	leases := map[contract.MissionID]contract.Lease{}
	for _, m := range sub.missions {
		// The lease lasts as long as the mission, since the batch's last task may wait for days.
		lease, err := openMission(ctx, tx.Tx, m, c, contract.DefaultMissionTTL)
		if err != nil {
			return err
		}
		leases[m.ID] = lease
	}
	for i, j := range sub.jobs {
		if err := c.startJob(ctx, tx, j, sub.briefs[i], leases[j.Contract.Mission], requests[i]); err != nil {
			return err
		}
	}
	return nil
}
