package service

import (
	"context"

	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/lists"
	"remit/internal/store"
)

// mostNames is how many jobs and missions [Service.Names] looks at.
const mostNames = 50

// A Name is an id that can be typed, with words that tell it from the others.
type Name struct{ ID, About string }

// Names are the newest ids of each kind, newest first.
type Names struct{ Jobs, Batches, Missions []Name }

// Names returns ids for a shell to complete: those of the current repository, or outside a repository all.
// Unlike other reads it creates, migrates and reconciles nothing, so a job whose supervisor has died may still
// show as running.
func (s *Service) Names(ctx context.Context) (names Names, err error) {
	repo := s.repo(ctx)
	var jobs []*job.Job
	var missions []contract.Mission
	err = store.Peek(ctx, layout.Data(s.Dirs.Data).Database(), func(r store.Reader) (err error) {
		if jobs, err = r.Jobs(ctx, store.JobFilter{Repo: repo, Limit: mostNames}); err != nil {
			return err
		}
		missions, err = r.Missions(ctx, store.MissionFilter{Repo: repo, Limit: mostNames})
		return err
	})
	named := map[job.BatchID]bool{"": true}
	for _, j := range jobs {
		names.Jobs = append(names.Jobs, Name{string(j.ID), string(j.State) + ": " + j.Title})
		if !named[j.Batch] {
			named[j.Batch] = true
			names.Batches = append(names.Batches, Name{string(j.Batch), "batch with " + j.Title})
		}
	}
	names.Missions = lists.Map(missions, func(m contract.Mission) Name {
		return Name{string(m.ID), string(m.Status) + ": " + m.Terms.Objective}
	})
	return names, err
}
