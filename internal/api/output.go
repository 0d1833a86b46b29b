package api

import (
	"time"

	"remit/internal/contract"
	"remit/internal/job"
)

// Output is whatever a command or a tool may print as JSON.
type Output interface {
	Job | JobList | Batch | Plan | Mission | MissionList | Lease | Audit | Failure |
		Landing | Text | Diff | Stat | Verification | Collection | Versions | Proposal | Exam | Connection | Permission |
		BatchOutcome | BatchDiff | BatchStat | Series | BatchVerification | HookNotice |
		Page | JobPage | MissionPage | UnfinishedJob | BriefBatch | BriefJob | BriefList
}

// The types below are used only by the MCP server, whose replies have a size limit.

// A Page is one piece of a long text about a job, such as its diff or its log.
type Page struct {
	Text string `json:"text"`
	// Next is the cursor of the following page, or nil on the last.
	Next *string `json:"next_cursor"`
}

// A StableJob is a job without the fields that change with time, so that it can be read in pages.
type StableJob struct {
	Job
	UpdatedAt time.Time `json:"updated_at,omitzero"`
	Usage     Usage     `json:"usage,omitzero"`
}

// A StableMission is a mission without its jobs, which change with time.
type StableMission struct {
	Mission
	Jobs []JobSummary `json:"jobs,omitzero"`
}

// A JobPage is the jobs that fit in a reply.
type JobPage struct {
	Jobs []Job   `json:"jobs"`
	Next *job.ID `json:"next_cursor"`
}

// A MissionPage is the missions that fit in a reply, and the ids of older ones.
type MissionPage struct {
	MissionList
	Older []contract.MissionID `json:"older,omitempty"`
}

// An UnfinishedJob is the reply to a wait that ran out of time.
type UnfinishedJob struct {
	JobSummary
	Note string `json:"note"`
}

// A BriefBatch is a batch with its jobs in brief.
type BriefBatch struct {
	Batch
	Jobs []JobSummary `json:"jobs"`
	Note string       `json:"note"`
}

// A Remark is added to a reply, about some of its fields.
type Remark struct {
	Fields []string `json:"fields"`
	Note   string   `json:"note"`
}
