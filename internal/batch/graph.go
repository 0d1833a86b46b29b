package batch

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/lists"
)

const (
	maxIDLength = 100
	// maxSuggestions bounds the searches for a nearest id, each of which reads all ids.
	maxSuggestions = 100
)

func validID(id string) bool {
	return id != "" && utf8.RuneCountInString(id) <= maxIDLength &&
		!strings.ContainsFunc(id, func(c rune) bool { return !unicode.IsPrint(c) })
}

// A graph holds the dependencies between tasks, which it identifies by their positions in the file. It leaves out
// dependencies that are unknown or close a cycle.
type graph struct {
	parents [][]int
	order   []int // parents first
	valid   bool  // nothing was left out, and the ids are sound
}

// link builds the graph, and notes what is wrong with ids and dependencies.
func (r *resolver) link() graph {
	before := len(r.issues)
	positions := r.index()
	g := graph{parents: make([][]int, len(r.file.Tasks))}
	for i, entry := range r.file.Tasks {
		line := entry.Line("depends_on")
		for _, id := range distinct(entry.DependsOn) {
			switch parent, known := positions[id]; {
			case !known:
				r.note(UnknownDependency, entry.ID, line,
					fmt.Sprintf("depends_on names %.100q, which is the id of no task", id), r.suggest(id, i))
			case id == entry.ID:
				r.note(SelfDependency, entry.ID, line, "the task depends on itself", "remove its own id from depends_on")
			default:
				g.parents[i] = append(g.parents[i], parent)
			}
		}
		slices.Sort(g.parents[i])
	}
	g.sort(r.noteCycle)
	g.valid = len(r.issues) == before
	return g
}

// index returns the position of the first task with each id.
func (r *resolver) index() map[string]int {
	positions := map[string]int{}
	for i, entry := range r.file.Tasks {
		switch first, repeated := positions[entry.ID]; {
		case entry.ID == "":
			r.note(InvalidID, "", entry.Line("id"), "the task has no id", `give it one such as id = "parser"`)
		case repeated:
			r.note(DuplicateID, entry.ID, entry.Line("id"),
				fmt.Sprintf("the task on line %d already has the id %.100q", r.file.Tasks[first].Line("id"), entry.ID),
				"give each task an id of its own")
		default:
			positions[entry.ID] = i
			if !validID(entry.ID) {
				r.note(InvalidID, "", entry.Line("id"), fmt.Sprintf("the id %.100q is too long or not printable", entry.ID),
					fmt.Sprintf("use at most %d visible characters on one line", maxIDLength))
			}
		}
	}
	return positions
}

// suggest returns the hint for an unknown id in the task at position asker.
func (r *resolver) suggest(id string, asker int) string {
	if strings.Contains(id, ",") {
		return `put each id in quotes of its own, as in ["one", "two"]`
	}
	hint, least := "name the id of another task in this file", maxIDLength+1
	if !validID(id) || len(r.issues) >= maxSuggestions {
		return hint
	}
	for i, entry := range r.file.Tasks {
		if i == asker || !validID(entry.ID) {
			continue
		}
		if d := levenshtein.ComputeDistance(strings.ToLower(id), strings.ToLower(entry.ID)); d < least {
			hint, least = fmt.Sprintf("the nearest id is %q", entry.ID), d
		}
	}
	return hint
}

func (r *resolver) noteCycle(cycle []int) {
	ids := lists.Map(cycle, func(i int) string { return r.file.Tasks[i].ID })
	first := r.file.Tasks[cycle[0]]
	r.note(Cycle, first.ID, first.Line("depends_on"),
		"these tasks wait for each other in a cycle: "+strings.Join(append(ids, first.ID), " → "),
		"remove one of these dependencies")
}

// sort sets the order, and drops the dependencies that close a cycle. It
// reports each such cycle that begins or ends with a task not yet reported.
func (g *graph) sort(report func(cycle []int)) {
	var (
		path     []int
		visited  = make([]bool, len(g.parents))
		placed   = make([]bool, len(g.parents))
		reported = make([]bool, len(g.parents))
		visit    func(int)
	)
	visit = func(i int) {
		if visited[i] {
			return
		}
		visited[i] = true
		path = append(path, i)
		for _, parent := range g.parents[i] {
			visit(parent)
			if placed[parent] || reported[parent] && reported[i] {
				continue
			}
			cycle := path[slices.Index(path, parent):]
			report(cycle)
			for _, member := range cycle {
				reported[member] = true
			}
		}
		g.parents[i] = slices.DeleteFunc(g.parents[i], func(parent int) bool { return !placed[parent] })
		placed[i] = true
		path = path[:len(path)-1]
		g.order = append(g.order, i)
	}
	for i := range g.parents {
		visit(i)
	}
}

func (g graph) describe(tasks []Task) api.DAG {
	dag := api.DAG{Status: Invalid, Order: []string{}, Waves: [][]string{}}
	if !g.valid {
		return dag
	}
	dag.Status, dag.Graph = Valid, g.draw(tasks)
	wave := make([]int, len(tasks))
	for _, i := range g.order {
		for _, parent := range g.parents[i] {
			wave[i] = max(wave[i], wave[parent]+1)
		}
		if wave[i] == len(dag.Waves) {
			dag.Waves = append(dag.Waves, nil)
		}
		dag.Order = append(dag.Order, tasks[i].ID)
		dag.Waves[wave[i]] = append(dag.Waves[wave[i]], tasks[i].ID)
	}
	return dag
}

// inherit sets the Parents of the task at position i, and gives it their base commit. It must be called for the task's
// ancestors first.
func (g graph) inherit(tasks []Task, i int) {
	t := &tasks[i]
	t.Parents = slices.Clone(t.DependsOn)
	seen := make([]bool, len(tasks))
	for queue := []int{i}; len(queue) > 0; queue = queue[1:] {
		for _, p := range g.parents[queue[0]] {
			if seen[p] {
				continue
			}
			seen[p] = true
			parent := &tasks[p]
			if parent.Lane != contract.Coding || parent.Repo != t.Repo {
				queue = append(queue, p)
				continue
			}
			if queue[0] != i {
				t.Parents = append(t.Parents, parent.ID)
			}
			if !t.Inherits {
				t.BaseCommit, t.Inherits = parent.BaseCommit, true
			} else if t.BaseCommit != nil && (parent.BaseCommit == nil || *parent.BaseCommit != *t.BaseCommit) {
				t.BaseCommit = nil
			}
		}
	}
}
