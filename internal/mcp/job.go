package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/service"
)

const restOfJob = `job_read has the rest: in the part changes, checks, review, question or answer, and all of it in the part job.`

// jobReply returns j as c's tool set shows a job.
func (c *call) jobReply(ctx context.Context, j api.Job, err error) (reply, error) {
	switch {
	case err != nil:
		return reply{}, err
	case c.set == api.BriefSet:
		return briefReply(c.brief(ctx, j), j), nil
	}
	return replyOf(c.set.WordJob(j), restOfJob, workerFields(j)...), nil
}

// workerFields names the fields of j whose text a worker, or code that it
// wrote, may have chosen.
func workerFields(j api.Job) []string {
	ran := j.Usage.Turns > 0 || j.State == job.Failed
	fields := map[string]bool{
		"answer":       j.Answer != nil,
		"changes":      len(j.Changes) > 0,
		"checks":       slices.ContainsFunc(j.Checks, quotesCode),
		"delivery":     j.Delivery != nil,
		"detail":       ran && j.Detail != nil,
		"ignored":      len(j.Ignored) > 0,
		"moved":        j.Moved != nil && len(j.Moved.Conflicts) > 0,
		"out_of_scope": len(j.OutOfScope) > 0,
		"question":     j.Question != nil,
		"review":       j.Review != nil,
		"setup":        j.Setup != nil,
		"warnings":     ran && len(j.Warnings) > 0,
		"withheld":     ran && len(j.Withheld) > 0,
	}
	return trueKeys(fields)
}

// trueKeys returns the keys of m whose value is true, sorted.
func trueKeys(m map[string]bool) []string {
	return lists.Filter(slices.Sorted(maps.Keys(m)), func(key string) bool { return m[key] })
}

// quotesCode reports whether c holds output, or the name of a test.
func quotesCode(c api.CheckResult) bool {
	t := c.Tests
	return c.Output != "" || t != nil && len(t.Failing)+len(t.Added)+len(t.Fixed)+len(t.Lost) > 0
}

