package display

import (
	"fmt"
	"slices"
	"strings"

	"remit/internal/api"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/redact"
)

// circumstances are the warnings about a machine or a project, which its jobs
// mostly share. On every row of a list they would hide the others.
var circumstances = []evidence.WarningCode{
	job.WarnNoSandbox, job.WarnNoChecks, job.WarnCostUnenforced,
	job.WarnProfileUnused, job.WarnNoHistory, job.WarnChecksAtRoot, job.WarnNetworkOpen, job.WarnSettingsIgnored,
}

func aboutTheWork(code evidence.WarningCode) bool { return !slices.Contains(circumstances, code) }

func warning(w api.Warning) string {
	return Caution.Render(string(w.Code)) + " " + redact.Printable(w.Message)
}

// Warnings returns the [Row] of a job's warnings.
func Warnings(width int, j api.Job) []string {
	return Row(width, "Warnings", Some(j.Warnings, MostListed, warning)...)
}

// Waivers returns a line for each thing that the owner has let pass.
func Waivers(j api.Job) []string {
	return Some(j.Waivers, MostListed, func(w api.Waiver) string { return Plain(w.Name + ": " + w.Reason) })
}

// BatchWarnings returns the [Row] of a batch's warnings: each once, with the
// tasks that have it, and those about the work first.
func BatchWarnings(width int, b api.Batch) []string {
	var ofWork, others []api.Warning
	tasks := map[api.Warning][]string{}
	for _, j := range b.Jobs {
		for _, w := range j.Warnings {
			switch {
			case tasks[w] != nil:
			case aboutTheWork(w.Code):
				ofWork = append(ofWork, w)
			default:
				others = append(others, w)
			}
			tasks[w] = append(tasks[w], Plain(*j.TaskID))
		}
	}
	return Row(width, "Warnings", Some(slices.Concat(ofWork, others), MostListed, func(w api.Warning) string {
		return warning(w) + " " + Faint.Render("("+lists.Brief(tasks[w])+")")
	})...)
}

// WorkWarnings returns the codes of the warnings about j's work, and not about its circumstances.
func WorkWarnings(j api.Job) []string {
	return lists.Map(lists.Filter(j.WarningCodes(), aboutTheWork), func(code evidence.WarningCode) string { return string(code) })
}

// warningTag returns the codes of the warnings about j's work, to stand before its title.
// Where the width is limited, it names two and counts the rest.
func warningTag(width int, j api.Job) string {
	const most = 2
	words := WorkWarnings(j)
	if len(words) == 0 {
		return ""
	}
	if width > 0 && len(words) > most {
		words = append(words[:most], fmt.Sprint("+", len(words)-most))
	}
	return Caution.Render("["+strings.Join(words, " ")+"]") + " "
}

// SharedWarnings counts the warnings that [Jobs] leaves off its rows. It is empty if there are none.
func SharedWarnings(width int, jobs []api.Job) []string {
	var counts []string
	for _, code := range circumstances {
		n := 0
		for _, j := range jobs {
			if slices.ContainsFunc(j.Warnings, func(w api.Warning) bool { return w.Code == code }) {
				n++
			}
		}
		if n > 0 {
			counts = append(counts, fmt.Sprintf("%s (%s)", Caution.Render(string(code)), Count(n, "job")))
		}
	}
	if len(counts) == 0 {
		return nil
	}
	return Wrap(width, Faint.Render("Warnings:")+" "+strings.Join(counts, ", "))
}
