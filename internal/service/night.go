package service

import (
	"context"
	"errors"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/git"
	"remit/internal/history"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/store"
)

// Night returns a batch as its owner finds it in the morning.
func (s *Service) Night(ctx context.Context, ref string) (history.Night, error) {
	h, _, err := s.findBatch(ctx, ref)
	if err != nil {
		return history.Night{}, err
	}
	night, _, err := s.night(ctx, h, job.BatchID(ref))
	return night, err
}

// night does the work of [Service.Night], and also returns the audit events of each job. It reads the chain
// once, however many jobs there are.
func (s *Service) night(
	ctx context.Context, h *host.Host, id job.BatchID,
) (history.Night, map[job.ID][]api.Event, error) {
	b, err := s.viewBatch(ctx, h, id)
	if err != nil {
		return history.Night{}, nil, err
	}
	ever, err := h.Store.BatchHistory(ctx, id)
	if err != nil {
		return history.Night{}, nil, err
	}
	jobs := job.BatchOf(ever)
	if b.Moving && slices.EqualFunc(jobs, b.Jobs, func(j *job.Job, v api.Job) bool { return j.ID == v.ID }) {
		s.addMoves(ctx, h, jobs, b.Jobs) // viewBatch leaves this out while the batch is moving.
	}
	events := map[job.ID][]api.Event{}
	for _, j := range ever {
		events[j.ID] = nil
	}
	breaks, err := h.Store.ReadAudit(ctx, func(l store.Link) {
		if earlier, ours := events[l.Job]; ours {
			events[l.Job] = append(earlier, api.EventOf(l))
		}
	})
	night := history.NightOf(b, func(repo string) string { return git.User(repo).PushRemote(ctx) })
	night.NoteMerges(merges(ctx, jobs))
	night.Timeline, night.AuditWhole = history.TimelineOf(b, ever, events, now()), len(breaks) == 0
	return night, events, err
}

// merges returns, for each landed job, what [mergedInto] says of its landing.
func merges(ctx context.Context, jobs []*job.Job) map[job.ID]change.Branch {
	byJob, byTip := map[job.ID]change.Branch{}, map[string]change.Branch{}
	for _, j := range jobs {
		l, landed := j.Landed()
		if !landed {
			continue
		}
		if _, asked := byTip[l.Tip]; !asked { // The jobs of one landing share its tip.
			byTip[l.Tip] = mergedInto(ctx, git.User(j.Repo), l)
		}
		byJob[j.ID] = byTip[l.Tip]
	}
	return byJob
}

// mergedInto returns the current branch, if that has l's commits and is not l's own. Otherwise it returns "", as
// it does if git cannot tell.
func mergedInto(ctx context.Context, repo git.Repo, l job.Landing) change.Branch {
	contained, _ := repo.Contains(ctx, "HEAD", git.ID(l.Tip))
	if current := repo.BranchOf(ctx, "HEAD"); contained && current != l.Branch {
		return current
	}
	return ""
}

// readers is how many jobs of a batch are read at once. Each mostly waits for git.
const readers = 4

// NightHistories is [Service.Night] with the [Service.History] of each job, in the batch's order.
// Each job's change goes to the writer that changeOf returns for it, given how many jobs there are.
func (s *Service) NightHistories(
	ctx context.Context, ref string, changeOf func(id job.ID, among int) io.Writer,
) (history.Night, []history.History, error) {
	h, jobs, err := s.findBatch(ctx, ref)
	if err != nil {
		return history.Night{}, nil, err
	}
	// The changes come first, since reading one may find that it was edited by hand.
	unreadable := writeChanges(ctx, h, jobs, changeOf)
	night, events, err := s.night(ctx, h, job.BatchID(ref))
	if err != nil {
		return night, nil, err
	}
	histories := make([]history.History, len(night.Jobs))
	var group errgroup.Group
	group.SetLimit(readers)
	for i, v := range night.Jobs {
		group.Go(func() error {
			j, err := h.Store.Job(ctx, v.ID)
			if err != nil {
				return err
			}
			audit := api.Audit{Events: events[v.ID], Whole: night.AuditWhole}
			histories[i], err = history.Of(ctx, h, s.Home(), j, v, audit)
			histories[i].Unreadable = unreadable[v.ID]
			return err
		})
	}
	return night, histories, errors.Join(group.Wait(), ctx.Err())
}

// writeChanges writes the change of each job, and returns the reason for each that could not be read. One such
// job must not cost the owner the whole report.
func writeChanges(
	ctx context.Context, h *host.Host, jobs []*job.Job, to func(job.ID, int) io.Writer,
) map[job.ID]string {
	failures := make([]error, len(jobs))
	var group errgroup.Group
	group.SetLimit(readers)
	for i, j := range jobs {
		w := to(j.ID, len(jobs))
		group.Go(func() error {
			_, failures[i] = writeMaskedDiff(ctx, w, h, j)
			return nil
		})
	}
	_ = group.Wait() // The errors are in failures.
	unreadable := map[job.ID]string{}
	for i, err := range failures {
		if err != nil {
			unreadable[jobs[i].ID] = fault.From(err).Message
		}
	}
	return unreadable
}

// writeMaskedDiff is [writeDiff] for a report: key shapes are masked too, and a discarded job has no change.
func writeMaskedDiff(ctx context.Context, w io.Writer, h *host.Host, j *job.Job) (*job.Job, error) {
	if j.State == job.Discarded {
		return j, nil
	}
	masked := h.Redactor(j).Writer(w)
	j, err := writeDiff(ctx, masked, h, j, DiffRequest{})
	return j, errors.Join(err, masked.Close())
}
