package display

import (
	"fmt"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/job"
)

// TaskLabel names a job by its id. A job of a batch is named by its task too.
func TaskLabel(id job.ID, task *string) string {
	if task == nil {
		return "job " + string(id)
	}
	return fmt.Sprintf("task %s, job %s", Plain(*task), id)
}

// Skips lists the tasks that a command has skipped, with their reasons, below a heading. It returns nil if
// there are none.
func Skips(width int, heading string, skips []api.Skip) []string {
	if len(skips) == 0 {
		return nil
	}
	out := []string{Caution.Render(fmt.Sprintf("%s %s:", heading, Count(len(skips), "task")))}
	for _, s := range skips {
		item := fmt.Sprintf("%s (%s): %s", Strong.Render(Plain(*s.TaskID)), s.Reason, Plain(s.Detail))
		out = append(out, Wrap(width, bullet+item)...)
		if s.Hint != nil {
			out = append(out, Wrap(width, "  "+Faint.Render("hint:")+" "+Plain(*s.Hint))...)
		}
	}
	return out
}

// StatTotal sums up the stats of several tasks. A file that two of them change counts once.
func StatTotal(stats []api.Stat) string {
	var added, removed int
	files := map[change.Path]bool{}
	for _, stat := range stats {
		for _, f := range stat.Files {
			added += f.Added
			removed += f.Removed
			files[f.Path] = true
		}
	}
	where := fmt.Sprintf("in %s, by %s", Count(len(files), "file"), Count(len(stats), "task"))
	return Good.Render(fmt.Sprint("+", added)) + " " + Bad.Render(fmt.Sprint("-", removed)) + "  " + Strong.Render(where)
}
