package service

import (
	"context"
	"io"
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

// DiffBatch is [Service.Diff] for each task of a batch that has a change, parents first. It writes each diff
// to the writer that open returns for the job.
func (s *Service) DiffBatch(ctx context.Context, ref string, req DiffRequest, open func(api.Job) io.Writer) error {
	h, jobs, err := s.batchChanges(ctx, ref, req.Paths)
	if err != nil {
		return err
	}
	jobs = lists.Filter(jobs, func(j *job.Job) bool {
		return touchesAny(j, req.Paths) && (j.Tree() != j.Base.Tree || len(j.Unsaved()) > 0)
	})
	all, err := views(ctx, h, jobs)
	if err != nil {
		return err
	}
	for i, j := range jobs {
		if err := writeChange(ctx, open(all[i]), h, j, req); err != nil {
			return withJobName(j, err)
		}
	}
	return nil
}

// batchChanges returns the jobs of a batch that may have a change, as [lookAt] finds them.
// Each of paths must be changed by one of them.
func (s *Service) batchChanges(ctx context.Context, ref string, paths []change.Path) (*host.Host, []*job.Job, error) {
	h, listed, err := s.findBatch(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	jobs := lists.Filter(listed, hasChange)
	for i, j := range jobs {
		if jobs[i], err = lookAt(ctx, h, j); err != nil {
			return nil, nil, withJobName(j, err)
		}
	}
	for _, path := range paths {
		if !slices.ContainsFunc(jobs, func(j *job.Job) bool { return touches(j, path) }) {
			return nil, nil, fault.New(fault.NotFound, "no task of batch %s changes %s", ref, path.Display()).
				WithHint("give paths from the repository's root; remit diff %s --stat lists them", ref)
		}
	}
	return h, jobs, nil
}

// touchesAny reports whether j changes one of paths. It is true if there are no paths.
func touchesAny(j *job.Job, paths []change.Path) bool {
	return len(paths) == 0 || slices.ContainsFunc(paths, func(path change.Path) bool { return touches(j, path) })
}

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
