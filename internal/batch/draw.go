package batch

import (
	"slices"
	"strings"
)

const (
	// maxColumns is the widest drawing that can still be followed.
	maxColumns = 16
	// vacant marks a column with no line in it.
	vacant = -1
)

// The sides on which a line leaves a cell. Their sum is an index of glyphs.
const (
	up = 1 << iota
	down
	left
	right
)

var glyphs = []rune(" ╵╷│╴╯╮┤╶╰╭├─┴┬┼")

// draw returns a row for each task, in order, with lines down to the tasks
// that wait for it. A graph that is too wide is listed instead.
func (g graph) draw(tasks []Task) string {
	children := make([][]int, len(tasks))
	for _, i := range g.order {
		for _, parent := range g.parents[i] {
			children[parent] = append(children[parent], i)
		}
	}
	var c canvas
	var rows [][]rune
	var labels []string
	for _, i := range g.order {
		at := c.column(i)
		node := c.lines()
		node[2*at] = '●'
		rows, labels = append(rows, node), append(labels, tasks[i].ID)
		c[at] = vacant
		if len(children[i]) > 0 {
			rows, labels = append(rows, c.branch(at, children[i])), append(labels, "")
		}
		if len(c) > maxColumns {
			return g.list(tasks)
		}
	}
	lines := make([]string, len(rows))
	for n, row := range rows {
		lines[n] = strings.TrimRight(string(row)+strings.Repeat(" ", 2*len(c)-len(row))+labels[n], " ")
	}
	return strings.Join(lines, "\n")
}

func (g graph) list(tasks []Task) string {
	var lines []string
	for _, i := range g.order {
		line := "● " + tasks[i].ID
		if after := tasks[i].DependsOn; len(after) > 0 {
			line += ", after " + strings.Join(after, ", ")
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

// A canvas holds, for each column, the task to which its line leads.
type canvas []int

// column returns the column that leads to task, and opens one if none does.
func (c *canvas) column(task int) int {
	at := slices.Index(*c, task)
	if at < 0 {
		at = slices.Index(*c, vacant)
	}
	if at < 0 {
		at = len(*c)
		*c = append(*c, vacant)
	}
	(*c)[at] = task
	return at
}

// lines returns a row through which every line passes.
func (c *canvas) lines() []rune {
	var row []rune
	for _, task := range *c {
		if task == vacant {
			row = append(row, ' ', ' ')
		} else {
			row = append(row, glyphs[up|down], ' ')
		}
	}
	return row
}

// branch returns the row that joins the vacated column at to the lines of the
// children. It passes beneath any other line.
func (c *canvas) branch(at int, children []int) []rune {
	sides := map[int]int{at: up}
	first, last := at, at
	for _, child := range children {
		if open := slices.Index(*c, child); open >= 0 {
			sides[open] |= up
		} else if (*c)[at] == vacant {
			(*c)[at] = child
		}
		to := c.column(child)
		sides[to] |= down
		first, last = min(first, to), max(last, to)
	}
	row := c.lines()
	for x := 2 * first; x < 2*last; x++ {
		if row[x] == ' ' {
			row[x] = glyphs[left|right]
		}
	}
	for column, cell := range sides {
		if column > first {
			cell |= left
		}
		if column < last {
			cell |= right
		}
		row[2*column] = glyphs[cell]
	}
	return row
}
