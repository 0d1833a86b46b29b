package display

import (
	"fmt"
	"slices"
	"strings"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/history"
	"remit/internal/lists"
)

// TaskNames names the tasks of the first few jobs, and counts the rest. The names are the requester's words.
func TaskNames(jobs []api.Job) string {
	return lists.Brief(lists.Map(jobs, func(j api.Job) string { return *j.TaskID }))
}

// Night returns the overview of a batch: each thing that its owner can do, with the command, and then the
// timeline and the cost.
func Night(width int, n history.Night) []string {
	s := &sheet{width: width}
	s.lines = Wrap(width, fmt.Sprintf("Batch %s, with %s: %s", Strong.Render(string(n.ID)), Count(len(n.Jobs), "task"), n.Headline()))
	if !n.AuditWhole {
		s.row("Audit", Bad.Render("the chain is broken,")+" so this record cannot be trusted")
	}
	for _, l := range n.Landings {
		s.heading(Good.Render("Can land"), l.Repo, TaskNames(l.Jobs))
		for _, j := range first(lists.Filter(l.Jobs, history.Conflicts)) {
			s.row("Conflicts", Plain(*j.TaskID)+", in "+change.Brief(j.Moved.Conflicts))
		}
		s.assumed(l.Jobs)
		if l.Mend != "" {
			s.row("Mend", l.Mend)
		}
		s.command("Run", l.Command)
	}
	for _, b := range n.Branches {
		s.heading(Good.Render("Landed")+" on "+Strong.Render(Plain(string(b.Name))), b.Repo, TaskNames(b.Jobs))
		s.assumed(b.Jobs)
		if b.MergedInto == "" {
			s.command("To push", b.Command)
		} else {
			s.row("Merged", "into "+Plain(string(b.MergedInto)))
		}
	}
	for _, todo := range first(n.Todos) {
		s.todo(todo)
	}
	if more := len(n.Todos) - MostListed; more > 0 {
		s.lines = append(s.lines, "", Faint.Render(fmt.Sprintf("and %d more; remit report %s has all", more, n.ID)))
	}
	if len(n.Active) > 0 {
		s.heading("Under way", "", TaskNames(n.Active))
		if i := slices.IndexFunc(n.Active, func(j api.Job) bool { return j.ResumeAt != nil && j.Detail != nil }); i >= 0 {
			s.row("Waits", Plain(*n.Active[i].TaskID)+": "+passage(*n.Active[i].Detail))
		}
	}
	s.lines = slices.Concat(s.lines, []string{""}, Timeline(width, n.Timeline), []string{""})
	s.row("Used", BatchUsed(n.Batch))
	s.usageRows(n.Usage)
	return s.lines
}

func first[T any](values []T) []T { return values[:min(len(values), MostListed)] }

func (s *sheet) heading(what, repo, tasks string) {
	if repo != "" {
		what += " in " + Plain(repo)
	}
	s.lines = append(append(s.lines, ""), Wrap(s.width, what+": "+Plain(tasks))...)
}

// command adds a row that is not wrapped, so that it can be copied.
func (s *sheet) command(label, command string) {
	s.lines = append(s.lines, Row(0, label, Strong.Render(Plain(command)))...)
}

func (s *sheet) assumed(jobs []api.Job) {
	var all []string
	for _, j := range jobs {
		for _, assumption := range j.Assumptions {
			all = append(all, *j.TaskID+": "+assumption)
		}
	}
	s.row("Assumed", Some(all, MostListed, func(text string) string { return bullet + passage(text) })...)
}

// passage is [Plain], cut to a few lines. It is for texts that remit show JOB prints in full.
func passage(text string) string {
	const most = 400
	return Fit(most, strings.TrimSpace(Plain(text)))
}

func (s *sheet) todo(todo history.Todo) {
	j := todo.First()
	s.heading(Caution.Render("Needs you"), "", TaskNames(todo.Jobs)+" · "+Status(j))
	if j.Question != nil {
		s.row("Question", passage(todo.Why))
		s.row("Options", Options(*j.Question)...)
	} else {
		s.row("Why", passage(todo.Why))
	}
	if j.Hint != nil {
		s.row("Hint", passage(*j.Hint))
	}
	if len(todo.Held) > 0 {
		s.row("Holds up", Plain(TaskNames(todo.Held)))
	}
	s.command("Run", todo.Command)
}
