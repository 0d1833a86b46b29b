package api

import (
	"slices"
	"time"

	"remit/internal/contract"
	"remit/internal/job"
)

// A Batch is the jobs that were submitted together.
type Batch struct {
	ID job.BatchID `json:"batch"`
	// Jobs are in order, parents before children.
	Jobs     []Job          `json:"jobs"`
	Missions []BatchMission `json:"missions"`
	// Usage also counts the jobs that a rebase has superseded. BudgetUSD is the most that the batch may cost.
	Usage     Usage    `json:"usage"`
	BudgetUSD *float64 `json:"budget_usd"`
	// BudgetSpent is true once the batch has used up its budget, until the owner extends it.
	BudgetSpent bool `json:"-"`
	// Moving is true while some job goes on by itself.
	Moving bool  `json:"moving"`
	Next   *Next `json:"next"`
}

// A BatchMission is the mission of one of a batch's repositories.
type BatchMission struct {
	Mission contract.MissionID `json:"mission"`
	Repo    string             `json:"repo"`
	Lease   contract.LeaseID   `json:"lease"`
}

// A Notification is what the owner's notify command is given. It has a job or a batch.
type Notification struct {
	Event job.Occasion `json:"event"`
	Job   *Job         `json:"job,omitempty"`
	Batch *Batch       `json:"batch,omitempty"`
}

// BatchOf returns a batch as users see it. jobs are its current jobs, and all includes the superseded ones too.
func BatchOf(id job.BatchID, jobs []Job, all []*job.Job, now time.Time) Batch {
	b := Batch{ID: id, Jobs: jobs, Usage: UsageOf(now, all...)}
	if len(all) > 0 {
		b.BudgetUSD, b.BudgetSpent = orNull(all[0].Budget.Limit), all[0].Budget.Spent
	}
	for _, j := range jobs {
		b.Moving = b.Moving || j.moving
		if !slices.ContainsFunc(b.Missions, func(m BatchMission) bool { return m.Mission == j.Mission }) {
			b.Missions = append(b.Missions, BatchMission{Mission: j.Mission, Repo: j.Repo, Lease: j.Lease})
		}
	}
	b.Next = b.next()
	return b
}
