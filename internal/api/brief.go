package api

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/evidence"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/review"
)

// A BriefJob is a job as the brief tool set shows it: only what an agent acts on in the job's state. Unlike a [Job],
// it leaves out what is empty.
type BriefJob struct {
	ID     job.ID       `json:"id"`
	State  job.State    `json:"state"`
	Tree   *change.Tree `json:"tree"`
	Title  string       `json:"title,omitempty"`
	Batch  *job.BatchID `json:"batch,omitempty"`
	Phase  *job.Phase   `json:"phase,omitempty"`
	Reason *job.Reason  `json:"reason,omitempty"`
	Detail *string      `json:"detail,omitempty"`
	Hint   *string      `json:"hint,omitempty"`
	// Repo is the work tree that the job was started in. AppliedTo is the same path, once the change is applied.
	Repo         string  `json:"repo,omitempty"`
	AppliedTo    string  `json:"applied_to,omitempty"`
	SupersededBy *job.ID `json:"superseded_by,omitempty"`

	Question    *Question `json:"question,omitempty"`
	Answer      *string   `json:"answer,omitempty"`
	Summary     string    `json:"summary,omitempty"`
	Assumptions []string  `json:"assumptions,omitempty"`
	Proved      string    `json:"proved,omitempty"`
	// Checks are those that have not passed, and Findings those that are open.
	Checks     []FailedCheck   `json:"checks,omitempty"`
	Findings   []OpenFinding   `json:"findings,omitempty"`
	Unmet      []evidence.Gate `json:"unmet,omitempty"`
	OutOfScope []change.Path   `json:"out_of_scope,omitempty"`
	Moved      *Move           `json:"moved,omitempty"`
	Warnings   []Warning       `json:"warnings,omitempty"`
	// Diff is the whole change, if that is small. Otherwise Changes lists its files.
	Diff    string `json:"diff,omitempty"`
	Changes []File `json:"changes,omitempty"`
	// ChangesTotal is the number of changed files, if Changes does not list them all.
	ChangesTotal int `json:"changes_total,omitempty"`

	// Others names, with commas, the rest of the jobs that were waited for and are still open.
	Others string `json:"others,omitempty"`
	Next   *Next  `json:"next"`
}

// A FailedCheck is a [CheckResult] in brief.
type FailedCheck struct {
	Name        string               `json:"name"`
	Status      evidence.CheckStatus `json:"status"`
	FailsOnBase bool                 `json:"fails_on_base,omitempty"`
	Output      string               `json:"output,omitempty"`
}

// An OpenFinding is a [Finding] in brief.
type OpenFinding struct {
	ID       review.FindingID `json:"id"`
	Severity review.Severity  `json:"severity"`
	Place    string           `json:"place,omitempty"`
	Title    string           `json:"title"`
}

// A BriefList is a page of jobs, each as [Job.Listed] gives it.
type BriefList struct {
	Jobs []BriefJob `json:"jobs"`
	Next *job.ID    `json:"next_cursor"`
}

// WaitFor returns the step that waits for jobs, or for a batch.
func WaitFor(ids ...job.ID) *Next {
	return &Next{
		Command: "remit wait " + string(ids[0]),
		Tool:    new("job_wait"), Arguments: Arguments{Job: job.ID(Commas(ids))},
	}
}

// Commas returns ids as job_wait takes them.
func Commas(ids []job.ID) string {
	return strings.Join(lists.Map(ids, func(id job.ID) string { return string(id) }), ",")
}

// Listed returns enough of j to find it again. That is too little to act on, so the next step is to look at the job.
func (j Job) Listed() BriefJob {
	b := BriefJob{
		ID: j.ID, State: j.State, Tree: j.Tree, Title: j.Title, Batch: j.Batch, Reason: j.Reason,
		Repo: j.Repo, SupersededBy: j.SupersededBy,
	}
	if j.Next != nil {
		b.Next = WaitFor(j.ID)
	}
	return b
}

