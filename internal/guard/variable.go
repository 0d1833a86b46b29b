package guard

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// maxValues is the longest list that a for loop is followed through value by value.
const maxValues = 16

// assign notes that a variable gets a value, for one command or for good.
// What it held is no longer known.
func (s *shell) assign(name, value, dir string) {
	delete(s.locals, name)
	switch name {
	case "HOME", "TMPDIR", "PWD":
		s.vars[name] = unknown
	case "GIT_DIR", "GIT_WORK_TREE":
		s.gitDirs = append(s.gitDirs, join(dir, value))
	}
}

// bind keeps the values of assignments that outlast their command.
func (s *shell) bind(assigns []*syntax.Assign, at places) {
	for _, a := range assigns {
		if a.Name == nil || a.Value == nil || a.Append || a.Index != nil {
			continue
		}
		value := s.literal(at[0], a.Value)
		if !slices.ContainsFunc(at[1:], func(dir string) bool { return s.literal(dir, a.Value) != value }) {
			s.locals[a.Name.Value] = value
		}
	}
}

// scope begins a part of the line that may not run, or may run in another
// shell. The function that it returns ends it, and forgets what it assigned.
func (s *shell) scope() (end func()) {
	before := maps.Clone(s.locals)
	return func() {
		maps.DeleteFunc(s.locals, func(name, value string) bool {
			old, had := before[name]
			return !had || old != value
		})
	}
}

// value returns what a variable holds in dir, which may be [unknown].
func (s *shell) value(name, dir string) string {
	if value, ok := s.vars[name]; ok {
		return value
	}
	if name == "PWD" {
		return dir
	}
	if value, ok := s.locals[name]; ok {
		return value
	}
	return unknown
}

// forLoop follows a body once for each value of its variable.
func (s *shell) forLoop(clause *syntax.ForClause, at places) outcome {
	iter, ok := clause.Loop.(*syntax.WordIter)
	if !ok {
		return s.loop(clause.Do, at)
	}
	var values []string
	for _, dir := range at {
		values = append(values, s.fields(dir, iter.Items...)...)
	}
	// Nested loops multiply, and must not use up the statements of a harmless line.
	if len(values) == 0 || len(values) > maxValues || s.statements > maxStatements/10 {
		values = []string{unknown}
	}
	defer s.scope()()
	for _, value := range values {
		s.assign(iter.Name.Value, value, unknown)
		s.locals[iter.Name.Value] = value
		at = s.loop(clause.Do, at).either()
	}
	return staying(at)
}

// output returns a name like the one that a lone mktemp would print, or else [unknown].
func (s *shell) output(subst *syntax.CmdSubst, dir string) string {
	if len(subst.Stmts) != 1 {
		return unknown
	}
	call, ok := subst.Stmts[0].Cmd.(*syntax.CallExpr)
	if !ok || len(call.Assigns) > 0 || len(call.Args) == 0 || call.Args[0].Lit() != "mktemp" {
		return unknown
	}
	a := usage{valued: "-p --suffix"}.parse(s.fields(dir, call.Args[1:]...))
	name := cmp.Or(a.first(), "tmp.XXXXXXXXXX")
	if a.first() == "" || a.has("-p -t --tmpdir") {
		name = cmp.Or(cmp.Or(a.values("-p --tmpdir")...), s.vars["TMPDIR"], "/tmp") + "/" + name
	}
	if a.has("-d --directory") {
		s.made = append(s.made, path.Clean(join(dir, name)))
	}
	return name
}
