package contract

import (
	"path"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/lists"
)

// A Need is something that a task requires: one of the constants below,
// or read:PATH or write:PATH.
type Need string

// The needs that name no path.
const (
	NeedShell   Need = "shell"
	NeedNetwork Need = "network"
	NeedGitHub  Need = "github"
	NeedBrowser Need = "browser"
)

// ParseNeeds parses needs. A path under ~ or inside repo becomes absolute or
// relative to the repository, so that equal paths compare equal.
func ParseNeeds(texts []string, repo, home string) ([]Need, error) {
	var needs []Need
	for _, text := range texts {
		kind, file, hasPath := strings.Cut(strings.TrimSpace(text), ":")
		need := Need(strings.ToLower(kind))
		switch {
		case !hasPath && slices.Contains([]Need{NeedShell, NeedNetwork, NeedGitHub, NeedBrowser}, need):
		case file != "" && (need == "read" || need == "write"):
			need += ":" + Need(locate(file, repo, home))
		default:
			return nil, fault.New(fault.InvalidArgument, "%q is not a need", text).
				WithHint("use shell, network, github, browser, read:PATH or write:PATH")
		}
		if !slices.Contains(needs, need) {
			needs = append(needs, need)
		}
	}
	return needs, nil
}

// locate returns file relative to repo if it lies inside, and otherwise as an absolute path.
func locate(file, repo, home string) string {
	switch {
	case file == "~" || strings.HasPrefix(file, "~/"):
		file = path.Join(home, file[1:])
	case !path.IsAbs(file):
		file = path.Join(repo, file)
	}
	file = path.Clean(file)
	if within(file, repo) {
		return path.Join(".", file[len(repo):])
	}
	return file
}

// within reports whether file is dir or lies below it. "/" holds every absolute path, and "." every relative one.
func within(file, dir string) bool {
	return dir == "/" && path.IsAbs(file) || dir == "." && !path.IsAbs(file) ||
		change.Path(file).Within(change.Path(dir))
}

// Reads returns the path that n asks to read, if it does.
// A relative path lies in the repository.
func (n Need) Reads() (string, bool) { return strings.CutPrefix(string(n), "read:") }

// Writes returns the path that n asks to write, if it does.
func (n Need) Writes() (string, bool) { return strings.CutPrefix(string(n), "write:") }

// WritesRepository reports whether n asks to write in the repository.
func (n Need) WritesRepository() bool {
	file, ok := n.Writes()
	return ok && !path.IsAbs(file)
}

// covers reports whether having n means having other.
func (n Need) covers(other Need) bool {
	kind, dir, hasPath := strings.Cut(string(n), ":")
	otherKind, file, _ := strings.Cut(string(other), ":")
	return n == other || hasPath && kind == otherKind && within(file, dir)
}

// Access is what a worker can read, write and reach.
type Access struct {
	// Read and Hidden hold paths, where "." is the copy of the repository. If several cover a file, the longest
	// decides.
	Read   []string `json:"read"`
	Hidden []string `json:"hidden"`
	// Write describes where its changes can be accepted.
	Write []string `json:"write"`
	Reach []Need   `json:"reach"`
}

// NoAccess is the access of a job that has no worker.
func NoAccess() Access {
	return Access{Read: []string{}, Hidden: []string{}, Write: []string{}, Reach: []Need{}}
}

func (a Access) reads(file string) bool {
	depth := func(dirs []string) int {
		longest := -1
		for _, dir := range dirs {
			if within(file, dir) {
				longest = max(longest, len(strings.TrimPrefix(dir+"/", "./")))
			}
		}
		return longest
	}
	return depth(a.Read) > depth(a.Hidden)
}

// A Decision is the outcome of admission.
type Decision string

// The decisions. Only the first two launch a worker.
const (
	// Satisfied means that the worker has all that the task needs.
	Satisfied Decision = "satisfied"
	// Narrowed means that the worker has some of what the task needs, and the rest is left to the caller.
	Narrowed Decision = "narrowed"
	// ParentPath means that the worker lacks something that the task needs, and the caller has all of it.
	// Way out: The caller does this part of the work itself.
	ParentPath Decision = "parent_path"
	// AskUser means that the worker lacks something that the owner could grant.
	// Way out: Grant it with a [profile](configuration.md#user-config) or a wider scope, and start the job again.
	AskUser Decision = "ask_user"
	// Limitation means that no setting would give the worker what the task needs.
	// Way out: Do that part of the work another way.
	Limitation Decision = "limitation"
)

// Launches reports whether a job with this decision runs.
func (d Decision) Launches() bool { return d == Satisfied || d == Narrowed }

// An Admission compares a task's needs with what its worker would have.
type Admission struct {
	Decision Decision `json:"decision"`
	Needs    []Need   `json:"needs"`
	Missing  []Need   `json:"missing"`
	Access   Access   `json:"access"`
}

// A Candidate is a worker as it would be launched.
type Candidate struct {
	Lane   Lane
	Access Access
	Scope  Scope
}

// Admit decides whether c runs a task with the given needs.
func (c Candidate) Admit(needs, callerHas []Need) Admission {
	missing := slices.DeleteFunc(slices.Clone(needs), c.has)
	a := Admission{
		Decision: Limitation, Needs: append([]Need{}, needs...), Missing: append([]Need{}, missing...), Access: c.Access,
	}
	callerCovers := func(n Need) bool {
		return slices.ContainsFunc(callerHas, func(has Need) bool { return has.covers(n) })
	}
	switch {
	case len(missing) == 0:
		a.Decision = Satisfied
	case lists.All(missing, callerCovers):
		a.Decision = ParentPath
	case len(missing) < len(needs):
		a.Decision = Narrowed
	case lists.All(missing, c.grantable):
		a.Decision = AskUser
	}
	return a
}

func (c Candidate) has(n Need) bool {
	if file, ok := n.Reads(); ok {
		return c.Access.reads(file)
	}
	if file, ok := n.Writes(); ok {
		return c.Lane == Coding && n.WritesRepository() && c.Scope.Reaches(change.Path(file))
	}
	return slices.Contains(c.Access.Reach, n)
}

// grantable reports whether a profile, more allowed hosts or a wider scope would give n to c.
func (c Candidate) grantable(n Need) bool {
	if file, ok := n.Writes(); ok {
		return c.Lane == Coding && n.WritesRepository() && Scope{Nested: c.Scope.Nested}.Permits(change.Path(file))
	}
	_, reads := n.Reads()
	return reads || (n == NeedGitHub || n == NeedNetwork) && c.Lane == Coding
}