// briefChanges is how many files a [BriefJob] names.
const briefChanges = 20

// Brief returns j in brief, with its files and without its diff.
func (j Job) Brief() BriefJob {
	j = BriefSet.WordJob(j)
	b := BriefJob{
		ID: j.ID, State: j.State, Tree: j.Tree, Phase: j.Phase, Reason: j.Reason,
		Detail: cmp.Or(j.Detail, orNull(j.Lapse)), Hint: j.Hint, SupersededBy: j.SupersededBy, Next: j.briefNext(),
	}
	switch j.State {
	case job.Queued, job.Running, job.Discarded:
		return b
	case job.NeedsInput:
		b.Question, b.Detail = j.Question, nil
		return b
	case job.Accepted:
		b.Moved, b.Warnings = j.Moved, j.Warnings
		if j.AppliedAt != nil {
			b.AppliedTo = j.Repo
		}
		return b
	case job.Ready, job.NeedsReview, job.Blocked:
		b.Unmet, b.OutOfScope, b.Moved, b.Proved = j.Unmet, j.OutOfScope, j.Moved, j.briefProof()
	default:
	}
	b.Answer, b.Assumptions, b.Warnings, b.Changes = j.Answer, j.Assumptions, j.Warnings, j.Changes
	if len(j.Changes) > briefChanges {
		b.Changes, b.ChangesTotal = j.Changes[:briefChanges], len(j.Changes)
	}
	if j.Delivery != nil && j.Answer == nil {
		b.Summary = j.Delivery.Summary
	}
	b.Checks, b.Findings = j.failedChecks(), j.openFindings()
	return b
}

// briefProof sums up in one line j's checks, what its tests have shown, and its approval.
func (j Job) briefProof() string {
	var parts []string
	for _, c := range j.Checks {
		parts = append(parts, fmt.Sprintf("%s: %s", c.Command, c.Status))
	}
	if j.Proved != "" {
		parts = append(parts, j.Proved)
	}
	if j.State == job.Ready {
		parts = append(parts, "the reviewer approved")
	}
	return strings.Join(parts, "; ")
}

// briefOutput is how much of the end of a failed check's output a [BriefJob] has.
const briefOutput = 1500

func (j Job) failedChecks() (failed []FailedCheck) {
	results := j.Checks
	if j.Setup != nil {
		results = append(slices.Clip(results), *j.Setup)
	}
	for _, c := range results {
		if c.Status != evidence.Passed {
			tail := strings.ToValidUTF8(c.Output[max(0, len(c.Output)-briefOutput):], "")
			failed = append(failed, FailedCheck{Name: c.Name, Status: c.Status, FailsOnBase: c.FailsOnBase, Output: tail})
		}
	}
	return failed
}

func (j Job) openFindings() []OpenFinding {
	if j.Review == nil {
		return nil
	}
	open := lists.Filter(j.Review.Findings, func(f Finding) bool { return f.Status == review.Open })
	return lists.Map(open, func(f Finding) OpenFinding { return OpenFinding{f.ID, f.Severity, f.Place(), f.Title} })
}

// briefNext returns j's next step among the brief tools. Like the command line, they take their own leases, so the
// step is derived from the command.
func (j Job) briefNext() *Next {
	switch {
	case j.SupersededBy != nil:
		return WaitFor(*j.SupersededBy)
	case j.Next == nil:
		return nil
	}
	n := BriefSet.next(j.Next.Command)
	// Whoever has revoked a lease wants that work to stop.
	revoked := j.Reason != nil && *j.Reason == job.Reason(fault.LeaseRevoked)
	if n == nil || n.Tool == nil || j.Next.Tool == nil || revoked {
		return &Next{Command: j.Next.Command}
	}
	if *n.Tool == "job_accept" {
		n.Arguments.Tree, n.Arguments.Apply = *j.Tree, j.agentApply
	}
	return n
}
