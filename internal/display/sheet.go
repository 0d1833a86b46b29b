package display

import (
	"fmt"
	"strconv"
	"strings"

	"charm.land/lipgloss/v2"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/redact"
	"remit/internal/review"
)

// A sheet collects the lines of rows.
type sheet struct {
	width int
	lines []string
}

func (s *sheet) row(label string, texts ...string) {
	s.lines = append(s.lines, Row(s.width, label, texts...)...)
}

// quote adds a row for a text from outside Remit, if there is one.
func (s *sheet) quote(label string, text *string) {
	if text != nil {
		s.row(label, redact.Printable(*text))
	}
}

// list adds a row of items from outside Remit.
func (s *sheet) list(label string, items []string) {
	s.row(label, lists.Map(items, func(item string) string { return bullet + redact.Printable(item) })...)
}

// Sheet returns all that a person needs to decide about a job, as a [Row] each.
func Sheet(width int, j api.Job) []string {
	s := &sheet{width: width}
	s.list("Assumed", j.Assumptions)
	if j.Batch != nil {
		s.row("Batch", fmt.Sprintf("%s, task %s", *j.Batch, Plain(*j.TaskID)))
	}
	if j.Directory != nil {
		s.row("Directory", j.Directory.Display())
	}
	s.whereabouts(j)
	s.quote("Why", j.Detail)
	s.quote("Hint", j.Hint)
	if q := j.Question; q != nil {
		s.quote("Question", &q.Text)
		s.row("Options", Options(*q)...)
	}
	s.quote("Answer", j.Answer)
	if d := j.Delivery; d != nil {
		if j.Answer == nil {
			s.quote("Builder", &d.Summary)
		}
		s.list("Deviations", d.Deviations)
		s.list("Risks", d.ResidualRisks)
		s.list("Left open", d.OpenItems)
	}
	if j.Admission.Decision == contract.Narrowed {
		s.row("Yours", Some(j.Admission.Missing, MostListed, func(n contract.Need) string { return Plain(string(n)) })...)
	}
	s.lines = append(s.lines, MayChange(width, j.MayChangeTests)...)
	s.row("Changes", Some(j.Changes, MostListed, Change)...)
	if len(j.Withheld) > 0 {
		grant := Faint.Render("[secrets] allow in .remit.toml admits a file with a secret-like name")
		s.row("Withheld", append(Some(j.Withheld, MostListed, change.Path.Display), grant)...)
	}
	if len(j.Ignored) > 0 {
		s.row("Ignored", lists.BriefOf(lists.Map(j.Ignored, change.Path.Display), j.IgnoredTotal))
	}
	s.evidence(j)
	s.lines = append(s.lines, Warnings(width, j)...)
	if j.Sandbox != nil {
		s.row("Used", fmt.Sprintf("%s · %s · %s", Count(j.Round, "round"), Count(j.Usage.Turns, "turn"), Used(j.Usage)))
		s.usageRows(j.Usage)
		s.row("Worker", worker(j))
	}
	if n := len(j.Machines); n > 0 {
		s.row("Machine", Plain(j.Machines[n-1].Machine))
	}
	if j.Disposal != nil && *j.Disposal == job.Uncertain {
		s.row("Processes", Bad.Render("uncertain")+" some may still be running")
	}
	if j.Tree != nil {
		s.row("Tree", string(*j.Tree))
	}
	return s.lines
}

func (s *sheet) evidence(j api.Job) {
	if j.Setup != nil {
		s.row("Setup", check(*j.Setup))
	}
	s.row("Checks", Some(j.Checks, MostListed, check)...)
	if j.Proved != "" {
		s.row("Proved", Plain(j.Proved))
	}
	if j.Union != nil {
		s.row("Union", Good.Render("passed")+" together with its batch, as tree "+j.Union.Short())
	}
	if r := j.Review; r != nil {
		if r.Verdict != nil {
			s.row("Review", verdict(j)+" "+redact.Printable(r.Summary))
		}
		s.row("Findings", Some(r.Findings, MostListed, finding)...)
	}
	s.row("Waived", Waivers(j)...)
	if !j.State.Active() && j.State != job.NeedsInput {
		obstacle := func(o api.Obstacle) string { return Bad.Render(string(o.Gate)) + " " + Plain(o.Why) }
		s.row("Unmet", Some(j.Obstacles, MostListed, obstacle)...)
	}
}

