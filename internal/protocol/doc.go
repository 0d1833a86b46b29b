// Package protocol is the language between Remit and its workers: the prompts
// that go out, and the reply blocks that come back. It does no I/O.
//
// # What a worker is told
//
// A prompt has two parts. The brief holds the ground rules, the form of a reply,
// the setup, and the task with its scope, checks and context. It goes into OpenCode's
// instructions, after Ponytail's, the user's and the repository's. Where the brief
// differs from Ponytail or OpenCode, it wins.
//
// The turn's part holds the lines "Job:", "Turn:" and "Round:", what is left of the
// budget, the requester's answers and revisions, and any failures and open findings.
// It goes to the standard input.
//
// A builder and a researcher get both parts on every turn. The brief never changes,
// and it survives when OpenCode replaces a long session with a summary. After such a
// summary, the turn's part is added to the instructions too. A reviewer has one turn,
// and gets everything on the standard input. Its brief repeats the task, the scope
// and the form of a verdict.
//
// Under bubblewrap, two builders in one repository send the same text up to the task,
// so a provider that caches by prefix can share it. Other sandboxes give each job its
// own paths for the workspace and the temporary directory, which OpenCode names early.
//
// # What it replies
//
// A turn ends with a JSON object that repeats the ids in "job" and "turn", inside
// a fence that names its kind:
//
//	Fence           Required          Optional
//	remit-delivery  status, summary   commit{subject, body}, assumptions, changed_files,
//	                                  verification, behavioral_guards, residual_risks,
//	                                  deviations, open_items, test_change_reason,
//	                                  evaluator, responses
//	remit-verdict   verdict, summary  findings, prior_findings
//	remit-question  text              options
//
// The commit is the message for the whole change. A later delivery without one keeps
// the earlier message. The responses answer each finding with fix, partial or dispute,
// and a dispute needs a reason. Only a low finding may be deferred, and only in a round
// that someone asked for after an approval. A finding's proof lists test files that the
// reviewer wrote in its copy.
//
// # How a reply is read
//
// Reading is lenient about form and strict about meaning.
//
//   - A delivery or a verdict may have prose around it, a json fence, a plain fence or
//     none, trailing commas and unknown fields. A plain synonym counts, such as "approved",
//     "done" or "major". A missing field is an error, and so is a phrase with two
//     meanings, such as "approve with changes".
//   - A question counts only as valid JSON in a remit-question fence.
//   - Reasoning is dropped: the text between tags such as <think> and </think>, after a
//     tag that is never closed, and before a tag that was never opened. A tag inside
//     a JSON string or code is only text.
//   - The last block decides. If it is not valid, no earlier block counts. A block that
//     names another job or turn is skipped, unless it is a reviewer's and has one of
//     the two ids right.
//
// An outside verdict is read in the same way. It needs no ids, and its proofs are ignored.
package protocol
