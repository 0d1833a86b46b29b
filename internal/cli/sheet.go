package cli

import (
	"fmt"
	"strings"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/review"
	"remit/internal/service"
)

// mostListed is how many files or findings a sheet shows.
const mostListed = 20

func (a *app) printHeadline(j service.Job) {
	a.stdout.Println(a.stdout.fit(strong.Render(string(j.ID)) + "  " + stateStyle(j.State).Render(standing(j)) + "  " + j.Title))
}

// printStarted prints a job that goes on without the command.
func (a *app) printStarted(j service.Job) {
	a.printHeadline(j)
	a.printNext(j.Next)
}

// printJob prints all that a person needs to decide about a job.
func (a *app) printJob(j service.Job) {
	a.printHeadline(j)
	a.stdout.Println()
	if j.Batch != nil {
		a.row("Batch", fmt.Sprintf("%s, task %s", *j.Batch, plain(*j.TaskID)))
	}
	a.optionalRow("Why", j.Detail)
	a.optionalRow("Hint", j.Hint)
	if q := j.Question; q != nil {
		a.row("Question", q.Text)
		a.row("Options", q.Options...)
	}
	a.optionalRow("Answer", j.Answer)
	if j.Delivery != nil && j.Answer == nil {
		a.row("Builder", j.Delivery.Summary)
	}
	if d := j.Delivery; d != nil {
		a.row("Deviations", d.Deviations...)
		a.row("Risks", d.ResidualRisks...)
		a.row("Left open", d.OpenItems...)
	}
	if j.Admission.Decision == contract.Narrowed {
		a.row("Yours", plain(fmt.Sprint(j.Admission.Missing)))
	}
	a.row("Changes", lines(j.Changes, mostListed, describeChange)...)
	a.row("Withheld", lines(j.Withheld, mostListed, change.Path.Display)...)
	if j.Setup != nil {
		a.row("Setup", describeCheck(*j.Setup))
	}
	a.row("Checks", lines(j.Checks, mostListed, describeCheck)...)
	a.printReview(j)
	a.row("Waived", lines(j.Waivers, mostListed, func(w job.Waiver) string { return w.Name + ": " + w.Reason })...)
	if !j.State.Active() && j.State != job.NeedsInput {
		a.row("Unmet", lines(j.Obstacles, mostListed, func(o job.Obstacle) string { return bad.Render(string(o.Gate)) + " " + plain(o.Why) })...)
	}
	a.row("Warnings", lines(j.Warnings, mostListed, func(w job.Warning) string { return caution.Render(string(w.Code)) + " " + w.Message })...)
	if j.Sandbox != nil {
		a.row("Used", fmt.Sprintf("%s · %s · %s", count(j.Round, "round"), count(j.Usage.Turns, "turn"), usage(j.Usage)))
		a.row("Worker", fmt.Sprintf("%s, sandbox %s", plain(string(*j.Model)), *j.Sandbox))
	}
	if j.Disposal != nil && *j.Disposal == job.Uncertain {
		a.row("Processes", bad.Render("uncertain")+" some may still be running")
	}
	if j.Tree != nil {
		a.row("Tree", string(*j.Tree))
	}
	a.stdout.Println(faint.Render("Ledger") + strings.Repeat(" ", labelWidth-len("Ledger")) + plain(j.Ledger))
	a.printNext(j.Next)
}

func (a *app) optionalRow(label string, text *string) {
	if text != nil {
		a.row(label, *text)
	}
}

func describeChange(f change.File) string {
	letter := strings.ToUpper(string(f.Status[:1]))
	if f.From != "" {
		return fmt.Sprintf("%s %s → %s", letter, f.From.Display(), f.Path.Display())
	}
	return letter + " " + f.Path.Display()
}

func describeCheck(c job.CheckResult) string {
	style := bad
	switch c.Status {
	case job.Passed:
		style = good
	case job.NotRun:
		style = faint
	default:
	}
	out := []string{fmt.Sprintf("%s %s: %s", style.Render(string(c.Status)), plain(c.Name), plain(string(c.Command)))}
	if c.Output != "" {
		const tailLines = 6
		tail := strings.Split(c.Output, "\n")
		for _, line := range tail[max(0, len(tail)-tailLines):] {
			out = append(out, faint.Render("│ "+line))
		}
	}
	return strings.Join(out, "\n")
}

func (a *app) printReview(j service.Job) {
	r := j.Review
	if r == nil {
		return
	}
	if r.Verdict != nil {
		word := good.Render(string(*r.Verdict))
		if *r.Tree != *j.Tree {
			word = faint.Render(string(*r.Verdict) + " (of an earlier tree)")
		} else if *r.Verdict != review.Approve {
			word = bad.Render(string(*r.Verdict))
		}
		a.row("Review", word+" "+r.Summary)
	}
	a.row("Findings", lines(r.Findings, mostListed, describeFinding)...)
}

func describeFinding(f review.Finding) string {
	if f.Status != review.Open {
		return fmt.Sprintf("%s %s %s: %s", f.ID, good.Render(string(f.Status)), f.Severity, f.Title)
	}
	text := fmt.Sprintf("%s %s %s: %s", f.ID, caution.Render(string(f.Status)), f.Severity, f.Describe())
	if f.Response != nil {
		text += fmt.Sprintf("\nThe builder: %s. %s", f.Response.Action, f.Response.Note)
	}
	return strings.ReplaceAll(text, "\n", "\n   ")
}
