package service

import (
	"context"
	"slices"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/evidence"
	"remit/internal/fault"
	"remit/internal/git"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/patch"
	"remit/internal/workspace"
)

// MailBatch returns the finished changes of a batch as mails that git am takes in order. Each patch applies on
// top of the earlier ones, since two tasks may change the same file. If the batch spans several repositories,
// the current one is preferred.
func (s *Service) MailBatch(ctx context.Context, ref string, paths []change.Path) (api.Series, error) {
	h, jobs, err := s.batchChanges(ctx, ref, paths)
	if err != nil {
		return api.Series{}, err
	}
	none := fault.New(fault.NotReady, "batch %s has no finished change to mail", ref).
		WithHint("remit show %s says where it stands", ref)
	finished := lists.Filter(jobs, func(j *job.Job) bool { return j.State == job.Ready || j.State == job.Accepted })
	if len(finished) == 0 {
		return api.Series{}, none
	}
	here := s.repo(ctx)
	first := finished[max(0, slices.IndexFunc(finished, func(j *job.Job) bool { return j.Repo == here }))]
	m := &mailing{host: h, stacker: h.Stacker(), repo: first.Repo, paths: paths, onto: job.Target{Base: first.Base}}
	// A job that was rebased may need its new base, and the other jobs can be moved there too.
	inRepo := lists.Filter(finished, func(j *job.Job) bool { return j.Repo == m.repo })
	if latest := job.LatestTarget(inRepo); latest != nil {
		m.onto = *latest
	}
	m.tip, m.missing = m.onto.Base.Tree, map[job.ID]bool{}
	m.Series = api.Series{Batch: first.Batch, PassedOver: []api.Skip{}}
	if m.author, err = s.author(ctx, m.repo); err != nil {
		return api.Series{}, err
	}
	for _, j := range jobs {
		if err := m.add(ctx, j); err != nil {
			return api.Series{}, withJobName(j, err)
		}
	}
	if len(m.Jobs) == 0 {
		none.Message += ": " + lists.Brief(lists.Map(m.PassedOver, func(s api.Skip) string { return s.Detail }))
		return api.Series{}, none
	}
	return m.Series, nil
}

// A mailing is one call of [Service.MailBatch].
type mailing struct {
	api.Series
	host    *host.Host
	stacker *host.Stacker
	repo    string
	author  git.Identity
	paths   []change.Path
	// onto is what the series applies to, and tip what it leaves so far.
	onto job.Target
	tip  change.Tree
	// missing has the jobs whose change tip lacks.
	missing map[job.ID]bool
}

// add appends j's mail to the series, or says why it is left out.
func (m *mailing) add(ctx context.Context, j *job.Job) error {
	parents, err := m.stacker.Parents(ctx, j)
	if err != nil {
		return err
	}
	isMissing := func(p *job.Job) bool { return m.missing[p.ID] || p.State == job.Discarded }
	if i := slices.IndexFunc(parents, isMissing); i >= 0 {
		m.missing[j.ID] = true
		m.PassedOver = append(m.PassedOver, api.SkipAfter(j, parents[i]))
		return nil
	}
	if err = m.admit(ctx, j); err == nil {
		err = m.stack(ctx, j)
	}
	if err != nil && concernsOneJob(err) {
		m.missing[j.ID] = true
		m.PassedOver = append(m.PassedOver, api.SkipOf(j, err))
		return nil
	}
	return err
}

// admit returns an error unless j has a finished change for this series.
func (m *mailing) admit(ctx context.Context, j *job.Job) error {
	around, err := m.host.Store.Surroundings(ctx, j)
	switch {
	case err != nil:
		return err
	case j.Repo != m.repo:
		return fault.New(fault.NotReady, "job %s is of another repository", j.ID).
			WithHint("run the command in %s too", j.Repo)
	case j.State == job.Accepted:
		return nil
	case j.State != job.Ready:
		return fault.New(fault.NotReady, "job %s is %s", j.ID, j.Standing())
	case slices.ContainsFunc(j.Unmet(around[0]), evidence.Requirement.Outdated):
		return fault.New(fault.NotReady, "job %s was judged before its parent or its mission changed", j.ID).
			WithHint("remit revise %s", j.Batch)
	}
	return nil
}

func (m *mailing) stack(ctx context.Context, j *job.Job) error {
	next, conflicts, err := m.stacker.Add(ctx, j, m.onto, m.tip)
	switch {
	case err != nil:
		return err
	case len(conflicts) > 0:
		return fault.New(fault.Conflict, "job %s conflicts with the changes before it in %s", j.ID, change.Brief(conflicts)).
			WithHint("remit land %s --mend has its builder resolve that", j.Batch)
	case next == m.tip:
		// The job is not noted as missing, so its children can still be mailed.
		there := fault.New(fault.WrongState, "the change of job %s is there already", j.ID)
		m.PassedOver = append(m.PassedOver, api.SkipOf(j, there))
		return nil
	}
	mail := patch.Mail{Date: j.UpdatedAt, Message: j.Message()}
	mail.Author.Name, mail.Author.Address = m.author.Name, m.author.Email
	mail.Stat, mail.Patch, err = mailable(ctx, m.host, j, workspace.Change{Base: m.tip, Tree: next}, m.paths)
	if err != nil {
		return err
	}
	m.tip = next
	if mail.Patch != "" {
		m.Text += mail.String() + "\n"
		m.Jobs = append(m.Jobs, j.ID)
	}
	return nil
}
