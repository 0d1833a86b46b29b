package contract

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"remit/internal/change"
	"remit/internal/fault"
)

// A Command is a command line as its author wrote it.
// Nothing is ever interpolated into one.
type Command string

var (
	// builtins are the commands that exist only inside a shell.
	builtins = strings.Fields(`: . alias bg break cd command continue eval exec exit export fg getopts hash jobs local
		read readonly return set shift source times trap type ulimit umask unalias unset wait`)
	// alsoBuiltins exist both as programs and inside a shell.
	alsoBuiltins = strings.Fields(`[ echo false kill printf pwd test true`)
)

// IsBuiltin reports whether a shell can carry out the named command by itself.
func IsBuiltin(name string) bool {
	return slices.Contains(builtins, name) || slices.Contains(alsoBuiltins, name)
}

// ParseCommand checks that text is a command that a shell could parse.
func ParseCommand(text string) (Command, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	switch {
	case err != nil:
		return "", fault.New(fault.InvalidArgument, "command %.200q does not parse: %w", text, err).
			WithHint("check its quotes and brackets")
	case len(file.Stmts) == 0, strings.ContainsRune(text, 0), Command(text).Argv()[0] == "":
		return "", fault.New(fault.InvalidArgument, "%q is not a command", text).
			WithHint("write a command line, such as go test ./...")
	}
	return Command(text), nil
}

// Plain reports whether c is one program with literal arguments,
// and so needs no shell.
func (c Command) Plain() bool { return c.words() != nil }

// Argv returns the words of a plain command, and for any other a call of
// sh -c with c verbatim.
func (c Command) Argv() []string {
	if words := c.words(); words != nil {
		return words
	}
	return []string{"sh", "-c", string(c)}
}

// In returns a command that runs c in the relative directory dir. c must not be a list of several commands.
func (c Command) In(dir change.Path) Command {
	if strings.HasPrefix(string(dir), "-") {
		dir = "./" + dir
	}
	return Command("cd " + Quote(string(dir)) + " && " + string(c))
}

// Quote returns text as one word of a command line. What cannot be printed is
// written in bash's notation.
func Quote(text string) string {
	// It fails only for a NUL, which no argument can hold.
	word, _ := syntax.Quote(text, syntax.LangBash)
	return word
}

// Calls returns the literal words of each simple command within c.
func (c Command) Calls() [][]string {
	file, err := syntax.NewParser().Parse(strings.NewReader(string(c)), "")
	if err != nil {
		return nil
	}
	var calls [][]string
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok {
			if words := literalWords(call); len(words) > 0 {
				calls = append(calls, words)
			}
		}
	}
	return calls
}

// Program returns the bare name of the program that c must start before it can do anything else. It returns "" if c
// begins with a path, a builtin or an assignment to PATH, or can go on without that program.
func (c Command) Program() string {
	file, err := syntax.NewParser().Parse(strings.NewReader(string(c)), "")
	if err != nil || len(file.Stmts) != 1 {
		return ""
	}
	name, _ := firstProgram(file.Stmts[0])
	return name
}

// firstProgram returns the first program of stmt, skipping any cd. onlyCD is true if stmt does nothing but cd.
func firstProgram(stmt *syntax.Stmt) (name string, onlyCD bool) {
	switch cmd := stmt.Cmd.(type) {
	case *syntax.BinaryCmd:
		if cmd.Op != syntax.AndStmt || stmt.Negated {
			return "", false
		}
		if name, onlyCD = firstProgram(cmd.X); onlyCD {
			return firstProgram(cmd.Y)
		}
		return name, false
	case *syntax.CallExpr:
		setsPath := slices.ContainsFunc(cmd.Assigns, func(a *syntax.Assign) bool { return a.Name.Value == "PATH" })
		if stmt.Negated || stmt.Background || setsPath || len(cmd.Args) == 0 || !literal(cmd.Args[0]) {
			return "", false
		}
		if words := literalWords(cmd); len(words) > 0 && !IsBuiltin(words[0]) && !strings.Contains(words[0], "/") {
			return words[0], false
		}
		return "", cmd.Args[0].Lit() == "cd"
	}
	return "", false
}

// words splits a plain command, and returns nil for any other.
func (c Command) words() []string {
	file, err := syntax.NewParser().Parse(strings.NewReader(string(c)), "")
	if err != nil || len(file.Stmts) != 1 {
		return nil
	}
	stmt := file.Stmts[0]
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || stmt.Negated || stmt.Background || len(stmt.Redirs) > 0 || len(call.Assigns) > 0 {
		return nil
	}
	words := literalWords(call)
	if len(words) == 0 || len(words) != len(call.Args) || slices.Contains(builtins, words[0]) {
		return nil
	}
	return words
}

// literalWords unquotes the arguments of call that no shell would expand.
func literalWords(call *syntax.CallExpr) []string {
	var words []string
	for _, arg := range call.Args {
		if !literal(arg) {
			continue
		}
		if fields, err := expand.Fields(&expand.Config{}, arg); err == nil && len(fields) == 1 {
			words = append(words, fields[0])
		}
	}
	return words
}

// literal reports whether a shell would take word as it is written, apart from its quotes.
func literal(word *syntax.Word) bool {
	for i, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.SglQuoted:
		case *syntax.Lit:
			if strings.ContainsAny(part.Value, "*?[") || i == 0 && strings.HasPrefix(part.Value, "~") {
				return false
			}
		case *syntax.DblQuoted:
			for _, inner := range part.Parts {
				if _, ok := inner.(*syntax.Lit); !ok {
					return false
				}
			}
		default:
			return false
		}
	}
	return true
}
