package guard

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A command is a program and its arguments, expanded.
type command struct {
	words     []string
	dir       string
	redirects []*syntax.Redirect
}

func (c command) name() string { return path.Base(c.words[0]) }

func (c command) args() []string { return c.words[1:] }

// with returns the command that c starts with the given words.
func (c command) with(words []string) command {
	c.words = words
	return c
}

// run judges a command that the shell itself looks up.
func (s *shell) run(c command) outcome {
	here := places{c.dir}
	if len(c.words) == 0 {
		return staying(here)
	}
	if body := s.funcs[c.words[0]]; body != nil {
		// A recursive call would show nothing new, so the function is forgotten while its body is judged.
		delete(s.funcs, c.words[0])
		defer func() { s.funcs[c.words[0]] = body }()
		return s.statement(body, here)
	}
	a := usage{leading: true}.parse(c.args())
	switch c.words[0] {
	case "cd", "pushd":
		return s.changeDir(c.dir, cmp.Or(a.first(), s.vars["HOME"]))
	case "popd":
		return staying(places{unknown})
	case "read", "readarray", "mapfile", "getopts", "unset":
		for _, name := range c.args() {
			delete(s.locals, name)
		}
	case "printf":
		delete(s.locals, cmp.Or(usage{valued: "-v", leading: true}.parse(c.args()).values("-v")...))
	case "exit":
		return outcome{}
	case "eval":
		return s.script(strings.Join(a.operands, " "), c.dir)
	case "trap":
		s.script(a.first(), c.dir)
	case "command", "builtin":
		if !a.has("-v -V") {
			return s.run(c.with(a.operands))
		}
	case "mkdir":
		// Git does not see an empty directory, so making one changes no code.
		for _, name := range a.operands {
			s.made = append(s.made, path.Clean(join(c.dir, name)))
		}
		return outcome{ok: here}
	default:
		s.program(c)
	}
	return staying(here)
}

func (s *shell) changeDir(from, name string) outcome {
	to := join(from, name)
	if !known(to) || name == "-" {
		return staying(places{unknown})
	}
	// Unlike the kernel, cd resolves ".." before it follows links.
	to = path.Clean(to)
	if s.isDir(to) {
		return outcome{ok: places{to}}
	}
	return outcome{ok: places{to}, failed: places{from}}
}

func (s *shell) isDir(name string) bool {
	_, isDir := s.lookUp(name)
	return isDir || slices.Contains(s.made, path.Clean(name))
}

// program judges a command that is run from a file.
func (s *shell) program(c command) {
	if len(c.words) == 0 {
		return
	}
	// A package runner takes a version after the name.
	name, _, _ := strings.Cut(c.name(), "@")
	_, wraps := wrappers[name]
	switch {
	case !known(c.name()):
		s.report(deny(spellOut, "the line runs a command that cannot be known in advance"))
	case wraps:
		s.wrapper(name, c)
	case among(name, "sh bash zsh dash ksh ash"):
		s.subshell(c)
	case name == "xargs":
		s.xargs(c)
	case name == "find":
		s.find(c)
	case name == "git":
		s.git(c)
	case name == "remit":
		s.remit(c)
	case !among(name, readers):
		s.unseen = append(s.unseen, c.dir)
		s.writer(c)
	}
}

// readers are the commonest programs that write only to their streams.
const readers = ": [ basename cat cmp cut date diff dirname du echo false grep head jq ls nl pwd " +
	"realpath rg sleep stat tail test tr true wc which"

// subshell follows the script of another shell, unless that is in a file.
func (s *shell) subshell(c command) {
	args := slices.Clone(c.args())
	for i, arg := range args {
		if len(arg) == 2 && arg[0] == '+' {
			args[i] = "-" + arg[1:]
		}
	}
	a := usage{valued: "-o -O --rcfile --init-file", leading: true}.parse(args)
	switch {
	case a.has("-n --version --help"):
	case a.has("-c"):
		s.child(a.first(), c.dir)
	case a.has("-s") || a.first() == "" || a.first() == "-":
		script := s.input(c)
		if script == "" {
			s.unseen = append(s.unseen, c.dir)
		}
		s.child(script, c.dir)
	default:
		s.unseen = append(s.unseen, c.dir)
	}
}

// child follows a script in a new shell, which may not inherit the line's variables.
func (s *shell) child(text, dir string) {
	locals := s.locals
	s.locals = map[string]string{}
	s.script(text, dir)
	s.locals = locals
}