// workerFieldsOfAll is [workerFields] for a reply that lists jobs.
func workerFieldsOfAll(jobs []api.Job) []string {
	var fields []string
	for _, j := range jobs {
		for _, field := range workerFields(j) {
			fields = append(fields, "jobs[]."+field)
		}
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}

type startArguments struct {
	leased
	Criterion  string   `json:"criterion" jsonschema:"The id of the mission's criterion that the job serves, such as c1."`
	Lane       string   `json:"lane" jsonschema:"coding for any work that changes files; other for a question or research, which changes nothing."`
	Task       string   `json:"task" jsonschema:"What to do, complete in itself: the goal, where to look, and the constraints."`
	Scope      []string `json:"scope,omitempty" jsonschema:"Globs from the repository's root that narrow the mission's scope for this job. Not in lane other."`
	Acceptance []string `json:"acceptance,omitempty" jsonschema:"Statements that must hold when the work is done. The reviewer judges by them."`
	Context    []string `json:"context,omitempty" jsonschema:"Background such as a plan or notes. An entry is text, or the path of a file in the repository, which is then read."`
	Base       string   `json:"base,omitempty" jsonschema:"A git revision or an accepted job to start from. Default: the work tree, with its uncommitted edits."`
	Needs      []string `json:"needs,omitempty" jsonschema:"What the task requires: shell, network, github, browser, read:PATH or write:PATH. It is compared with what the worker would have."`
	CallerHas  []string `json:"caller_has,omitempty" jsonschema:"The needs that you can meet yourself."`
	Executor   string   `json:"executor,omitempty" jsonschema:"In lane other: worker (default) runs a researcher; self only records that you do it yourself."`
	Timeout    string   `json:"timeout,omitempty" jsonschema:"The job's running time, such as 20m, up to the project's limit."`
	On         string   `json:"on,omitempty" jsonschema:"Where it runs: local or fleet. The default is the user's choice."`
	Key        string   `json:"key,omitempty" jsonschema:"A name of your choice for this start. The same key in the same mission returns the same job."`
	Queue      *bool    `json:"queue,omitempty" jsonschema:"Whether to wait for a free slot (default true), or else to fail with capacity_full."`

	MayChangeTests []string `json:"may_change_tests,omitempty" jsonschema:"Globs of the files whose failing tests the task is meant to rewrite or remove. Any other test that fails now must pass as it is written, or tests_silenced blocks the job. Not in lane other."`
}

func (c *call) startJob(ctx context.Context, a startArguments) (reply, error) {
	j, err := c.start(ctx, c.caller(ctx, a.Lease), service.StartRequest{
		Task: a.Task, Acceptance: a.Acceptance, Background: a.Context,
		Criterion: a.Criterion, Lane: a.Lane, Executor: a.Executor, Scope: a.Scope, Base: a.Base, Timeout: a.Timeout,
		Needs: a.Needs, CallerHas: a.CallerHas, On: a.On, Key: a.Key, NoQueue: a.Queue != nil && !*a.Queue,
		MayChangeTests: a.MayChangeTests,
	})
	return c.jobReply(ctx, j, err)
}

func (c *call) start(ctx context.Context, caller service.Caller, req service.StartRequest) (api.Job, error) {
	// Installing the worker may take longer than the client waits, and a cancelled install would begin again
	// with each retry. So a start with a key outlives its call: the key keeps a retry from making a second
	// job.
	if req.Key != "" {
		ctx = c.life
	}
	return c.service.Start(ctx, caller, req)
}

type named struct {
	Job string `json:"job" jsonschema:"The job's id."`
}

type verbArguments struct {
	leased
	named
}

type answerArguments struct {
	verbArguments
	Text string `json:"text" jsonschema:"The answer to the job's question."`
}

func (c *call) answerJob(ctx context.Context, a answerArguments) (reply, error) {
	j, err := c.service.Answer(ctx, c.caller(ctx, a.Lease), a.Job, a.Text)
	return c.jobReply(ctx, j, err)
}

type reviseArguments struct {
	verbArguments
	Text      string `json:"text,omitempty" jsonschema:"What the builder should do differently. Leave it out to just resume."`
	Interrupt bool   `json:"interrupt,omitempty" jsonschema:"Also take a running job: end its turn, keep its work, and go on with text."`
}

func (c *call) reviseJob(ctx context.Context, a reviseArguments) (reply, error) {
	revise := c.service.Revise
	if a.Interrupt {
		revise = c.service.Interrupt
	}
	j, err := revise(ctx, c.caller(ctx, a.Lease), a.Job, a.Text, service.Overrides{})
	return c.jobReply(ctx, j, err)
}

type rebaseArguments struct {
	verbArguments
	Onto string      `json:"onto,omitempty" jsonschema:"A git revision to move onto. Default: the work tree, with its uncommitted edits."`
	Tree change.Tree `json:"tree,omitempty" jsonschema:"The tree to move, as job_wait gave it. If the job has moved on since, it is refused."`
}

func (c *call) rebaseJob(ctx context.Context, a rebaseArguments) (reply, error) {
	j, err := c.service.Rebase(ctx, c.caller(ctx, a.Lease), a.Job, service.RebaseRequest{Onto: a.Onto, Tree: a.Tree})
	return c.jobReply(ctx, j, err)
}

func (c *call) stopJob(ctx context.Context, a verbArguments) (reply, error) {
	j, err := c.service.Stop(ctx, c.caller(ctx, a.Lease), a.Job)
	return c.jobReply(ctx, j, err)
}

type reviewArguments struct {
	Lease contract.LeaseID `json:"lease" jsonschema:"Your reviewer's lease, from lease_grant."`
	named
	Tree     change.Tree `json:"tree" jsonschema:"The tree that you reviewed, as the job gives it."`
	Verdict  string      `json:"verdict" jsonschema:"approve or request_changes."`
	Summary  string      `json:"summary" jsonschema:"The reason for the verdict."`
	Findings []finding   `json:"findings,omitempty" jsonschema:"New objections. Remit numbers them."`
	Prior    []ruling    `json:"prior_findings,omitempty" jsonschema:"Your word on earlier findings. One that you leave out stays open."`
}

type finding struct {
	Severity   string `json:"severity" jsonschema:"critical, high, medium or low."`
	Title      string `json:"title" jsonschema:"The objection, in one line."`
	Category   string `json:"category,omitempty" jsonschema:"Its kind, such as correctness or security."`
	Repo       string `json:"repo,omitempty" jsonschema:"The repository that it is about, if there are several."`
	File       string `json:"file,omitempty" jsonschema:"The file that it is about."`
	Line       int    `json:"line,omitempty" jsonschema:"The line in that file."`
	Detail     string `json:"detail,omitempty" jsonschema:"What is wrong, and when it shows."`
	Suggestion string `json:"suggestion,omitempty" jsonschema:"How to mend it."`
}

type ruling struct {
	ID     string `json:"id" jsonschema:"The finding's id, such as F1."`
	Status string `json:"status" jsonschema:"resolved, still_open or withdrawn."`
	Note   string `json:"note,omitempty" jsonschema:"The reason."`
}

func (c *call) reviewJob(ctx context.Context, a reviewArguments) (reply, error) {
	verdict, err := json.Marshal(a)
	if err != nil {
		return reply{}, fmt.Errorf("encode the verdict: %w", err)
	}
	j, err := c.service.RecordVerdict(ctx, c.caller(ctx, a.Lease), a.Job, string(verdict), a.Tree)
	return c.jobReply(ctx, j, err)
}

type acceptArguments struct {
	verbArguments
	Tree change.Tree `json:"tree" jsonschema:"The tree to accept, as job_wait gave it. If the job has moved on since, it is refused."`
}

func (c *call) acceptJob(ctx context.Context, a acceptArguments) (reply, error) {
	j, err := c.service.Accept(ctx, c.caller(ctx, a.Lease), a.Job, service.AcceptRequest{Tree: a.Tree})
	return c.jobReply(ctx, j, err)
}

func (c *call) applyJob(ctx context.Context, a verbArguments) (reply, error) {
	j, err := c.service.Apply(ctx, c.caller(ctx, a.Lease), a.Job, false)
	return c.jobReply(ctx, j, err)
}

type listArguments struct {
	Mission contract.MissionID `json:"mission,omitempty" jsonschema:"Only the jobs of this mission."`
	State   string             `json:"state,omitempty" jsonschema:"Only jobs in this state, or in one of several, such as: queued,running"`
	All     bool               `json:"all,omitempty" jsonschema:"List the jobs of all repositories."`
	Limit   int                `json:"limit,omitempty" jsonschema:"The most jobs to list in this reply."`
	Cursor  job.ID             `json:"cursor,omitempty" jsonschema:"The next_cursor of the previous reply."`
}

func (c *call) listJobs(ctx context.Context, a listArguments) (reply, error) {
	// No reply has room for more.
	const most = 20
	list, err := c.service.List(ctx, service.ListRequest{
		AllRepos: a.All, Linked: c.caller(ctx, "").Linked(), Mission: a.Mission, States: splitList(a.State),
		Before: a.Cursor, Limit: min(cmp.Or(a.Limit, most), most),
	})
	return fullest(1, len(list.Jobs), func(n int) reply {
		page := api.JobPage{Jobs: lists.Map(list.Jobs[:n], c.set.WordJob)}
		if n < len(list.Jobs) || list.Next != "" {
			page.Next = &page.Jobs[n-1].ID
		}
		if c.set == api.BriefSet {
			return replyOf(api.BriefList{Jobs: lists.Map(page.Jobs, api.Job.Listed), Next: page.Next}, restOfJob)
		}
		return replyOf(page, restOfJob, workerFieldsOfAll(page.Jobs)...)
	}), err
}

type submitArguments struct {
	File    string `json:"file" jsonschema:"The batch file, as an absolute path or one from the server's directory."`
	Preview bool   `json:"preview,omitempty" jsonschema:"Only show what would run, and every problem in issues."`
	Holder  string `json:"holder,omitempty" jsonschema:"Your name on the leases. Default: the client's name."`
}

func (c *call) submitBatch(ctx context.Context, a submitArguments) (reply, error) {
	caller, err := c.locatedCaller(ctx, ".") // Its tasks' repository is the current one, wherever the file lies.
	if err != nil {
		return reply{}, err
	}
	if caller.Holder, err = service.ParseHolder(cmp.Or(a.Holder, caller.Holder)); err != nil {
		return reply{}, err
	}
	if a.Preview {
		plan, err := c.service.Preview(ctx, caller, a.File)
		return replyOf(plan.Public(), "remit batch FILE --preview prints all of it."), err
	}
	b, err := c.service.Submit(ctx, caller, a.File)
	return batchReply(b), err
}

// batchReply gives the whole batch if that fits, and else its jobs in brief.
func batchReply(b api.Batch) reply {
	b.Jobs = lists.Map(b.Jobs, api.FullSet.WordJob)
	if whole := replyOf(b, "", workerFieldsOfAll(b.Jobs)...); whole.fitsWhole() {
		return whole
	}
	return briefly(b, "The jobs are in brief; job_wait gives one in full.")
}

func briefly(b api.Batch, note string) reply {
	body := api.BriefBatch{Batch: b, Jobs: lists.Map(b.Jobs, api.Job.Summary), Note: note}
	return replyOf(body, "job_list with a mission pages through its jobs.")
}
