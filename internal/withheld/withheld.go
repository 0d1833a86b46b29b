// Package withheld guesses whether a command failed because the job lacks a variable,
// a file or a connection that the owner has, and says how to grant it.
//
// Everything that it names exists on the owner's machine: a worker's text can only
// choose among those things. It names few, since most failures have other causes.
package withheld

import (
	"cmp"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/environ"
	"remit/internal/lists"
	"remit/internal/sandbox"
	"remit/internal/workspace"
)

// A Failure is a command that did not pass, with the conditions under which it ran.
type Failure struct {
	Command contract.Command
	// Dir is where it ran, and empty for the root.
	Dir    change.Path
	Output string
	// Recipe is true for a command of the setup recipe.
	Recipe bool

	Spec sandbox.Spec
	// Seen is the workspace's path as the command saw it.
	Seen string
	// Confined is false if there was no sandbox, and Hides is [sandbox.Box.Hides].
	Confined bool
	Hides    func(path string) bool
	// LeftOut lists the paths of the repository that a capture leaves out.
	LeftOut []change.Path
	// Network is the one that was enforced, and Refused the hosts that its proxy has refused the command.
	Network contract.Network
	Refused []contract.Host
}

// A Lack is one thing that was withheld.
type Lack struct {
	// What names it in words.
	What string
	// Grant is what a profile must have to provide it.
	Grant config.Profile
	// Note says what else it takes, or what would be better.
	Note string
	// InPolicy is true if Note is about .remit.toml.
	InPolicy bool
}

const maxLacks = 4

// Find returns what may explain f, the likeliest first. It reads other files of the tree only
// if the output, the command and its scripts give nothing. It never returns a variable's value.
func Find(f Failure) []Lack {
	s := newSearch(f)
	found := slices.Concat(f.network(), s.programs(), s.logins(), s.dependencies(), s.lacksIn(s.direct()))
	if len(found) == 0 {
		found = s.lacksIn(s.indirect())
	}
	var lacks []Lack
	for _, lack := range found {
		// A name must be fit to show, and to paste into a config file.
		printable := change.Path(lack.What).Display() == lack.What
		if printable && !slices.ContainsFunc(lacks, func(known Lack) bool { return known.What == lack.What }) {
			lacks = append(lacks, lack)
		}
	}
	return lacks[:min(len(lacks), maxLacks)]
}

// A search is a failure, with the values that are derived from it once and used often.
type search struct {
	Failure
	dir        string
	tree, repo workspace.Files
	home       string
	// complaints are the lines of the output which say that something is missing.
	complaints string
	leftOut    map[string]bool
}

func (s *search) lacksIn(texts []text) []Lack { return append(s.variables(texts), s.paths(texts)...) }

func newSearch(f Failure) *search {
	s := &search{
		Failure: f,
		dir:     cmp.Or(string(f.Dir), "."),
		tree:    workspace.Files(f.Spec.Workspace),
		repo:    workspace.Files(f.Spec.Repo),
		home:    environ.Get(f.Spec.Environ, "HOME"),
		leftOut: map[string]bool{},
	}
	s.complaints = strings.Join(lists.Filter(strings.Split(f.Output, "\n"), complaint().MatchString), "\n")
	for _, p := range f.LeftOut {
		s.leftOut[string(p)] = true
	}
	return s
}
