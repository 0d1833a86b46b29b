package display

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"remit/internal/api"
	"remit/internal/job"
	"remit/internal/ledger"
	"remit/internal/redact"
)

// Plain makes text from outside Remit safe to print on one line.
func Plain(text string) string { return oneLine.Replace(redact.Printable(text)) }

var oneLine = strings.NewReplacer("\n", " ", "\t", " ")

// Status returns a job's phase while it runs, and else its state and reason.
func Status(j api.Job) string {
	switch {
	case j.Phase != nil:
		return string(*j.Phase)
	case j.Reason != nil:
		return fmt.Sprintf("%s (%s)", j.State, *j.Reason)
	case j.State == job.Accepted && j.AppliedAt != nil:
		return "accepted, applied"
	case j.Landed != nil:
		return "accepted, landed"
	case j.SupersededBy != nil:
		return "accepted, rebased"
	}
	return string(j.State)
}

// briefStatus is [Status] in one word.
func briefStatus(j api.Job) string {
	j.Reason = nil
	return strings.TrimPrefix(Status(j), "accepted, ")
}

// Error words an error after a label, with its hint below.
func Error(label string, e *api.Error) string {
	words := Bad.Render(label) + " " + redact.Printable(e.Message)
	if e.Hint != "" {
		words += "\n" + Faint.Render("hint:") + " " + redact.Printable(e.Hint)
	}
	return words
}

// Progress says on one line how far a job has come, and at what cost.
func Progress(j api.Job) string {
	return fmt.Sprintf("round %d · %s", j.Round, Used(j.Usage))
}

// Used says on one line how many steps were taken, in what running time and at what cost.
func Used(u api.Usage) string {
	return fmt.Sprintf("%s · %s · %s", Count(u.Steps, "step"), Seconds(u.Seconds).Round(time.Second), Cost(u))
}

func cost(usd *float64, unknown string) string {
	if usd == nil {
		return unknown
	}
	return fmt.Sprintf("$%.2f", *usd)
}

// Cost says what a job has cost so far.
func Cost(u api.Usage) string { return cost(u.CostUSD, "cost unknown") }

// Step renders a timed line of a job's log. For a line of output, ok is false.
func Step(line string) (step string, ok bool) {
	at, text, ok := ledger.ParseLine(line)
	if !ok {
		return "", false
	}
	return Faint.Render(at.Local().Format(time.TimeOnly)) + " " + Plain(text), true
}

// Count returns n with the noun, in the plural if need be.
func Count(n int, noun string) string { return english.Plural(n, noun, "") }

// Age says roughly how long ago t was.
func Age(t time.Time) string {
	switch d := time.Since(t); {
	case d < time.Minute:
		return fmt.Sprintf("%ds", int(max(0, d.Seconds())))
	case d < time.Hour:
		return fmt.Sprintf("%dm", int(d.Minutes()))
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", int(d.Hours()))
	default:
		return fmt.Sprintf("%dd", int(d.Hours()/24))
	}
}

// Options returns the options of a question, each with the number that chooses it.
func Options(q api.Question) []string {
	var out []string
	for i, option := range q.Options {
		out = append(out, fmt.Sprintf("%d. %s", i+1, Plain(option)))
	}
	return out
}
