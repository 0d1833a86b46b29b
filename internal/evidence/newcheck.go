package evidence

import (
	"path"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/lazy"
)

// nothingToRun matches how the usual tools say that what they were to run is not there.
var nothingToRun = lazy.Regexp(`(?i)no rule to make target|no makefile found|does not contain recipe|` +
	`missing script|no test specified|could not (find|read) .?(Cargo\.toml|package\.json|')|no test target named|` +
	`no tests? (files )?(ran|found)|(^|[\n=] ?)\d+ deselected in|` +
	`file or directory not found|start directory is not importable|` +
	`directory (not found|prefix .* does not contain)|matched no packages`)

// noSuchFile matches a line that says that some file is not there.
var noSuchFile = lazy.Regexp(`(?i).*(no such file|not found|cannot find|cannot open).*`)

// couldNotRun reports whether a check had nothing to run on the base, as when the task is to write it.
func (c Case) couldNotRun(check contract.Check) bool {
	base := c.result(OnBase, check.Name)
	if !base.Failed() {
		return base.Status == EnvironmentBlocked || base.Status == NotRun
	}
	return !base.tally().Reported() &&
		(nothingToRun().MatchString(base.Output) || c.namesNewHarness(check) || c.missesNewHarness(check))
}

// missesNewHarness reports whether a check complained on the base of a missing test or script that the change adds.
func (c Case) missesNewHarness(check contract.Check) bool {
	complaints := noSuchFile().FindAllString(c.result(OnBase, check.Name).Output, -1)
	words := strings.FieldsFunc(strings.Join(complaints, " "), func(r rune) bool { return strings.ContainsRune(" :'\"`", r) })
	return slices.ContainsFunc(c.addedHarness(), func(p change.Path) bool {
		return slices.ContainsFunc(words, func(word string) bool {
			return path.Join(string(check.Dir), word) == string(p) || path.IsAbs(word) && strings.HasSuffix(word, "/"+string(p))
		})
	})
}

// namesNewHarness reports whether a check's command names a test or a script that the change adds.
func (c Case) namesNewHarness(check contract.Check) bool {
	added := c.addedHarness()
	isAdded := func(name string) bool { return slices.Contains(added, change.Path(path.Join(string(check.Dir), name))) }
	return slices.ContainsFunc(check.Run.Calls(), func(words []string) bool {
		isAddedModule := func(word string) bool { return isAdded(strings.ReplaceAll(word, ".", "/") + ".py") }
		return slices.ContainsFunc(words, isAdded) || slices.Contains(words, "-m") && slices.ContainsFunc(words, isAddedModule)
	})
}
