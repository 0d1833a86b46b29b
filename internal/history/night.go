package history

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/lists"
)

// A Night is a batch, with its tasks sorted by what the owner can do. Each task is in exactly one of Landings,
// Branches, Todos, Active and Finished.
type Night struct {
	api.Batch
	Landings []Landing
	Branches []Branch
	Todos    []Todo
	// Active tasks go on without the owner.
	Active []api.Job
	// Finished tasks leave nothing to do: they are answered, applied or discarded.
	Finished []api.Job

	Timeline Timeline
	// AuditWhole says whether the audit chain is whole, for all jobs.
	AuditWhole bool
}

// A Landing is the tasks of one repository that can land.
type Landing struct {
	// Repo names the repository in which to run Command, if the batch has several.
	Repo    string
	Command string
	// Mend says why Command has --mend, if it has.
	Mend string
	Jobs []api.Job
}

// A Branch is where tasks have landed.
type Branch struct {
	// Repo is as in [Landing].
	Repo string
	Name change.Branch
	// MergedInto is the current branch, if that is another and has all of Jobs. Otherwise Command pushes the branch.
	MergedInto change.Branch
	Command    string
	Jobs       []api.Job

	root string
}

// A Todo is one thing for the owner to do.
type Todo struct {
	// Jobs rest in the same state for the same reason.
	Jobs    []api.Job
	Why     string
	Command string
	// Held are the tasks that only wait for Jobs.
	Held []api.Job
}

// First returns the job that stands for all of t's.
func (t Todo) First() api.Job { return t.Jobs[0] }

// NightOf sorts b's tasks by what their owner can do. remote names the remote to which a repository pushes.
func NightOf(b api.Batch, remote func(repo string) string) Night {
	n := Night{Batch: b}
	// todos has the index of the todo that each task waits for. Parents come first, so theirs are known.
	todos := map[job.ID]int{}
	var landable []api.Job
	for _, j := range b.Jobs {
		cause := slices.IndexFunc(j.DependsOn, func(parent job.ID) bool { _, waits := todos[parent]; return waits })
		switch {
		case j.Landed != nil:
			n.addLanded(j, remote)
		case cause >= 0 && (j.State == job.Queued || j.State == job.Ready || hasReason(j, job.DependencyFailed)):
			i := todos[j.DependsOn[cause]]
			todos[j.ID] = i
			n.Todos[i].Held = append(n.Todos[i].Held, j)
		case j.State.Active():
			n.Active = append(n.Active, j)
		case j.Next == nil:
			n.Finished = append(n.Finished, j)
		case j.Landable() && lists.All(j.Unmet, landingMeets):
			landable = append(landable, j)
		default:
			todos[j.ID] = n.addTodo(j)
		}
	}
	for i := range n.Todos {
		n.Todos[i].Command = n.commandFor(n.Todos[i])
	}
	for len(landable) > 0 {
		repo := landable[0].Repo
		inRepo := func(j api.Job) bool { return j.Repo == repo }
		n.Landings = append(n.Landings, n.landingOf(lists.Filter(landable, inRepo)))
		landable = slices.DeleteFunc(landable, inRepo)
	}
	return n
}

func hasReason(j api.Job, r job.Reason) bool { return j.Reason != nil && *j.Reason == r }

// landingMeets reports whether remit land can meet g by itself.
func landingMeets(g evidence.Gate) bool {
	return g == evidence.ParentUnaccepted || g == evidence.ParentChanged
}

func (n *Night) repoName(repo string) string {
	if lists.All(n.Jobs, func(j api.Job) bool { return j.Repo == repo }) {
		return ""
	}
	return filepath.Base(repo)
}

func (n *Night) addLanded(j api.Job, remote func(repo string) string) {
	name := j.Landed.Branch
	i := slices.IndexFunc(n.Branches, func(b Branch) bool { return b.Name == name && b.root == j.Repo })
	if i < 0 {
		push := fmt.Sprintf("git push -u %s %s", contract.Quote(remote(j.Repo)), contract.Quote(string(name)))
		i = len(n.Branches)
		n.Branches = append(n.Branches, Branch{Repo: n.repoName(j.Repo), Name: name, Command: push, root: j.Repo})
	}
	n.Branches[i].Jobs = append(n.Branches[i].Jobs, j)
}

// NoteMerges marks each branch whose tasks are all merged. into has the branch that each task is merged into.
func (n *Night) NoteMerges(into map[job.ID]change.Branch) {
	for i := range n.Branches {
		if b := &n.Branches[i]; lists.All(b.Jobs, func(j api.Job) bool { return into[j.ID] != "" }) {
			b.MergedInto, b.Command = into[b.Jobs[0].ID], ""
		}
	}
}