// MayChange returns the [Row] of the tests that a requester has allowed to change.
func MayChange(width int, tests contract.Patterns) []string {
	if len(tests) == 0 {
		return nil
	}
	return Row(width, "May change", "the failing tests in "+Plain(tests.String()))
}

// Change names a changed file, after the initial of its status.
func Change(f api.File) string {
	return strings.ToUpper(string(f.Status[:1])) + " " + fileName(f.From, f.Path)
}

// fileName names a file, after its old name if it has one.
func fileName(from, to change.Path) string {
	if from == "" {
		return to.Display()
	}
	return from.Display() + " → " + to.Display()
}

func check(c api.CheckResult) string {
	style, ok := map[evidence.CheckStatus]lipgloss.Style{evidence.Passed: Good, evidence.NotRun: Faint}[c.Status]
	if !ok {
		style = Bad
	}
	out := []string{fmt.Sprintf("%s %s: %s", style.Render(string(c.Status)), Plain(c.Name), Plain(string(c.Command)))}
	if c.Tests != nil {
		out = append(out, testLines(c.Tests)...)
	}
	if c.Output != "" {
		const tailLines = 6
		tail := strings.Split(redact.Printable(c.Output), "\n")
		for _, line := range tail[max(0, len(tail)-tailLines):] {
			out = append(out, Faint.Render("│")+" "+line)
		}
	}
	return strings.Join(out, "\n")
}

func verdict(j api.Job) string {
	switch r := j.Review; {
	case *r.Tree != *j.Tree:
		return Faint.Render(string(*r.Verdict) + " (of an earlier tree)")
	case r.Carried:
		return Good.Render(string(*r.Verdict)) + Faint.Render(" (carried over from the same patch on an earlier base)")
	case *r.Verdict == review.Approve:
		return Good.Render(string(*r.Verdict))
	default:
		return Bad.Render(string(*r.Verdict))
	}
}

func finding(f api.Finding) string {
	style, text := Good, Plain(f.Title)
	if f.Status == review.Open {
		style, text = Caution, redact.Printable(f.Describe())
	}
	if f.Proof != nil {
		text += "\n" + proof(f.Proof)
	}
	if f.Status == review.Open && f.Response != nil {
		text += redact.Printable(fmt.Sprintf("\nThe builder: %s. %s", f.Response.Action, f.Response.Note))
	}
	heading := fmt.Sprintf("%s %s %s", f.ID, style.Render(string(f.Status)), f.Severity)
	if f.FromEvidence() {
		heading += ", from Remit's evidence"
	}
	return heading + ": " + strings.ReplaceAll(text, "\n", "\n   ")
}

// Stat returns a line for each file of a diff, and one for their sum. The
// counts come first, so that they line up however long a path is.
func Stat(stat api.Stat) []string {
	var added, removed int
	for _, f := range stat.Files {
		added, removed = added+f.Added, removed+f.Removed
	}
	width := max(3, len(strconv.Itoa(max(added, removed)))+1)
	counts := func(added, removed int) string {
		return Good.Render(fmt.Sprintf("%*s", width, fmt.Sprint("+", added))) + " " +
			Bad.Render(fmt.Sprintf("%*s", width, fmt.Sprint("-", removed)))
	}
	var out []string
	for _, f := range stat.Files {
		size := counts(f.Added, f.Removed)
		if f.Binary {
			size = Faint.Render(fmt.Sprintf("%*s", 2*width+1, "binary"))
		}
		out = append(out, size+"  "+fileName(f.From, f.Path))
	}
	out = append(out, counts(added, removed)+"  "+Strong.Render("in "+Count(len(stat.Files), "file")))
	for _, note := range stat.Notes {
		out = append(out, Caution.Render(Plain(note)))
	}
	return out
}

// worker says in a line who has done a job's work, and where.
func worker(j api.Job) string {
	parts := []string{Plain(string(*j.Model)), "sandbox " + string(*j.Sandbox)}
	if j.Variant != nil {
		parts[0] += " (" + Plain(string(*j.Variant)) + ")"
	}
	if j.Network != nil && *j.Network == contract.PrivateNetwork {
		parts = append(parts, "private network")
	}
	if j.Credentials != nil && *j.Credentials == job.InSandbox {
		parts = append(parts, "given the provider's login")
	}
	return strings.Join(parts, ", ")
}
