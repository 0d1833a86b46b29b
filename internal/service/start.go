package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/engine"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/runner"
	"remit/internal/workspace"
)

// Start starts a job, and returns once it is stored and has its supervisor.
// A caller who takes leases gets a one-criterion mission of its own.
// After an error no job, mission or lease is left behind.
func (s *Service) Start(ctx context.Context, c Caller, req StartRequest) (api.Job, error) {
	r, err := s.Settings()
	if err != nil {
		return api.Job{}, err
	}
	st := &start{Service: s, caller: c, req: req, runner: r}
	if err := st.draft(ctx); err != nil {
		return api.Job{}, err
	}
	// If the job is sure to need a worker, find the tools now, so that a failure comes before any write.
	if st.job.Worker.Executor == contract.ExecutorWorker && req.Key == "" && len(st.needs) == 0 {
		if err := st.equip(ctx); err != nil {
			return api.Job{}, err
		}
	}
	if st.host, err = s.host(ctx); err != nil {
		return api.Job{}, err
	}
	// Only in these cases does a start need the repository's earlier jobs.
	if req.Key != "" || st.host.AnyApplying(ctx) {
		if _, err := st.host.Follow(ctx, st.source); err != nil {
			return api.Job{}, err
		}
	}
	err = st.launch(ctx)
	if repeat, ok := errors.AsType[repeated](err); ok {
		return st.repeat(ctx, repeat.job)
	}
	if err != nil {
		return api.Job{}, err
	}
	return s.show(ctx, st.host, st.job.ID)
}

// A start is one call of [Service.Start].
type start struct {
	*Service
	order
	caller  Caller
	req     StartRequest
	runner  *runner.Runner
	host    *host.Host
	source  workspace.Source
	mission contract.Mission
	level   contract.Confinement
}

// ownMission reports whether the start opens its mission itself.
func (st *start) ownMission() bool { return st.caller.takesLease() }

// draft finds the repository and the mission, parses the request, and binds the job to the mission.
func (st *start) draft(ctx context.Context) (err error) {
	if err := st.findMission(ctx); err != nil {
		return err
	}
	if err := st.source.KeepsOut(ctx, st.Dirs.Data); err != nil {
		return err
	}
	background, err := st.readBackground(st.mission, st.req.Background)
	if err != nil {
		return err
	}
	st.req.Context = append(st.req.Context, background...)
	policy := st.mission.Terms.Policy
	if st.order, err = st.parse(st.req, st.caller, st.runner, st.source.Root, policy); err != nil {
		return err
	}
	j := st.job
	if st.ownMission() {
		if st.req.Criterion != "" && st.req.Criterion != "c1" {
			return fault.New(fault.InvalidArgument, "a criterion is part of a mission, and no lease names one").
				WithHint("add --lease, or leave the criterion out")
		}
		// The scope and the checks are the mission's, so that they can be amended.
		draft := contract.Draft{Objective: j.Title, Criteria: []string{j.Title}, Scope: st.req.Scope, Checks: st.req.Checks}
		draft.ByAgent = st.caller.agent()
		if st.mission.Terms, err = st.mission.Terms.With(draft); err != nil {
			return err
		}
		j.OwnScope, j.OwnChecks = nil, nil
	}
	criterion, err := st.mission.Criterion(contract.CriterionID(st.req.Criterion))
	if err != nil {
		return err
	}
	j.ID, j.Contract = job.ID(host.NewID()), st.mission.Bind(criterion, j.OwnChecks)
	j.Allowance, err = job.Allow(policy, st.timeout)
	j.Allowance.Patience = cmp.Or(st.patience, j.Allowance.Patience)
	return err
}

func (st *start) findMission(ctx context.Context) (err error) {
	if st.ownMission() {
		if st.source, err = st.reach(ctx, st.caller, st.req.Repo); err != nil {
			return err
		}
		policy, err := st.caller.policy(st.source.Root)
		st.mission = st.caller.newMission(st.source, contract.Terms{Policy: policy}, 0)
		return err
	}
	h, m, err := st.leased(ctx, st.caller)
	if err != nil {
		return err
	}
	st.mission = m
	st.source, err = findOwn(ctx, h, m.ID, m.Repo)
	return err
}

// equip chooses the models and finds the tools.
func (st *start) equip(ctx context.Context) (err error) {
	model, variant := job.Model(st.req.Model), job.Variant(st.req.Variant)
	if st.job.Worker, err = host.ChooseWorker(ctx, st.runner, st.job.On, model, variant); err != nil {
		return err
	}
	return st.Equip(ctx, st.runner, st.job.On)
}

