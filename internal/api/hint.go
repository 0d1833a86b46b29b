package api

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/lazy"
	"remit/internal/lists"
)

// A hint names its steps as commands, and is stored that way. This file has the
// one table that says which tool takes the place of each command for an agent.

// A ToolSet is what an MCP server offers.
type ToolSet int

// The tool sets.
const (
	FullSet  ToolSet = iota
	BriefSet         // It takes missions and leases by itself.
)

// A command is a command line that a text mentions, such as: remit revise ab3k7m2q "…" --interrupt.
type command struct {
	line, verb string
	// subject is an id, a placeholder such as JOB, or empty.
	subject string
	// text is the quoted argument, with its quotes.
	text string
	// flags are the words that follow.
	flags []string
}

// The parts of a command in a hint.
const (
	anID       = `(?:[bm]-)?[a-z2-7]{8}\b|[A-Z][A-Z_]{2,}(?:\.json)?\b`
	quotedText = `"[^"]*"`
	valuedFlag = ` --(?:base|role|waive|reason|file|lease|holder|round) (?:` + quotedText + `|[^ ,;]+)`
)

var commandLine = lazy.Regexp(`\bremit ((?:mission |lease )?[a-z]+)(?: (` + anID + `))?(?: (` + quotedText + `))?` +
	`((?:` + valuedFlag + `| --[a-z-]+)*)`)

func commandsIn(text string) []command {
	return lists.Map(commandLine().FindAllStringSubmatch(text, -1), func(m []string) command {
		return command{line: m[0], verb: m[1], subject: m[2], text: m[3], flags: strings.Fields(m[4])}
	})
}

// named reports whether c's subject is a real id, and not a placeholder or empty.
func (c command) named() bool { return c.subject != strings.ToUpper(c.subject) }

// form returns c's verb followed by the names of its flags, such as "run --base". value is the last word of the flags,
// which is the value of the last flag if that takes one.
func (c command) form() (form, value string) {
	words := []string{c.verb}
	for _, value = range c.flags {
		if strings.HasPrefix(value, "--") {
			words = append(words, value)
		}
	}
	return strings.Join(words, " "), value
}

// call returns the tool of set that does what c does, or "" if the step is the user's.
func (c command) call(set ToolSet) (tool string, args Arguments) {
	id, mission := job.ID(c.subject), contract.MissionID(c.subject)
	if strings.HasPrefix(c.subject, "b-") && c.verb != "wait" && c.verb != "show" {
		return "", args
	}
	switch form, value := c.form(); {
	case slices.Contains([]string{"wait", "answer", "revise", "rebase", "stop", "accept"}, form):
		return "job_" + form, Arguments{Job: id}
	case form == "revise --interrupt":
		return "job_revise", Arguments{Job: id, Interrupt: true}
	case form == "review": // Another round is what leads to a review.
		return "job_revise", Arguments{Job: id}
	case form == "show":
		return "job_wait", Arguments{Job: id, Seconds: new(0)}
	case form == "diff":
		return "job_read", Arguments{Job: id, Part: "diff"}
	case form == "logs":
		return "job_read", Arguments{Job: id, Part: "log"}
	case form == "list", form == "list --all":
		return "job_list", Arguments{All: form != "list"}
	case form == "run", form == "run --may-change-tests":
		return "job_start", args
	case set == BriefSet:
		return c.briefCall()
	case form == "run --base":
		return "job_start", Arguments{Base: value}
	case form == "apply":
		return "job_apply", Arguments{Job: id}
	case form == "mission open", form == "run --check":
		return "mission_open", args
	case form == "mission show", form == "mission list":
		return "mission_show", Arguments{Mission: mission}
	case form == "mission renew":
		return "mission_amend", Arguments{TTL: contract.DefaultMissionTTL}
	case form == "lease grant --role":
		return "lease_grant", Arguments{Mission: mission, Role: contract.Role(value)}
	}
	return "", args
}

func (c command) briefCall() (tool string, args Arguments) {
	switch form, value := c.form(); form {
	case "run --base":
		return "job_start", Arguments{DependsOn: []job.ID{job.ID(value)}}
	case "apply":
		return "job_accept", Arguments{Job: job.ID(c.subject), Apply: true}
	case "mission open", "run --check":
		return "job_start", args
	}
	return "", args
}

// Word rewrites text for an agent. Each command that has a tool becomes a call of it, such as job_read(job: ab3k7m2q,
// part: diff). The other commands stay, and are for the user to run.
func (set ToolSet) Word(text string) string {
	return commandLine().ReplaceAllStringFunc(text, func(line string) string {
		c := commandsIn(line)[0]
		tool, args := c.call(set)
		if tool == "" {
			return line
		}
		members, _ := json.Marshal(args) // They are ids, words and numbers.
		words := strings.NewReplacer(`{`, "", `}`, "", `"`, "", `:`, ": ", `,`, ", ").Replace(string(members))
		switch {
		case slices.Contains(c.flags, "--check"):
			words = "checks: […]"
		case slices.Contains(c.flags, "--may-change-tests"):
			words = "may_change_tests: […]"
		case c.text != "" && c.subject != "":
			words += ", text: " + c.text
		}
		if words == "" {
			return tool
		}
		return fmt.Sprintf("%s(%s)", tool, words)
	})
}

// next returns the first step that a hint names in full, or nil.
func (set ToolSet) next(hint string) *Next {
	for _, c := range commandsIn(hint) {
		if c.named() || slices.Contains([]string{"list", "run", "doctor", "gc", "mission list", "mission open"}, c.verb) {
			tool, args := c.call(set)
			if !c.named() {
				args.Job, args.Mission = "", ""
			}
			return &Next{Command: c.line, Tool: orNull(tool), Arguments: args}
		}
	}
	return nil
}

// afterError is [ToolSet.next] for an error's hint. Accepting needs a tree, which an error does not know, so the step
// is then to look at the job.
func (set ToolSet) afterError(hint string) *Next {
	n := set.next(hint)
	if n != nil && n.Tool != nil && *n.Tool == "job_accept" {
		n.Tool, n.Arguments = new("job_wait"), Arguments{Job: n.Arguments.Job}
	}
	return n
}

// WordJob returns j with its hint and its warnings worded for an agent.
func (set ToolSet) WordJob(j Job) Job {
	if j.Hint != nil {
		j.Hint = new(set.Word(*j.Hint))
	}
	j.Warnings = each(j.Warnings, func(w Warning) Warning {
		// The others may quote a worker, whose words must not turn into calls.
		if slices.Contains([]evidence.WarningCode{job.WarnNoChecks, job.WarnUntestedMerge, job.WarnPolicyFrozen}, w.Code) {
			w.Message = set.Word(w.Message)
		}
		return w
	})
	return j
}

// WordError returns err as an agent sees it. lease is the lease of the agent's call, or empty.
func (set ToolSet) WordError(err error, lease contract.LeaseID) *Error {
	e := ErrorOf(err)
	e.Next, e.Hint = set.afterError(e.Hint), set.Word(e.Hint)
	if n := e.Next; n != nil && n.Tool != nil && takesLease(*n.Tool) {
		n.Arguments.Lease = lease
	}
	return e
}

func takesLease(tool string) bool {
	return !slices.Contains([]string{"job_wait", "job_read", "job_list", "mission_open", "mission_show", "lease_grant"}, tool)
}
