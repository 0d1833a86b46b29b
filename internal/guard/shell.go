package guard

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// These bounds keep the decision quick, whatever the line.
const (
	maxScript     = 1 << 20
	maxStatements = 10_000
	maxPlaces     = 8
)

// A shell follows a script without running it, down every branch.
type shell struct {
	decision
	// vars holds the inherited variables whose values are known, apart from PWD.
	vars map[string]string
	// locals holds the variables that the line has certainly set by now.
	locals map[string]string
	funcs  map[string]*syntax.Stmt
	// made lists the directories that the script has created so far.
	made []string
	// gitDirs lists the values that the script has given to GIT_DIR and GIT_WORK_TREE.
	gitDirs []string
	// unseen is [Verdict.Unseen].
	unseen []string
	// statements and listings count the work done so far.
	statements, listings int
	// denial is the first denial that was found.
	denial *Denial
}

func (s *shell) report(d *Denial) { s.denial = cmp.Or(s.denial, d) }

// places are the directories in which a shell may be at some point.
type places []string

func (p places) or(q places) places {
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(p, q))))
	if len(all) > maxPlaces {
		return places{unknown}
	}
	return all
}

// An outcome is where the shell may be once a command has succeeded or failed.
type outcome struct{ ok, failed places }

// staying is the outcome of a command that leaves the directory alone.
func staying(at places) outcome { return outcome{at, at} }

func (o outcome) either() places { return o.ok.or(o.failed) }

func (o outcome) or(p outcome) outcome { return outcome{o.ok.or(p.ok), o.failed.or(p.failed)} }

func (s *shell) script(text, dir string) outcome {
	if len(text) > maxScript {
		s.report(deny(spellOut, "the shell line is too long to check"))
		return outcome{}
	}
	// What was unknown to an outer shell becomes a variable that is unknown to this one.
	text = strings.ReplaceAll(text, unknown, "${_unknown}")
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		s.report(deny("Write it as valid Bash, or delegate a change to the repository with Remit's job_start.",
			"the shell line cannot be parsed (%v)", err))
		return outcome{}
	}
	return s.list(file.Stmts, places{dir})
}

func (s *shell) list(stmts []*syntax.Stmt, at places) outcome {
	defer s.scope()()
	o := staying(at)
	for _, stmt := range stmts {
		o = s.statement(stmt, o.either())
	}
	return o
}

func (s *shell) statement(stmt *syntax.Stmt, at places) outcome {
	s.statements++
	if s.statements > maxStatements {
		s.report(deny(spellOut, "the shell line is too long to check"))
	}
	if s.denial != nil {
		return outcome{}
	}
	if len(at) == 0 {
		// A statement that seems unreachable is judged too, since the guess may be wrong.
		s.statement(stmt, places{unknown})
		return outcome{}
	}
	for _, redirect := range stmt.Redirs {
		s.substitutions(redirect, at)
		for _, dir := range at {
			s.redirect(redirect, dir)
		}
	}
	if stmt.Background {
		defer s.scope()()
	}
	o := s.compound(stmt, at)
	switch {
	case stmt.Background:
		return staying(at)
	case stmt.Negated:
		return outcome{o.failed, o.ok}
	}
	return o
}

func (s *shell) compound(stmt *syntax.Stmt, at places) (o outcome) {
	switch cmd := stmt.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		s.substitutions(cmd, at)
		for _, dir := range at {
			o = o.or(s.run(command{words: s.fields(dir, cmd.Args...), dir: dir, redirects: stmt.Redirs}))
		}
		if len(cmd.Args) == 0 {
			s.bind(cmd.Assigns, at)
		}
		return o
	case *syntax.DeclClause:
		s.substitutions(cmd, at)
		if cmd.Variant.Value == "export" {
			s.bind(cmd.Args, at)
		}
	case *syntax.BinaryCmd:
		return s.binary(cmd, at)
	case *syntax.Block:
		return s.list(cmd.Stmts, at)
	case *syntax.IfClause:
		return s.branch(cmd, at)
	case *syntax.WhileClause:
		return s.loop(slices.Concat(cmd.Cond, cmd.Do), at)
	case *syntax.ForClause:
		s.substitutions(cmd.Loop, at)
		return s.forLoop(cmd, at)
	case *syntax.CaseClause:
		s.substitutions(cmd.Word, at)
		for _, item := range cmd.Items {
			for _, pattern := range item.Patterns {
				s.substitutions(pattern, at)
			}
			o = o.or(s.list(item.Stmts, at))
		}
	case *syntax.TimeClause:
		if cmd.Stmt != nil {
			return s.statement(cmd.Stmt, at)
		}
	case *syntax.FuncDecl:
		// It is judged here as well, since a later line may call it.
		s.statement(cmd.Body, at)
		if cmd.Name != nil {
			s.funcs[cmd.Name.Value] = cmd.Body
		}
	case *syntax.Subshell:
		s.list(cmd.Stmts, at)
	default:
		s.substitutions(cmd, at)
	}
	return o.or(staying(at))
}

