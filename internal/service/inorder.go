package service

import (
	"context"
	"slices"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/lists"
)

// AcceptBatch accepts the jobs of a batch in order, up to the first that cannot be.
// With keepGoing it passes over those, and their children.
func (s *Service) AcceptBatch(ctx context.Context, c Caller, ref string, keepGoing bool) (api.BatchOutcome, error) {
	p := newPass(job.VerbAccept, keepGoing)
	b, err := s.onBatch(ctx, ref, func(h *host.Host, jobs []*job.Job) error {
		due := lists.Filter(jobs, func(j *job.Job) bool { return hasChange(j) && j.State != job.Accepted })
		return p.run(ctx, h, due, func(j *job.Job) error {
			return h.WithJob(ctx, j.ID, func(j *job.Job) error { return accept(ctx, h, c, j, AcceptRequest{}) })
		})
	})
	return api.BatchOutcome{Batch: b, PassedOver: p.skips}, err
}

func hasChange(j *job.Job) bool { return j.Lane == contract.Coding && j.State != job.Discarded }

// A pass takes the jobs of a batch in order, for one verb.
type pass struct {
	verb      job.Verb
	keepGoing bool
	// skips lists the jobs that it has passed over.
	skips []api.Skip
}

func newPass(verb job.Verb, keepGoing bool) *pass {
	return &pass{verb: verb, keepGoing: keepGoing, skips: []api.Skip{}}
}

// run calls do for each job in order, and stops at the first failure. If p keeps going, a failure that
// concerns only its job makes it pass over that job and its children instead.
func (p *pass) run(ctx context.Context, h *host.Host, jobs []*job.Job, do func(*job.Job) error) error {
	for _, j := range jobs {
		parents, err := h.Store.Parents(ctx, j)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(parents, p.skipped); i >= 0 {
			p.skips = append(p.skips, api.SkipAfter(j, parents[i]))
			continue
		}
		switch err := do(j); {
		case err == nil:
		case ctx.Err() != nil, !concernsOneJob(err):
			return withJobName(j, err)
		case p.keepGoing:
			p.skips = append(p.skips, api.SkipOf(j, err))
		default:
			return p.suggest(j, withJobName(j, err))
		}
	}
	return nil
}

func (p *pass) skipped(j *job.Job) bool {
	return slices.ContainsFunc(p.skips, func(s api.Skip) bool { return s.Job == j.ID })
}

// suggest adds to the hint of j's failure how to get past j.
func (p *pass) suggest(j *job.Job, failure *fault.Error) error {
	if failure.Hint != "" {
		failure.Hint += "; or "
	}
	return failure.WithHint("%sremit %s %s --keep-going passes over it", failure.Hint, p.verb, j.Batch)
}

// concernsOneJob reports whether err holds back only the job that met it. Trouble with the machine or the request
// would hit the next job too, and missing consent should be asked for.
func concernsOneJob(err error) bool {
	general := []fault.Code{fault.Internal, fault.Unavailable, fault.InvalidArgument, fault.InvalidConfig, fault.NotFound}
	return !NeedsConsent(err) && !slices.Contains(general, fault.From(err).Code)
}

// withJobName returns err with j's name in front of its message.
func withJobName(j *job.Job, err error) *fault.Error {
	failure := fault.From(err)
	failure.Message = j.Name() + ": " + failure.Message
	return failure
}
