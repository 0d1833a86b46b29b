package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/engine"
	"remit/internal/fault"
	"remit/internal/git"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/land"
	"remit/internal/lists"
)

// A LandRequest asks for jobs to be put on a branch.
type LandRequest struct {
	// Refs name jobs and batches.
	Refs []string
	// Onto is a revision, and by default HEAD. Branch is by default named after the first of Refs.
	Onto   string
	Branch change.Branch
	// Repo says whose jobs to take, of those in several. The default is the current repository.
	Repo string
	// Mend first sends the jobs that cannot land to their builders.
	Mend bool
}

// Land tests jobs together on a revision, and writes a branch with one commit for each job that passes. It
// needs the owner's consent.
func (s *Service) Land(ctx context.Context, c Caller, req LandRequest) (_ api.Landing, err error) {
	h, jobs, err := s.findAll(ctx, req.Refs)
	if err != nil {
		return api.Landing{}, err
	}
	opening, err := s.prepareLanding(ctx, h, c, req, jobs)
	if err != nil {
		return api.Landing{}, err
	}
	l, err := land.Open(ctx, h, opening)
	if err != nil {
		return api.Landing{}, err
	}
	defer func() {
		if left := l.Close(ctx); left != nil {
			s.Progress("Some scratch files are left for the next command to clear away: " + fault.From(left).Message)
		}
	}()
	m := &mending{Service: s, host: h, caller: c, landing: l, ids: job.IDs(jobs), refused: map[job.ID]string{}}
	attempt, err := m.try(ctx, req.Mend)
	if err != nil {
		return api.Landing{}, err
	}
	for _, step := range attempt.Steps {
		if d := drift(ctx, h, l.Job(step.ID)); len(d.Differences) > 0 {
			l.Warn(job.WarnPolicyFrozen, "the branch was tested as the jobs' missions have it, and not by %s, where now %s",
				config.ProjectFile, lists.Brief(d.Differences))
		}
	}
	accept := func(tx *engine.Tx, j *job.Job, tested job.Accept) error {
		return c.act(ctx, tx, j, act{verb: job.VerbAccept, holds: inForce, event: just(tested)})
	}
	result, err := l.Write(ctx, attempt, land.Owner{Name: c.name(), Consent: c.Owner, Accept: accept})
	if err != nil {
		return api.Landing{}, err
	}
	_, _, mendable := m.next(attempt)
	s.advise(context.WithoutCancel(ctx), &result, l, req, mendable)
	return result, nil
}

// findAll returns the jobs that refs name. Those of a batch that have no change are left out.
func (s *Service) findAll(ctx context.Context, refs []string) (h *host.Host, jobs []*job.Job, err error) {
	for _, ref := range refs {
		var j *job.Job
		var batch []*job.Job
		if !IsBatch(ref) {
			h, j, err = s.find(ctx, ref)
			batch = []*job.Job{j}
		} else if h, batch, err = s.findBatch(ctx, ref); err == nil {
			batch = lists.Filter(batch, hasChange)
		}
		if err != nil {
			return nil, nil, err
		}
		jobs = append(jobs, batch...)
	}
	if len(jobs) == 0 {
		return nil, nil, fault.New(fault.WrongState, "%s has no task with a change", strings.Join(refs, ", ")).
			WithHint("remit show %s lists its jobs", refs[0])
	}
	return h, jobs, nil
}

// prepareLanding checks all that can be checked before a landing begins, equips h's runner, and returns the request
// for [land.Open].
func (s *Service) prepareLanding(
	ctx context.Context, h *host.Host, c Caller, req LandRequest, jobs []*job.Job,
) (o land.Request, err error) {
	current, repo := cmp.Or(req.Repo, s.repo(ctx)), jobs[0].Repo
	if slices.ContainsFunc(jobs, func(j *job.Job) bool { return j.Repo == current }) {
		repo = current
	}
	own := lists.Filter(jobs, func(j *job.Job) bool { return j.Repo == repo })
	name := string(jobs[0].ID)
	if IsBatch(req.Refs[0]) {
		name = req.Refs[0]
	}
	o = land.Request{
		Onto: req.Onto, Branch: cmp.Or(req.Branch, change.Branch("remit/"+name)),
		Progress: s.Progress, Sink: s.shellSink(false),
		Lead: slices.MaxFunc(own, func(a, b *job.Job) int { return a.CreatedAt.Compare(b.CreatedAt) }),
	}
	for _, j := range own {
		if err := h.RefuseStranger(ctx, j.Contract.Mission); err != nil {
			return o, err
		}
	}
	if o.Source, err = findOwn(ctx, h, o.Lead.Contract.Mission, repo); err != nil {
		return o, err
	}
	if _, err := o.Source.Git().Tip(ctx, o.Branch); err != nil {
		return o, err
	}
	names := lists.Brief(lists.Map(own, (*job.Job).Name))
	if err := c.mustOwn("accept %s and land on branch %s of %s", names, o.Branch, repo); err != nil {
		return o, err
	}
	if _, err := s.author(ctx, repo); err != nil {
		return o, err
	}
	user, err := s.UserConfig()
	if err != nil {
		return o, err
	}
	if err := h.RequireRoom(ctx); err != nil {
		return o, err
	}
	if h.Runner.Self, err = host.Pin(s.Executable, s.Dirs.Cache); err != nil {
		return o, err
	}
	s.FindPrograms(ctx, h.Runner, own...)
	o.Sandbox, _, err = s.Confinement(ctx, user.Sandbox)
	return o, err
}

// author returns the user's git identity, for which it asks their login shell if it must.
func (s *Service) author(ctx context.Context, repo string) (git.Identity, error) {
	if author, err := git.Author(ctx, repo, s.Environ()); err == nil {
		return author, nil
	}
	_, _ = s.AskLogin(ctx) // Git's error says more.
	return git.Author(ctx, repo, s.Environ())
}

// advise gives a landing the commands that come next.
func (s *Service) advise(ctx context.Context, l *api.Landing, o *land.Landing, req LandRequest, mendable bool) {
	there, branch := "", contract.Quote(string(o.Branch))
	if s.repo(ctx) != o.Source.Root {
		there = "cd " + contract.Quote(o.Source.Root) + " && "
	}
	if mendable {
		command := "remit land " + strings.Join(lists.Map(req.Refs, contract.Quote), " ") + " --branch " + branch
		if req.Onto != "" {
			command += " --onto " + contract.Quote(req.Onto)
		}
		l.Mend = new(command + " --mend")
	}
	if l.Branch != nil {
		l.Push = new(fmt.Sprintf("%sgit push -u %s %s", there, contract.Quote(o.Source.Git().PushRemote(ctx)), branch))
	}
	ids := o.AlreadyOnBranch()
	for _, c := range l.Landed {
		if !slices.Contains(ids, c.Job) {
			ids = append(ids, c.Job)
		}
	}
	if l.Branch != nil && len(ids) > 0 {
		head := "--head " + branch
		if base := o.Source.Git().BranchOf(ctx, req.Onto); base != "" && base != o.Branch {
			head += " --base " + contract.Quote(string(base))
		}
		reported := strings.Join(lists.Map(ids, func(id job.ID) string { return string(id) }), " ")
		l.PullRequest = new(fmt.Sprintf("%sremit report %s | gh pr create %s --fill --body-file -", there, reported, head))
	}
	if command := cmp.Or(l.Push, l.Mend); command != nil {
		l.Next = &api.Next{Command: *command}
	} else if len(l.Left) > 0 {
		l.Next = &api.Next{Command: "remit show " + string(l.Left[0].Job)}
	}
}
