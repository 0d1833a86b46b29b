package display

import (
	"fmt"
	"strings"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/lists"
)

// LandingHeadline says in a line what a landing has made.
func LandingHeadline(l api.Landing) string {
	all := len(l.Landed) + len(l.Left)
	switch {
	case l.Branch == nil && len(l.Left) == 0:
		return fmt.Sprintf("These changes are in the history of commit %.10s already, so no branch was made.", l.Onto)
	case l.Branch == nil:
		return Bad.Render("Nothing has landed,") + " so no branch was made."
	case len(l.Left) == 0:
		return fmt.Sprintf("%s %s on branch %s.", Good.Render("Landed"), Count(all, "job"), Strong.Render(Plain(string(*l.Branch))))
	}
	return fmt.Sprintf("%s %d of %s on branch %s.",
		Caution.Render("Landed"), len(l.Landed), Count(all, "job"), Strong.Render(Plain(string(*l.Branch))))
}

// Landing returns the particulars of a landing, as a [Row] each.
func Landing(width int, l api.Landing) []string {
	s := &sheet{width: width}
	if l.Onto != "" {
		s.row("Onto", l.Onto)
	}
	s.row("Commits", lists.Map(l.Landed, func(c api.Landed) string {
		line := fmt.Sprintf("%.10s %s %s", c.Commit, Plain(c.Subject), Faint.Render("("+TaskLabel(c.Job, c.TaskID)+")"))
		if c.Already {
			line += " was there already"
		}
		return line
	})...)
	s.row("Checks", Some(l.Checks, MostListed, check)...)
	shown := map[string]bool{} // Many jobs may be left for one failure.
	s.row("Left", lists.Map(l.Left, func(left api.Left) string {
		lines := []string{fmt.Sprintf("%s %s: %s", Bad.Render(string(left.Reason)), TaskLabel(left.Job, left.TaskID), Plain(left.Detail))}
		for _, c := range left.Checks {
			if key := c.Name + string(c.Tree); !shown[key] {
				shown[key] = true
				lines = append(lines, "  "+strings.ReplaceAll(check(c), "\n", "\n  "))
			}
		}
		return strings.Join(lines, "\n")
	})...)
	s.row("Warnings", lists.Map(l.Warnings, warning)...)
	return s.lines
}

// Moved says how a change relates to a work tree that differs from its base.
func Moved(m api.Move) string {
	const moved = "the work tree differs from its base, "
	switch {
	case m.Present:
		return moved + "and has the change already"
	case m.Merges == api.Clean:
		return moved + "and the change still merges; no check has seen the result"
	}
	return moved + "and the change " + Bad.Render("conflicts") + " with it in " + change.Brief(m.Conflicts)
}

// whereabouts adds the rows that say where a job's change has gone, and what it came from.
func (s *sheet) whereabouts(j api.Job) {
	if j.Moved != nil {
		s.row("Moved", Moved(*j.Moved))
	}
	if j.Supersedes != nil {
		s.row("Replaces", fmt.Sprintf("job %s, which was accepted on another base", *j.Supersedes))
	}
	if j.SupersededBy != nil {
		s.row("Rebased", fmt.Sprintf("as job %s", *j.SupersededBy))
	}
	if j.Landed != nil {
		s.row("Landed", fmt.Sprintf("%.10s on branch %s", j.Landed.Commit, Plain(string(j.Landed.Branch))))
	}
}
