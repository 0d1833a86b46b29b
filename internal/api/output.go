package api

// Output is whatever a command or a tool may print as JSON.
type Output interface {
	Job | JobList | Batch | Plan | Mission | MissionList | Lease | Audit | Failure |
		Text | Diff | Stat | Verification | Collection | Versions | Proposal | Exam | Connection | Permission |
		Page | JobPage | MissionPage | UnfinishedJob | BriefBatch
}
