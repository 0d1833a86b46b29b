// Package guard judges a main agent's tool calls before they run, so that the
// agent delegates its coding instead of doing it.
//
// It stops an agent that forgets, not one that deceives: it reads a shell
// line, and cannot know what the programs on that line will do.
package guard

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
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

// A Repo is a work tree that is closed to the agent, but for its exemptions.
type Repo struct {
	Root string
	contract.GuardPolicy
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
	delegate = `Delegate the change: call Remit's job_start with lane "coding" (mission_open gives you a lease), then job_wait, job_accept and job_apply.`
	exemptIt = " The owner can exempt paths such as build output with `[guard] allow` in .remit.toml."
	askOwner = "Only the owner may do that: ask the owner. Changes to the code go through Remit's job_start."
	spellOut = "Spell it out, or delegate a change to the repository with Remit's job_start."
	steer    = "Call job_revise to change a job's work, or job_start for new work; for anything else, ask the owner."
)

func deny(instead, format string, args ...any) *Denial {
	return &Denial{Reason: strings.ReplaceAll(fmt.Sprintf(format, args...), unknown, "…"), Instead: instead}
}

// Decide returns why c may not run, or nil if it may. It reads nothing but r.
func (r Rules) Decide(c Call) *Denial {
	for _, name := range c.Writes {
		if name == "~" || strings.HasPrefix(name, "~/") {
			name = r.Home + name[1:]
		}
		// An edit tool may drop a ".." before the system has followed a link.
		name = join(c.Dir, name)
		for _, reading := range []string{name, path.Clean(name)} {
			if d := r.write("this edit", reading); d != nil {
				return d
			}
		}
	}
	s := &shell{
		Rules: r, vars: map[string]string{"HOME": r.Home, "TMPDIR": r.Temp, "IFS": ""},
		locals: map[string]string{}, funcs: map[string]*syntax.Stmt{},
	}
	s.script(c.Script, c.Dir)
	return s.denial
}

// write judges a change to the file or the whole directory at name.
func (r Rules) write(actor, name string) *Denial {
	if !known(name) {
		return deny(spellOut, "%s writes to a path that cannot be known in advance (%s)", actor, name)
	}
	// These lead to the streams of whoever looks, which here is the guard.
	if clean := path.Clean(name); clean == "/dev/stdout" || clean == "/dev/stderr" || path.Dir(clean) == "/dev/fd" {
		return nil
	}
	// Some writers replace a link, and others follow it.
	dir, base := path.Split(name)
	for _, target := range []string{path.Join(r.resolve(dir), base), r.resolve(name)} {
		if slices.ContainsFunc(r.Own, func(own string) bool { return overlap(target, r.resolve(own)) }) {
			return deny(steer, "%s would change Remit's own files (%s)", actor, target)
		}
		for _, repo := range r.Repos {
			if d := r.writeIn(repo, actor, target); d != nil {
				return d
			}
		}
	}
	return nil
}

func (r Rules) writeIn(repo Repo, actor, target string) *Denial {
	root := r.resolve(repo.Root)
	if _, holdsRepo := relative(target, root); holdsRepo {
		return deny(delegate, "%s would change files throughout the repository", actor)
	}
	file, inside := relative(root, target)
	// A protected file may be a link, and may go with the directory that holds it.
	if inside && contract.Protected.Covers(change.Path(strings.ToLower(file))) ||
		slices.ContainsFunc(contract.Protected, func(p contract.Pattern) bool { return overlap(target, r.resolve(join(root, string(p)))) }) {
		return deny(askOwner, "%s would change %s, which is protected", actor, target)
	}
	if inside && !repo.Allow.Covers(change.Path(file)) {
		return deny(delegate+exemptIt, "%s would change %s in the repository", actor, change.Path(file).Display())
	}
	return nil
}

// workIn judges a program that changes files it does not name, in or around
// dir. It is allowed in a repository whose policy exempt accepts.
func (r Rules) workIn(actor, dir, instead string, exempt func(Repo) bool) *Denial {
	if !known(dir) {
		return deny(spellOut, "%s works in a directory that cannot be known in advance", actor)
	}
	holdsDir := func(root string) bool {
		_, inside := relative(r.resolve(root), r.resolve(dir))
		return inside
	}
	if slices.ContainsFunc(r.Own, holdsDir) {
		return deny(steer, "%s would change Remit's own files (%s)", actor, path.Clean(dir))
	}
	if slices.ContainsFunc(r.Repos, func(repo Repo) bool { return holdsDir(repo.Root) && !exempt(repo) }) {
		return deny(instead, "%s would change the repository", actor)
	}
	return nil
}

// unknown stands, within a word or a path, for text that only running the
// line would reveal. No real argument can hold it.
const unknown = "\x00"

func known(text string) bool { return !strings.Contains(text, unknown) }

// join makes name absolute. It keeps each "..", whose meaning depends on links.
func join(dir, name string) string {
	if path.IsAbs(name) || strings.HasPrefix(name, unknown) {
		return name
	}
	return dir + "/" + name
}

// relative returns name from dir, if it is dir or lies below it. Both are
// clean. Case is ignored, as some file systems do.
func relative(dir, name string) (rel string, inside bool) {
	dir, name = strings.TrimSuffix(dir, "/")+"/", name+"/"
	if len(name) < len(dir) || !strings.EqualFold(name[:len(dir)], dir) {
		return "", false
	}
	return strings.TrimSuffix(name[len(dir):], "/"), true
}

// overlap reports whether one of two clean paths holds the other.
func overlap(a, b string) bool {
	_, below := relative(a, b)
	_, above := relative(b, a)
	return below || above
}

// maxLinkHops is where Linux gives up on a chain of symbolic links.
const maxLinkHops = 40

// resolve returns the clean path that an absolute name leads to. Neither the
// name nor the target of a link has to exist.
func (r Rules) resolve(name string) string {
	at, todo := "/", strings.Split(name, "/")
	for hops := 0; len(todo) > 0; {
		next := path.Join(at, todo[0])
		todo = todo[1:]
		target, err := fs.ReadLink(r.Disk, onDisk(next))
		if err != nil || hops == maxLinkHops {
			at = next
			continue
		}
		hops++
		if path.IsAbs(target) {
			at = "/"
		}
		todo = append(strings.Split(target, "/"), todo...)
	}
	return at
}

// lookUp reports whether an absolute name leads to anything, and to a directory.
func (r Rules) lookUp(name string) (exists, isDir bool) {
	info, err := fs.Lstat(r.Disk, onDisk(r.resolve(name)))
	return err == nil, err == nil && info.IsDir()
}

// onDisk turns a clean absolute path into a name for [Rules.Disk].
func onDisk(name string) string { return cmp.Or(strings.TrimPrefix(name, "/"), ".") }
