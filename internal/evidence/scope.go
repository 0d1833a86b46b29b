package evidence

import (
	"cmp"
	"fmt"
	"slices"

	"remit/internal/change"
	"remit/internal/lint"
	"remit/internal/lists"
)

// The gates on what a change touches. None can be waived.
const (
	// NoChange means that the snapshot is the same as the base.
	// Way out: Say what should change, with `remit revise JOB TEXT`.
	// Waiver: No.
	NoChange Gate = "no_change"
	// OutOfScope means that the change touches a path outside the job's scope.
	// Way out: Have the builder undo that with `remit revise JOB`, or start a job with a wider scope.
	// Waiver: No.
	OutOfScope Gate = "out_of_scope"
	// SecretInChange means that the change adds what looks like a [credential](security.md).
	// Way out: Have the builder remove it with `remit revise JOB`. For a made-up key in a test, list the file in
	// `secrets.allow`.
	// Waiver: No.
	SecretInChange Gate = "secret_in_change"
)

var scopeKind = kind{facts: []Body{Work{}}, unmet: unmetScope}

// Work is a snapshot, with what the host found in it.
type Work struct {
	change.Snapshot
	Changes    []change.File `json:"changes,omitempty"`
	OutOfScope []change.Path `json:"out_of_scope,omitempty"`
	// Secrets lists the files in which the change adds a credential.
	Secrets []change.Path `json:"secrets,omitempty"`
	// Origins says where those credentials came from. Earlier releases did not record it.
	Origins []Origin `json:"origins,omitempty"`
	// Unvetted is true if the process that inspected the snapshot did not know all the job's credentials.
	Unvetted bool `json:"unvetted,omitempty"`
	// GrownTests lists the test files that are new or have more lines.
	GrownTests []change.Path `json:"grown_tests,omitempty"`
	// Runners lists the edited files whose content shows that they steer the checks.
	Runners []change.Path `json:"runners,omitempty"`
	// Inline lists the source files whose own tests were edited.
	Inline []Inline `json:"inline,omitempty"`
	// Suppressions lists what newly switches a linter off.
	Suppressions []lint.Suppression `json:"suppressions,omitempty"`
	// Edition is the [Edition] of the release that inspected the snapshot.
	Edition int `json:"edition,omitempty"`
}

// An Origin says where a credential in a file came from, and never what it is.
type Origin struct {
	Path change.Path `json:"path"`
	// Source names a variable or a file, of another machine if Remote is set.
	Source string `json:"source,omitempty"`
	Remote bool   `json:"remote,omitempty"`
	// Shape is true of text that only looks like a key.
	Shape bool `json:"shape,omitempty"`
}

func (o Origin) phrase() string {
	switch {
	case o.Shape:
		return "text with the shape of a key, which [secrets] allow lets pass"
	case o.Remote:
		return "a value from " + cmp.Or(o.Source, "the settings") + " of the machine that built it"
	}
	return "a value from " + o.Source
}

// Credentials names each file in which w adds a credential, with where that came from.
func (w Work) Credentials() []string {
	phrases := map[change.Path][]string{}
	local := map[Origin]bool{}
	for _, o := range w.Origins {
		local[o] = !o.Remote
		// What both machines have under one name is said once.
		if !o.Remote || !local[Origin{Path: o.Path, Source: o.Source}] {
			phrases[o.Path] = append(phrases[o.Path], o.phrase())
		}
	}
	return lists.Map(w.Secrets, func(p change.Path) string {
		if len(phrases[p]) == 0 {
			return p.Display()
		}
		return fmt.Sprintf("%s (%s)", p.Display(), lists.Brief(phrases[p]))
	})
}

// Type implements [Body].
func (Work) Type() Type { return "scope" }

// Matches reports whether a later snapshot found nothing new.
func (w Work) Matches(s change.Snapshot) bool {
	return w.Tree == s.Tree && slices.Equal(w.Withheld, s.Withheld)
}

// Forbidden reports whether the change has a fault that no waiver covers.
func (w Work) Forbidden() bool { return len(w.OutOfScope) > 0 || len(w.Secrets) > 0 }

// Work returns what the host found in the latest snapshot.
func (c Case) Work() Work {
	w, _ := last(c.Facts, func(k Key, _ Work) bool { return k == c.Key })
	w.Tree = c.Tree // A snapshot that is still the base has no such fact.
	return w
}

// edition returns the edition under which the latest snapshot was first taken.
func (c Case) edition() int {
	for key, w := range Each[Work](c.Facts) {
		if key.Tree == c.Tree {
			return w.Edition
		}
	}
	return Edition
}

func unmetScope(c Case) (unmet []Requirement) {
	if c.Tree == c.Base && len(unmetRebase(c)) == 0 {
		unmet = append(unmet, Requirement{Gate: NoChange, Why: "it changes nothing", Remedy: Restart})
	}
	w := c.Work()
	if len(w.OutOfScope) > 0 {
		why := fmt.Sprintf("it changes %s, outside its scope (%s)", change.Brief(w.OutOfScope), c.Scope)
		unmet = append(unmet, Requirement{Gate: OutOfScope, Why: why, Remedy: Mend})
	}
	if len(w.Secrets) > 0 {
		why := "it adds a credential in " + lists.Brief(w.Credentials())
		unmet = append(unmet, Requirement{Gate: SecretInChange, Why: why, Remedy: Mend})
	}
	return unmet
}
