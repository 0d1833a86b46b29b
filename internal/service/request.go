package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/realpath"
	"remit/internal/redact"
	"remit/internal/runner"
)

// MaxContext is the size limit of all of a task's context together.
const MaxContext = 1 << 20

// A StartRequest asks for a job, in its requester's words.
// Only Task is required.
type StartRequest struct {
	Task       string
	Acceptance []string
	Context    []job.Document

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
	Timeout string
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
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", asked))
	return hex.EncodeToString(sum[:8])
}

// An order is a [StartRequest] that has been understood.
type order struct {
	job              *job.Job
	brief            job.Brief
	needs, callerHas []contract.Need
	timeout          contract.Duration
}

// parse validates req for a repository under policy. Credentials in its text
// are redacted before anything is stored or sent.
func (s *Service) parse(req StartRequest, c Caller, r *runner.Runner, repo string, policy contract.Policy) (o order, err error) {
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
	if j.MayChangeTests, err = contract.ParsePatterns(req.MayChangeTests); err != nil {
		return o, err
	}
	if j.OwnChecks, err = contract.ParseChecks(req.Checks, nil, c.agent()); err != nil {
		return o, err
	}
	if o.timeout, err = optionalDuration(req.Timeout); err != nil {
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
	j.Title, j.Digest = title(o.brief.Task), req.digest()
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
	context := 0
	for _, d := range req.Context {
		context += len(d.Text)
	}
	const maxKey = 256
	return cmp.Or(
		fits("the task", len(req.Task), contract.MaxText),
		fits("the acceptance text", len(strings.Join(req.Acceptance, "")), contract.MaxText),
		fits("the context", context, MaxContext),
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

// refuseCredentials keeps a key out of the store where redacting would break it.
func refuseCredentials(r redact.Redactor, commands []string) error {
	if slices.ContainsFunc(commands, func(c string) bool { return r.KnownOnly().String(c) != c }) {
		return fault.New(fault.InvalidArgument, "a check holds a credential, and Remit stores none").
			WithHint("pass it in a variable that a profile of the user config names")
	}
	return nil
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
		out.Context = append(out.Context, job.Document{Name: title(clean(d.Name)), Text: clean(d.Text)})
	}
	return out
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

// ReadContext turns the background that an agent gives into documents. An
// entry is text, unless it is one line that names an existing file. That file
// is read, provided that it lies in the repository of c's mission, links
// followed, and is neither secret-like nor git's own.
func (s *Service) ReadContext(ctx context.Context, c Caller, entries []string) ([]job.Document, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	_, m, err := s.leased(ctx, c)
	if err != nil {
		return nil, err
	}
	var documents []job.Document
	size := 0
	for i, entry := range entries {
		d := job.Document{Name: fmt.Sprintf("note %d", i+1), Text: entry}
		if file, ok := s.namedFile(m.Repo, entry); ok {
			if d, err = readDocument(m, file); err != nil {
				return nil, err
			}
		}
		size += len(d.Text)
		if err := fits("the context", size, MaxContext); err != nil {
			return nil, err
		}
		documents = append(documents, d)
	}
	return documents, nil
}

// namedFile returns the absolute path of the file that entry names, if it does.
func (s *Service) namedFile(repo, entry string) (string, bool) {
	file := strings.TrimSpace(entry)
	if strings.Contains(file, "\n") {
		return "", false
	}
	if rest, ok := strings.CutPrefix(file, "~/"); ok {
		file = filepath.Join(s.Home(), rest)
	} else if !filepath.IsAbs(file) {
		file = filepath.Join(repo, file)
	}
	info, err := os.Stat(file)
	return file, err == nil && !info.IsDir()
}

func readDocument(m contract.Mission, file string) (job.Document, error) {
	refuse := func(why string) (job.Document, error) {
		return job.Document{}, fault.New(fault.InvalidArgument, "the context names the file %s, which %s", file, why).
			WithHint("pass the text that the worker should see, in place of the path")
	}
	target, err := filepath.EvalSymlinks(file)
	if err != nil {
		return refuse("cannot be followed")
	}
	name, err := filepath.Rel(m.Repo, target)
	if err != nil || !filepath.IsLocal(name) {
		return refuse("lies outside the repository " + m.Repo)
	}
	withholds, given := m.Terms.Policy.Withholds, strings.TrimPrefix(file, m.Repo+"/")
	if withholds(change.Path(name)) || withholds(change.Path(given)) || change.Path(name).InGit() {
		return refuse("may hold secrets")
	}
	// Opening a pipe would block.
	if info, err := os.Stat(target); err != nil || !info.Mode().IsRegular() {
		return refuse("is not a regular file")
	}
	text, err := config.ReadTextFile(target, MaxContext)
	return job.Document{Name: name, Text: text}, err
}
