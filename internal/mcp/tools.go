package mcp

import sdk "github.com/modelcontextprotocol/go-sdk/mcp"

// A tool is one thing that a client can call.
type tool struct {
	name, title string
	traits      trait
	register    registrar
	description string
}

// A trait is something that a client may want to know before it allows a call.
type trait uint

const (
	readOnly     trait = 1 << iota
	idempotent         // repeating it changes nothing more
	destructive        // it ends or overwrites something
	launches           // it may start a worker, which reaches a model and the network
	alwaysLoaded       // Claude Code offers it without a search for tools
)

func (t tool) describe() *sdk.Tool {
	var meta sdk.Meta
	if t.traits&alwaysLoaded != 0 {
		meta = sdk.Meta{"anthropic/alwaysLoad": true}
	}
	return &sdk.Tool{Name: t.name, Title: t.title, Description: t.description, Meta: meta, Annotations: &sdk.ToolAnnotations{
		Title:           t.title,
		ReadOnlyHint:    t.traits&readOnly != 0,
		IdempotentHint:  t.traits&(readOnly|idempotent) != 0,
		DestructiveHint: new(t.traits&destructive != 0),
		OpenWorldHint:   new(t.traits&launches != 0),
	}}
}

var fullTools = []tool{
	{
		"mission_open", "Open a mission", 0, handle((*call).openMission),
		"Start here to get code written or changed. Opens a mission: the contract for some work in one repository. " +
			"It can narrow the owner's .remit.toml and never widen it. Returns your lease and an id for each criterion. " +
			"Then call job_start for each criterion.",
	},
	{
		"mission_show", "Show missions", readOnly, handle((*call).showMission),
		"Shows a mission with its criteria, leases, jobs and next step. Without arguments, lists this repository's open " +
			"missions, newest first: use that to go on after losing your context. Those that did not fit are named in `older`.",
	},
	{
		"mission_amend", "Amend or renew a mission", destructive, handle((*call).amendMission),
		"Changes a mission's terms; each list that you give replaces the old one. That revokes every lease, stops running jobs " +
			"and voids their evidence. Use the new lease in the reply; job_revise resumes a job under the new terms. " +
			"With only ttl it renews the mission and your lease, and changes nothing else.",
	},
	{
		"mission_close", "Close a mission", destructive, handle((*call).closeMission),
		"Closes a mission for good, and stops its running jobs. It is completed if each criterion has an accepted or done job, " +
			"and abandoned otherwise.",
	},
	{
		"lease_grant", "Grant a lease", 0, handle((*call).grantLease),
		"Grants a time-limited role in the current version of a mission. Take a requester's lease when yours has expired or " +
			"was revoked: it can accept work that was finished under the old one. A reviewer's lease is for job_review.",
	},
	{
		"lease_revoke", "Revoke a lease", destructive | idempotent, handle((*call).revokeLease),
		"Revokes a lease, and stops the jobs that run under it. Their work is kept.",
	},
	{
		"job_start", "Start a job", launches, handle((*call).startJob),
		"Hands one task to a worker and returns at once; then call job_wait. In lane coding a builder edits a private copy of " +
			"the work tree, Remit runs the checks, and a separate reviewer judges the change, for several rounds if need be. " +
			"In lane other a read-only researcher answers a question. The worker sees the repository and what you pass here, " +
			"not your conversation. Always give a key: the first start on a machine installs the worker, and if the call " +
			"times out, sending it again with the same key gives the same job. State declined means that the worker would " +
			"lack something in needs, and nothing was launched.",
	},
	{
		"job_wait", "Wait for a job", readOnly, handle((*call).waitForJob),
		"Waits until a job needs you or ends, and returns it. Then follow `next`: ready wants job_accept; needs_input wants " +
			"job_answer; blocked, failed, stopped and lost give a reason and take job_revise; done has a researcher's answer. " +
			"Running out of time is no error: the job goes on, the reply is a few lines, and you call again. " +
			"Cancelling the call does not stop the job.",
	},
	{
		"job_list", "List jobs", readOnly, handle((*call).listJobs),
		"Lists this repository's jobs, newest first, as many as fit. Pass next_cursor as cursor for more, until it is null.",
	},
	{
		"job_read", "Read a part of a job", readOnly, handle((*call).readJob),
		"Reads a job's diff, log, evidence, or anything that another reply had to cut, one page at a time. " +
			"Pass next_cursor as cursor, with the other arguments unchanged, until it is null.",
	},
	{
		"job_answer", "Answer a job's question", launches, handle((*call).answerJob),
		"Answers the question of a job in state needs_input, and returns at once; then call job_wait. " +
			"Ask the user first if the decision is theirs.",
	},
	{
		"job_revise", "Revise or resume a job", launches, handle((*call).reviseJob),
		"Asks for one more round on a job that is ready, blocked or needs review, or resumes one that failed, was stopped or " +
			"was lost. Returns at once; then call job_wait. Only the owner can let a job pass its limits.",
	},
	{
		"job_rebase", "Rebase a job", launches, handle((*call).rebaseJob),
		"Moves a job's change onto the work tree as it is now, and runs the checks there: use it when the job has `moved`. " +
			"The same patch keeps its approval at no cost; a conflict or a failure goes to the builder. An accepted job gets a " +
			"successor with a new id, which is returned. Returns at once; then call job_wait with the id in the reply.",
	},
	{
		"job_stop", "Stop a job", destructive | idempotent, handle((*call).stopJob),
		"Stops a job, and returns once that is recorded. What it wrote is kept, and job_revise resumes it.",
	},
	{
		"job_review", "Record a review", launches, handle((*call).reviewJob),
		"Records your verdict on someone else's job, under a reviewer's lease. Read the parts diff and evidence with job_read " +
			"first. Nobody reviews their own request: the holder and the connection must both differ from the requester's. " +
			"Findings above low severity send the job back to its builder.",
	},
	{
		"job_accept", "Accept a job", idempotent, handle((*call).acceptJob),
		"Accepts the exact tree of a job that is ready, which makes it final. It must be in scope, have passed its checks and " +
			"have been approved; otherwise the error not_ready lists what is unmet. The repository is not changed until job_apply.",
	},
	{
		"job_apply", "Apply an accepted job", destructive | idempotent, handle((*call).applyJob),
		"Writes an accepted change into the user's work tree, merged with the edits made there meanwhile: all of it, or after " +
			"the error conflict nothing. It does not stage or commit.",
	},
	{
		"batch_submit", "Start a batch", launches, handle((*call).submitBatch),
		"Starts all the tasks of a TOML file, or none, and returns the batch with a lease for each repository's mission. " +
			"The file has [[tasks]] with id, task, and optionally scope, checks, acceptance, repo and depends_on; a task starts " +
			"from the merged changes of those it depends on. Try preview first. Then pass the batch's id to job_wait, and follow `next`.",
	},
}