func (s *shell) binary(cmd *syntax.BinaryCmd, at places) outcome {
	switch cmd.Op {
	case syntax.AndStmt:
		// Read as a && (b && c), a chain lets c see what b assigned.
		if x, ok := cmd.X.Cmd.(*syntax.BinaryCmd); ok && x.Op == syntax.AndStmt {
			rest := &syntax.Stmt{Cmd: &syntax.BinaryCmd{Op: cmd.Op, X: x.Y, Y: cmd.Y}}
			return s.binary(&syntax.BinaryCmd{Op: cmd.Op, X: x.X, Y: rest}, at)
		}
		left := s.statement(cmd.X, at)
		return s.list([]*syntax.Stmt{cmd.Y}, left.ok).or(outcome{failed: left.failed})
	case syntax.OrStmt:
		left := s.statement(cmd.X, at)
		return s.list([]*syntax.Stmt{cmd.Y}, left.failed).or(outcome{ok: left.ok})
	default:
		s.list([]*syntax.Stmt{cmd.X}, at)
		// Zsh runs the end of a pipeline in the shell itself, and Bash does not.
		return s.list([]*syntax.Stmt{cmd.Y}, at).or(staying(at))
	}
}

func (s *shell) branch(clause *syntax.IfClause, at places) outcome {
	if clause == nil {
		return staying(at)
	}
	if len(clause.Cond) == 0 {
		return s.list(clause.Then, at)
	}
	cond := s.list(clause.Cond, at)
	return s.list(clause.Then, cond.ok).or(s.branch(clause.Else, cond.failed))
}

// loop follows a body until another pass would reach no new directory and forget no variable.
func (s *shell) loop(body []*syntax.Stmt, at places) outcome {
	for {
		locals := len(s.locals)
		next := at.or(s.list(body, at).either())
		if len(s.locals) == locals && (slices.Equal(next, at) || slices.Contains(at, unknown)) {
			return staying(next)
		}
		at = next
	}
}

// substitutions follows the commands and the assignments within a node.
func (s *shell) substitutions(node syntax.Node, at places) {
	syntax.Walk(node, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst:
			s.list(node.Stmts, at)
		case *syntax.ProcSubst:
			s.list(node.Stmts, at)
		case *syntax.Stmt:
			s.statement(node, at)
		case *syntax.Assign:
			if node.Name != nil && node.Value != nil {
				for _, dir := range at {
					s.assign(node.Name.Value, s.literal(dir, node.Value), dir)
				}
			} else if node.Name != nil {
				delete(s.locals, node.Name.Value)
			}
			return true
		default:
			return true
		}
		return false
	})
}

func (s *shell) redirect(r *syntax.Redirect, dir string) {
	switch r.Op {
	case syntax.RdrIn, syntax.DplIn, syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc:
		return
	default:
		for _, target := range s.fields(dir, r.Word) {
			isDescriptor := strings.Trim(target, "0123456789-") == ""
			if r.Op != syntax.DplOut || !isDescriptor {
				s.report(s.write("the redirect", join(dir, target)))
			}
		}
	}
}

// assign notes that a variable is assigned, even if only for one command. Its value counts as unknown
// from then on, unless [shell.bind] records it.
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

// scope begins a part of the line that may not run, or may run in another shell. Calling end forgets
// the variables that were assigned in between.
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

// maxValues is the longest list that a for loop is followed through value by value.
const maxValues = 16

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
