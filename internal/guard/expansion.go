package guard

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// output returns what a command substitution prints, which is [unknown] unless it is a lone call of
// mktemp. For that, it returns a name in the directory that mktemp would use.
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

// Past these bounds, what a glob or a brace stands for counts as unknown.
const (
	maxFields   = 2000
	maxListings = 500
)

// expansion returns a configuration that expands words in dir, and runs no command.
func (s *shell) expansion(dir string) *expand.Config {
	return &expand.Config{
		Env:       expand.FuncEnviron(func(name string) string { return s.value(name, dir) }),
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return "/dev/fd/63", nil },
		ReadDir2: func(name string) ([]fs.DirEntry, error) {
			s.listings++
			if s.listings > maxListings || !known(name) {
				return nil, errors.ErrUnsupported
			}
			return fs.ReadDir(s.Disk, onDisk(s.resolve(name)))
		},
	}
}

// fields returns the arguments that words become in dir.
func (s *shell) fields(dir string, words ...*syntax.Word) (all []string) {
	for _, word := range words {
		var fields []string
		for field, err := range expand.FieldsSeq(s.expansion(dir), s.masked(dir, word)) {
			if err != nil || len(fields) == maxFields {
				fields = []string{unknown}
				break
			}
			fields = append(fields, field)
		}
		all = append(all, fields...)
	}
	return all
}

// literal returns the text that a word becomes where it is not split.
func (s *shell) literal(dir string, word *syntax.Word) string {
	text, err := expand.Literal(s.expansion(dir), s.masked(dir, word))
	if err != nil {
		return unknown
	}
	return text
}

// masked returns word with [unknown] in place of each part that depends on
// the running shell. An expansion such as ${x##*/} could otherwise cut it away.
func (s *shell) masked(dir string, word *syntax.Word) *syntax.Word {
	return &syntax.Word{Parts: s.maskedParts(dir, word.Parts)}
}

func (s *shell) maskedParts(dir string, parts []syntax.WordPart) []syntax.WordPart {
	parts = slices.Clone(parts)
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.DblQuoted:
			parts[i] = &syntax.DblQuoted{Parts: s.maskedParts(dir, part.Parts)}
		case *syntax.ParamExp:
			if part.Short && part.Param != nil && part.Param.Value == "$" {
				// Whatever the process id is, it leads to no other directory.
				parts[i] = &syntax.SglQuoted{Value: "$$"}
			} else if part.Param == nil || part.Excl || part.Param.Value == "IFS" ||
				!known(s.value(part.Param.Value, dir)) {
				parts[i] = &syntax.SglQuoted{Value: unknown}
			}
		case *syntax.CmdSubst:
			parts[i] = &syntax.SglQuoted{Value: s.output(part, dir)}
		case *syntax.ArithmExp, *syntax.ExtGlob:
			parts[i] = &syntax.SglQuoted{Value: unknown}
		}
	}
	return parts
}

// input returns the text that the line itself gives c to read: none if that is
// a file, and [unknown] if it may come down a pipe.
func (s *shell) input(c command) string {
	for _, r := range slices.Backward(c.redirects) {
		switch r.Op {
		case syntax.RdrIn:
			return ""
		case syntax.WordHdoc:
			return s.literal(c.dir, r.Word)
		case syntax.Hdoc, syntax.DashHdoc:
			var text strings.Builder
			if r.Hdoc != nil {
				_ = syntax.NewPrinter().Print(&text, r.Hdoc) // A builder takes every write.
			}
			return text.String()
		default:
		}
	}
	return unknown
}
