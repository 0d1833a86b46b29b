package service

import (
	"context"
	"strings"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/runner"
)

// An AcceptRequest asks for a job to be made final.
type AcceptRequest struct {
	// Tree, if given, must be the job's latest snapshot.
	Tree change.Tree
	// Waive names the checks and findings that the owner lets pass, for Reason.
	Waive  []string
	Reason string
}

// Accept accepts a job if every gate holds. It first looks at the job's
// workspace, where an edit voids the evidence.
func (s *Service) Accept(ctx context.Context, c Caller, ref string, req AcceptRequest) (api.Job, error) {
	if (len(req.Waive) > 0) != (strings.TrimSpace(req.Reason) != "") {
		return api.Job{}, fault.New(fault.InvalidArgument, "a waiver needs both a name and a reason").
			WithHint("give --waive NAME --reason TEXT")
	}
	h, found, err := s.find(ctx, ref)
	if err != nil {
		return api.Job{}, err
	}
	reason := runner.Clean(h.Redactor(found))(req.Reason)
	waivers := lists.Map(req.Waive, func(name string) job.Waiver { return job.Waiver{Name: name, Reason: reason} })
	err = h.WithJob(ctx, found.ID, func(j *job.Job) error {
		if j.State == job.Accepted {
			return j.Accept(req.Tree, nil, job.Surroundings{}, now())
		}
		if _, err := h.Observe(ctx, j); err != nil {
			return err
		}
		return c.do(ctx, h.Store, j.ID, job.VerbAccept, inForce, func(a *act) error {
			around, err := a.Surroundings(ctx, a.job)
			if err != nil {
				return err
			}
			if err := a.job.Accept(req.Tree, waivers, around, a.Now); err != nil || len(waivers) == 0 {
				return err
			}
			a.detail.Waivers = a.job.Waivers
			return c.mustOwn("accept job %s despite %s", j.ID, strings.Join(req.Waive, ", "))
		})
	})
	if err != nil {
		return api.Job{}, err
	}
	_ = h.DropPrivate(found.ID) // The job is accepted all the same, and gc tries again.
	return s.show(ctx, h, found.ID)
}
