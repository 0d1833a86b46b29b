package service

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/realpath"
	"remit/internal/redact"
	"remit/internal/runner"
)

// A StartRequest asks for a job, in its requester's words.
// Only Task is required.
type StartRequest struct {
	Task string
	// Title takes the place of the task's first line.
	Title      string
	Acceptance []string
	Context    []job.Document
	// Background is an agent's Context, with each entry a text or the path of a file.
	Background []string
	// Repo is where a start that opens its own mission works. The default is where its caller does.
	Repo string
	// DependsOn names the jobs that it comes after, and builds on.
	DependsOn []string

	Criterion string
	Lane      string // coding by default
	Executor  string
	Scope     []string
	Checks    []string
	// MayChangeTests has globs for the failing tests that the job may rewrite or remove.
	MayChangeTests []string
	// Base is a revision or an accepted job. The default is the work tree.
	Base    string
	Model   string
	Variant string
	Timeout string
	// Patience takes the place of the policy's.
	Patience  string
	Questions string
	// On is local or fleet. The default is the user config's.
	On string

	Needs, CallerHas []string
	// Key makes the request safe to repeat.
	Key string
	// NoQueue refuses to wait for a slot.
	NoQueue bool
}

// digest identifies what is asked, to tell a repeat from a reused key.
func (req StartRequest) digest() string {
	asked := [][]string{
		{req.Task, req.Base, req.Criterion, req.Lane, req.Executor},
		req.Acceptance, req.Scope, req.Checks, req.Needs, req.CallerHas,
	}
	// An empty list would change the digests that earlier releases have stored.
	if len(req.MayChangeTests) > 0 {
		asked = append(asked, req.MayChangeTests)
	}
	if len(req.DependsOn) > 0 {
		asked = append(asked, nil, req.DependsOn)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", asked))
	return hex.EncodeToString(sum[:8])
}

// An order is a [StartRequest] that has been parsed and validated.
type order struct {
	job               *job.Job
	brief             job.Brief
	needs, callerHas  []contract.Need
	timeout, patience contract.Duration
}

// parse validates req for a repository under policy. Credentials in its text
// are redacted before anything is stored or sent.
func (s *Service) parse(
	req StartRequest, c Caller, r *runner.Runner, repo string, policy contract.Policy,
) (o order, err error) {
	if err := req.checkSizes(); err != nil {
		return o, err
	}
	j := &job.Job{Repo: repo, Directory: s.directoryIn(repo), Lane: contract.Coding, Key: req.Key}
	o.job = j
	if req.Lane != "" {
		if j.Lane, err = contract.ParseLane(req.Lane); err != nil {
			return o, err
		}
	}
	if j.Worker.Executor, err = contract.ParseExecutor(req.Executor); err != nil {
		return o, err
	}
	if j.On, err = contract.ParseVenue(req.On, r.User.On); err != nil {
		return o, err
	}
	if j.OwnScope, err = contract.ParsePatterns(req.Scope); err != nil {
		return o, err
	}
	if err := j.OwnScope.Writable(); err != nil {
		return o, err
	}
	if j.MayChangeTests, err = contract.ParsePatterns(req.MayChangeTests); err != nil {
		return o, err
	}
	if j.OwnChecks, err = contract.ParseChecks(req.Checks, nil, c.agent()); err != nil {
		return o, err
	}
	if o.timeout, err = optionalDuration(req.Timeout); err != nil {
		return o, err
	}
	if o.patience, err = optionalDuration(req.Patience); err != nil {
		return o, err
	}
	if j.Questions, err = contract.ParseQuestions(req.Questions); err != nil {
		return o, err
	}
	if o.needs, err = contract.ParseNeeds(req.Needs, repo, s.Home()); err != nil {
		return o, err
	}
	if o.callerHas, err = contract.ParseNeeds(req.CallerHas, repo, s.Home()); err != nil {
		return o, err
	}
	writes := len(j.OwnScope) > 0 || len(j.OwnChecks) > 0 || len(j.MayChangeTests) > 0 ||
		slices.ContainsFunc(o.needs, contract.Need.WritesRepository)
	if err := j.Lane.Fits(req.Task, j.Worker.Executor, writes); err != nil {
		return o, err
	}

	redactor := r.Redactor(repo, policy)
	if err := refuseCredentials(redactor, req.Checks); err != nil {
		return o, err
	}
	o.brief = redactBrief(redactor, job.Brief{Task: req.Task, Acceptance: req.Acceptance, Context: req.Context}, j)
	req.Task, req.Acceptance = o.brief.Task, o.brief.Acceptance
	j.Title, j.Digest = titleOf(redactor, req.Title, o.brief), req.digest()
	return o, nil
}

// directoryIn returns the subdirectory of repo in which the caller works, if they do.
func (s *Service) directoryIn(repo string) change.Path {
	dir, err := filepath.Rel(repo, realpath.Resolve(s.Dir))
	if err != nil || dir == "." || !filepath.IsLocal(dir) {
		return ""
	}
	return change.Path(dir)
}

func (req StartRequest) checkSizes() error {
	if strings.TrimSpace(req.Task) == "" {
		return fault.New(fault.InvalidArgument, "the task is empty").WithHint("say what should be done")
	}
	const maxKey = 256
	return cmp.Or(
		fits("the task", len(req.Task), contract.MaxText),
		fits("the acceptance text", len(strings.Join(req.Acceptance, "")), contract.MaxText),
		contextFits(req.Context),
		fits("the key", len(req.Key), maxKey),
	)
}

func fits(what string, size, limit int) error {
	if size > limit {
		return fault.New(fault.TooLarge, "%s has %d bytes, and the limit is %d", what, size, limit).
			WithHint("shorten it, or put the details in a file of the repository and name that")
	}
	return nil
}

func optionalDuration(text string) (contract.Duration, error) {
	if text == "" {
		return 0, nil
	}
	return contract.ParseDuration(text)
}

// refuseCredentials returns an error if a command holds a credential. Redacting it would break the command,
// and it must not be stored.
func refuseCredentials(r redact.Redactor, commands []string) error {
	if slices.ContainsFunc(commands, func(c string) bool { return r.KnownOnly().String(c) != c }) {
		return fault.New(fault.InvalidArgument, "a check holds a credential, and Remit stores none").
			WithHint("pass it in a variable that a profile of the user config names")
	}
	return nil
}

// cleanChecks returns checks with clean applied to each command.
func cleanChecks(checks []contract.Check, clean func(string) string) []contract.Check {
	return lists.Map(checks, func(c contract.Check) contract.Check {
		c.Run = contract.Command(clean(string(c.Run)))
		return c
	})
}

// redactBrief returns b without credentials, and warns j if it had any.
func redactBrief(r redact.Redactor, b job.Brief, j *job.Job) job.Brief {
	clean := func(text string) string {
		cleaned := r.Sparing().String(text)
		if cleaned != text {
			const redacted = "the request held what looks like a credential, which was replaced by [redacted]"
			j.Notices = []evidence.Warning{{Code: job.WarnRedacted, Message: redacted}}
		}
		return cleaned
	}
	out := job.Brief{Task: clean(b.Task), Acceptance: lists.Map(b.Acceptance, clean), Contract: clean(b.Contract)}
	for _, d := range b.Context {
		out.Context = append(out.Context, job.Document{Name: title(clean(d.Name)), Text: clean(d.Text), Image: d.Image})
	}
	return out
}

// titleOf returns a job's title: the one that was given, or else that of its task.
func titleOf(r redact.Redactor, given string, b job.Brief) string {
	return title(cmp.Or(r.Sparing().String(strings.TrimSpace(given)), b.Task))
}

// title returns the first line of text, short enough for a list.
func title(text string) string {
	const maxRunes = 80
	line, _, _ := strings.Cut(strings.TrimSpace(redact.Printable(text)), "\n")
	line = cmp.Or(strings.Join(strings.Fields(strings.TrimLeft(line, "#")), " "), "untitled")
	if runes := []rune(line); len(runes) > maxRunes {
		return string(runes[:maxRunes-1]) + "…"
	}
	return line
}
