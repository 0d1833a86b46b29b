// Package guard judges a main agent's tool calls before they run, so that the
// agent delegates its coding instead of doing it.
//
// The guard stops an agent that forgets, not one that deceives. It reads a shell line, but cannot know
// what the programs on that line will do. So it also compares the work tree before and after the call,
// and tells the agent which tracked files have changed.
package guard

import (
	"fmt"
	"io/fs"
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"remit/internal/change"
	"remit/internal/contract"
)

// A Call is what a tool is about to do.
type Call struct {
	// Dir is the absolute path of the tool's working directory.
	Dir string
	// Writes lists the files that an edit tool would change.
	Writes []string
	// Script is what a shell tool would run.
	Script string
}

// A Repo is a work tree that the agent may not change, except where its policy allows.
type Repo struct {
	Root string
	contract.GuardPolicy
	// Passed lists the files and directories that jobs are given, though git may ignore them.
	Passed []string
}

// exempts reports whether the owner lets the agent change a file of r itself.
func (r Repo) exempts(file change.Path) bool { return r.Allow.Covers(file) && !protected(file) }

func protected(file change.Path) bool {
	return contract.Protected.Covers(change.Path(strings.ToLower(string(file))))
}

// Rules hold all that a decision depends on. Their paths are absolute.
type Rules struct {
	Repos []Repo
	// Own lists Remit's files and directories, which nothing exempts.
	Own []string
	// Home and Temp are the values of HOME and TMPDIR.
	Home, Temp string
	// Disk is the file system from its root, for links and globs.
	Disk fs.FS
	// Ignored returns those of paths that git ignores in the work tree at root, and that hold nothing
	// tracked. It is called only if all else allows the call, once for each work tree that the call
	// would write to.
	Ignored func(root string, paths []change.Path) ([]change.Path, error)
}

// A Denial is why a call may not run, in words for the agent.
type Denial struct {
	Reason string
	// Instead says what to do in place of the call.
	Instead string
}

func (d *Denial) String() string { return "Remit's guard denied this: " + d.Reason + ". " + d.Instead }

// The ways forward that a denial can name.
const (
	delegate = `Delegate the change: call Remit's job_start with lane "coding", then job_wait, ` +
		"then job_accept and apply it."
	exemptIt = " You may write to paths that git ignores, and to those in `[guard] allow` of .remit.toml."
	askOwner = "Only the owner may do that: ask the owner. Changes to the code go through Remit's job_start."
	spellOut = "Spell it out, or delegate a change to the repository with Remit's job_start."
	steer    = "Call job_revise to change a job's work, or job_start for new work; for anything else, ask the owner."
)

func deny(instead, format string, args ...any) *Denial {
	return &Denial{Reason: strings.ReplaceAll(fmt.Sprintf(format, args...), unknown, "…"), Instead: instead}
}

// A Verdict is the decision on a call.
type Verdict struct {
	// Denial is nil if the call may run.
	Denial *Denial
	// Unseen lists the directories in which the call runs a program that may
	// write more than its arguments show.
	Unseen []string
}

// Decide judges c. It reads nothing but r.
func (r Rules) Decide(c Call) Verdict {
	s := &shell{
		decision: decision{Rules: r, resolved: map[string][]string{}},
		vars:     map[string]string{"HOME": r.Home, "TMPDIR": r.Temp, "IFS": ""},
		locals:   map[string]string{}, funcs: map[string]*syntax.Stmt{},
	}
	for _, name := range c.Writes {
		if name == "~" || strings.HasPrefix(name, "~/") {
			name = r.Home + name[1:]
		}
		// An edit tool may clean the path first, which gives ".." after a link another meaning. Judge
		// both forms.
		name = join(c.Dir, name)
		s.report(s.write("this edit", name))
		s.report(s.write("this edit", path.Clean(name)))
	}
	s.script(c.Script, c.Dir)
	if s.denial == nil {
		s.report(s.settle())
	}
	return Verdict{Denial: s.denial, Unseen: s.unseen}
}
