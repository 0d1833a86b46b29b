// Fakeopencode stands in for the opencode executable in tests. It takes the
// same arguments, prints the same events, keeps sessions in $OPENCODE_DB, and
// calls no model.
//
// What it does is written in the task, as a shell script in the prompt's first
// fenced block of type "fake", and so works in any sandbox and in parallel:
//
//	```fake
//	builder() { tool "echo $ROUND > a.txt"; }
//	reviewer() { [ "$ROUND" = 2 ] || reject "a.txt is wrong"; }
//	```
//
// The script runs with sh in the workspace, as a child with the fake's own
// environment. Then the function named after the agent is called, if it is
// defined. Unless the turn has been finished by then, a builder or researcher
// goes on to deliver and a reviewer to approve. "exit N" ends the process with
// that status and no more events. A script that contains a fence itself can
// use a longer one around it.
//
// The prompt is the standard input and, for a builder or a researcher, the brief
// that ends its instructions.
//
// # Variables
//
//	AGENT, MODEL      from the arguments
//	JOB, TURN, ROUND  from the head of the prompt
//	SESSION           the session's id
//	N                 this turn's number within the session, from 1
//	RESUMED           1 if the session was resumed, else 0
//	PROMPT            a file that holds the prompt, without its fake blocks
//	STDIN             the same of the standard input alone
//	INSTRUCTIONS      the same of all the configured instruction files
//	SHELL_WRAPPER     the configured shell, or /bin/sh
//	OUTPUT            a file that holds what the latest tool printed
//
// # Steps
//
// Every finished step reports 100 tokens and a cost of 0.01, or of 0 if the
// model's name ends in "/free".
//
//	tool CMD     run CMD through the shell wrapper, and return its status
//	step [COST]  a step that does nothing
//	begin        the start of a step, and no more
//
// # Endings
//
// These finish the turn, but the script goes on. JSON is an object whose fields
// replace those of the block; a null removes one.
//
//	say TEXT                 reply with TEXT
//	deliver [JSON]           a remit-delivery: completed, summary "done"
//	ask TEXT [OPTION...]     a remit-question
//	approve [JSON]           a remit-verdict that approves, and resolves every
//	                         finding with a "### F<n>" heading in the prompt
//	withdraw [JSON]          the same, but it withdraws them
//	prove TITLE PATH...      a remit-verdict that resolves them, and has one high
//	                         finding whose proof is those files
//	reject TITLE [SEVERITY]  a remit-verdict with one finding, high by default
//	verdict JSON             a remit-verdict with only the ids and a summary filled in
//
// # Failures
//
//	fail STATUS MESSAGE  report an HTTP error from the provider, and exit 1
//	forget               drop the session, so that it cannot be resumed
//	prompt_has TEXT      fail the turn unless the prompt contains TEXT
//	prompt_lacks TEXT    fail the turn if it does
package main