// addTodo returns the index of j's todo. Tasks share one if a single command resumes
// them all, so that a spent budget is one todo and not ninety.
func (n *Night) addTodo(j api.Job) int {
	why := whyOf(j)
	i := slices.IndexFunc(n.Todos, func(todo Todo) bool {
		first := todo.First()
		return todo.Why == why && first.State == j.State && (j.State.Interrupted() || first.Next.Command == j.Next.Command)
	})
	if i < 0 {
		i = len(n.Todos)
		n.Todos = append(n.Todos, Todo{Why: why})
	}
	n.Todos[i].Jobs = append(n.Todos[i].Jobs, j)
	return i
}

// whyOf says in words what keeps j from landing.
func whyOf(j api.Job) string {
	switch {
	case j.State == job.NeedsInput && j.Question != nil:
		return j.Question.Text
	case j.Detail != nil:
		return *j.Detail
	case hasReason(j, job.Requested):
		return "it was stopped on request"
	case j.State == job.Lost:
		return "its supervisor has died"
	}
	unmet := strings.Join(lists.Map(j.Obstacles, func(o api.Obstacle) string { return o.Why }), "; ")
	return cmp.Or(unmet, "it has not finished")
}

// commandFor returns the command that deals with todo. It revises the whole batch if that is the only way to
// resume several tasks, to resume the tasks that they have blocked, or to extend their shared budget.
func (n *Night) commandFor(todo Todo) string {
	first := todo.First()
	if !first.State.Interrupted() || len(todo.Jobs)+len(todo.Held) == 1 && !n.BudgetSpent {
		return first.Next.Command
	}
	command := "remit revise " + string(n.ID)
	if n.BudgetSpent || slices.ContainsFunc(todo.Jobs, func(j api.Job) bool { return j.Next.Extends }) {
		command += " --extend"
	}
	return command
}

// Conflicts reports whether j's change is known not to merge with the work tree.
func Conflicts(j api.Job) bool { return j.Moved != nil && j.Moved.Merges == api.Conflicting }

func (n *Night) landingOf(jobs []api.Job) Landing {
	l := Landing{Repo: n.repoName(jobs[0].Repo), Command: "remit land " + string(n.ID), Jobs: jobs}
	earlier := slices.IndexFunc(n.Branches, func(b Branch) bool { return b.root == jobs[0].Repo })
	if earlier >= 0 && n.Branches[earlier].Name != change.Branch("remit/"+n.ID) {
		l.Command += " --branch " + contract.Quote(string(n.Branches[earlier].Name))
	}
	switch {
	case slices.ContainsFunc(jobs, Conflicts):
		l.Mend = "Those that conflict with the work tree go to their builders first."
	case slices.ContainsFunc(jobs, func(j api.Job) bool { return slices.Contains(j.Unmet, evidence.ParentChanged) }):
		l.Mend = "Those whose parents have changed are rebased first."
	case earlier >= 0:
		l.Mend = "The last landing did not take these. Any that conflicts or breaks with the branch goes to its builder first."
	default:
		return l
	}
	l.Command += " --mend"
	return l
}

// Headline counts n's tasks by what has become of them: "11 can land, 1 needs you".
func (n Night) Headline() string {
	var canLand, landed, todos, held int
	for _, l := range n.Landings {
		canLand += len(l.Jobs)
	}
	for _, b := range n.Branches {
		landed += len(b.Jobs)
	}
	for _, todo := range n.Todos {
		todos, held = todos+len(todo.Jobs), held+len(todo.Held)
	}
	var parts []string
	add := func(count int, one, several string) {
		if count == 1 {
			parts = append(parts, "1 "+one)
		} else if count > 1 {
			parts = append(parts, fmt.Sprint(count, " ", several))
		}
	}
	add(landed, "has landed", "have landed")
	add(canLand, "can land", "can land")
	add(todos, "needs you", "need you")
	add(held, "is held up", "are held up")
	add(len(n.Active), "is under way", "are under way")
	add(len(n.Finished), "is finished", "are finished")
	return strings.Join(parts, ", ")
}

// FirstCommand returns the command to begin with, or "" if nothing is left to do.
func (n Night) FirstCommand() string {
	unmerged := slices.IndexFunc(n.Branches, func(b Branch) bool { return b.MergedInto == "" })
	switch {
	case n.Moving:
		return n.Next.Command
	case len(n.Landings) > 0:
		return n.Landings[0].Command
	case unmerged >= 0:
		return n.Branches[unmerged].Command
	case len(n.Todos) > 0:
		return n.Todos[0].Command
	}
	return ""
}