func (st *start) launch(ctx context.Context) error {
	j := st.job
	if err := st.checkKey(ctx, st.host.Store.Reader); err != nil {
		return err
	}
	if j.Worker.Executor == contract.ExecutorSelf {
		j.Admission = contract.Candidate{Access: contract.NoAccess()}.Admit(nil, nil)
		return st.commit(ctx, job.Request{})
	}
	if err := st.host.RequireRoom(ctx); err != nil {
		return err
	}

	if err := st.findDependencies(ctx); err != nil {
		return err
	}

	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return st.captureBase(groupCtx) })
	group.Go(func() (err error) {
		if !j.OnFleet() {
			st.level, _, err = st.Confinement(groupCtx, st.runner.User.Sandbox)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	if len(st.req.DependsOn) > 0 && len(j.Parents) > 0 {
		// Its parents' changes go on top of the work tree as it is now, not as it was when they began.
		j.Onto = &job.Target{Base: j.Base, WorkTree: true, At: time.Now()}
		j.Onto.Base.Abridge()
	}
	if err := st.checkChangeableTests(ctx); err != nil {
		return err
	}
	if err := st.admit(ctx); err != nil {
		return err
	}
	if !j.Admission.Decision.Launches() {
		return st.commit(ctx, job.Request{})
	}
	if err := st.level.MayRun(j.Contract.Checks); err != nil {
		return err
	}
	if err := st.equip(ctx); err != nil {
		return err
	}
	if err := host.CheckModels(ctx, st.runner, j, j.Models()...); err != nil {
		return err
	}
	st.FindPrograms(ctx, st.runner, j)
	return supervised(st.runner, job.Supervisor{Proved: st.level}, func(sup job.Supervisor) error {
		req := host.RequestFor(st.runner, j, sup, "")
		if !st.ownMission() {
			req.Drift = drift(ctx, st.host, j)
		}
		return st.commit(ctx, req)
	})
}

// checkChangeableTests returns an error if the tests that may change match no file. The job would otherwise
// spend all its rounds before anyone saw the mistake.
func (st *start) checkChangeableTests(ctx context.Context) error {
	j := st.job
	if len(j.MayChangeTests) == 0 {
		return nil
	}
	found, err := st.host.Project(j.Repo).HasFile(ctx, j.Base.Tree, j.MayChangeTests.Covers)
	if err == nil && !found {
		return fault.New(fault.InvalidArgument, "the tests that may change, %s, match no file", j.MayChangeTests).
			WithHint("name files or globs from the repository's root, and not single tests")
	}
	return err
}

// commit stores the job and starts it. The lease, the key and
// the capacity are checked in the same transaction.
func (st *start) commit(ctx context.Context, req job.Request) error {
	j, c := st.job, st.caller
	return create(ctx, st.host, []*job.Job{j}, []job.Brief{st.brief}, func(tx *engine.Tx) error {
		if err := st.checkKey(ctx, tx.Reader); err != nil {
			return err
		}
		if st.ownMission() {
			lease, err := openMission(ctx, tx.Tx, st.mission, c, j.Allowance.LeaseTTL())
			if err != nil {
				return err
			}
			c.Lease = lease.ID
		}
		_, lease, err := c.request(ctx, tx.Tx, j.Contract.Mission, j.Contract.Criterion.ID, inForce)
		if err != nil {
			return err
		}
		if err := c.startJob(ctx, tx, j, st.brief, lease, req); err != nil || !st.req.NoQueue {
			return err
		}
		return requireSlot(ctx, tx, j)
	})
}

func requireSlot(ctx context.Context, tx *engine.Tx, j *job.Job) error {
	if err := tx.Settle(ctx); err != nil {
		return err
	}
	stored, err := tx.Job(ctx, j.ID)
	if err != nil || stored.State != job.Queued {
		return err
	}
	parallel := j.Contract.Policy.Limits.Parallel
	limits := fmt.Sprintf("this machine runs %d jobs at once, and this project %d", j.Dispatch.Capacity, parallel)
	if j.OnFleet() {
		limits = fmt.Sprintf("this project runs %d jobs at once", parallel)
	}
	return fault.New(fault.CapacityFull, "no slot is free: %s", limits).
		WithHint("let the job queue, or try again when one has ended")
}

// admit compares what the task needs with what its worker would really have.
func (st *start) admit(ctx context.Context) error {
	j := st.job
	access := st.Access(st.runner, j, st.level)
	for _, need := range st.needs {
		// An ignored or secret-like file is in the repository, but not in the copy.
		if file, ok := need.Reads(); ok && !filepath.IsAbs(file) {
			held, err := st.host.Project(j.Repo).Holds(ctx, j.Base.Tree, change.Path(file))
			if err != nil {
				return err
			}
			if _, err := os.Lstat(filepath.Join(j.Repo, file)); err == nil && !held && !slices.Contains(access.Read, file) {
				access.Hidden = append(access.Hidden, file)
			}
		}
	}
	j.Admission = contract.Candidate{Lane: j.Lane, Access: access, Scope: j.Scope()}.Admit(st.needs, st.callerHas)
	return nil
}
