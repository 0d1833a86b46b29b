package host

import (
	"bytes"
	"context"
	"encoding/json"
	"path"
	"slices"

	"remit/internal/change"
	"remit/internal/evidence"
	"remit/internal/lazy"
	"remit/internal/lint"
	"remit/internal/runner"
	"remit/internal/rust"
	"remit/internal/workspace"
)

// An edit holds the contents of a changed file: before in the base and after in the snapshot. former is the
// base's content under the file's old name if it was renamed, and otherwise equals before.
type edit struct{ before, former, after workspace.Content }

// maxSuppressions bounds the lint suppressions that are recorded for one snapshot.
const maxSuppressions = 100

// readTests notes how an edit may affect the checks, as far as it takes the file's content to tell.
func (in *inspection) readTests(ctx context.Context, p change.Path, e edit) error {
	w := &in.work
	if p.IsTest() && e.after.Exists && (!e.former.Exists || lines(e.after) > lines(e.former)) {
		w.GrownTests = append(w.GrownTests, p)
	}
	if evidence.MayHaveInlineTests(p) && e.before.Exists && e.after.Exists {
		if code, tests := rust.Differs(e.before.Data, e.after.Data); tests {
			w.Inline = append(w.Inline, evidence.Inline{Path: p, Code: code})
		}
	}
	for _, s := range lint.Added(p, e.former.Data, e.after.Data) {
		if len(w.Suppressions) < maxSuppressions {
			s.Text = runner.Clean(in.redactor)(s.Text)
			w.Suppressions = append(w.Suppressions, s)
		}
	}
	runs, err := in.runsChecks(ctx, p, e.before, e.after)
	if runs {
		w.Runners = append(w.Runners, p)
	}
	return err
}

func lines(c workspace.Content) int { return bytes.Count(c.Data, []byte("\n")) }

// runsChecks reports whether a changed file decides how the checks run, where its name alone cannot tell. That
// is so for a manifest whose test settings differ, and for a script that the base's build files call.
func (in *inspection) runsChecks(ctx context.Context, p change.Path, before, after workspace.Content) (bool, error) {
	switch name := path.Base(string(p)); {
	case len(in.job.Contract.Checks) == 0:
		return false, nil
	case name == "pyproject.toml", name == "setup.cfg":
		return !slices.EqualFunc(testSections(before.Data), testSections(after.Data), bytes.Equal), nil
	case name == "package.json":
		return before.Exists && !sameTestSettings(before.Data, after.Data), nil
	case name == "Cargo.toml":
		was, is := cargoSwitch().FindAll(before.Data, -1), cargoSwitch().FindAll(after.Data, -1)
		return before.Exists && !slices.EqualFunc(was, is, bytes.Equal), nil
	case !before.Exists || !p.IsToolScript() && !p.Named(javaScript):
		return false, nil
	}
	if in.buildFiles == nil {
		in.buildFiles = []byte{}
		for _, name := range []change.Path{"Makefile", "makefile", "GNUmakefile", "justfile", "package.json"} {
			file, err := in.project.ReadFile(ctx, in.job.Base.Tree, name)
			if err != nil {
				return false, err
			}
			in.buildFiles = append(in.buildFiles, file.Data...)
		}
	}
	if p.IsToolScript() {
		return bytes.Contains(in.buildFiles, []byte(p)), nil
	}
	return slices.ContainsFunc(preload().FindAllSubmatch(in.buildFiles, -1), func(m [][]byte) bool {
		return path.Clean(string(m[1])) == string(p)
	}), nil
}

var (
	javaScript = []string{"*.[jt]s", "*.[cm][jt]s"}
	// preload matches the option with which a runner of JavaScript loads a file before the tests.
	preload = lazy.Regexp(`\b(?:mocha|jest|vitest)\b[^"\n&|;]*? (?:--require|-r|--file|--setupFiles\w*)[ =]([\w./-]+)`)
	// cargoSwitch matches a setting of Cargo.toml that keeps tests from running.
	cargoSwitch = lazy.Regexp(`(?m)^\s*(autotests|test|doctest|harness)\s*=\s*false`)
)

func sameTestSettings(before, after []byte) bool {
	var was, is map[string]json.RawMessage
	if json.Unmarshal(before, &was) != nil || json.Unmarshal(after, &is) != nil {
		return false
	}
	keys := []string{"scripts", "jest", "mocha", "ava", "eslintConfig", "workspaces"}
	return !slices.ContainsFunc(keys, func(key string) bool {
		return !slices.EqualFunc(bytes.Fields(was[key]), bytes.Fields(is[key]), bytes.Equal)
	})
}

// testSection matches the header of a section of pyproject.toml or setup.cfg that says how tests run.
var testSection = lazy.Regexp(`^\[+(tool[.:])?(pytest|tox|nox|coverage|poe|taskipy|pdm\.scripts|hatch\.envs)\b`)

// testSections returns the words of the sections that [testSection] matches. The rest of the file, such as its
// dependencies, is part of the change like any code.
func testSections(text []byte) (words [][]byte) {
	within := false
	for line := range bytes.Lines(text) {
		if bytes.HasPrefix(line, []byte("[")) {
			within = testSection().Match(line)
		}
		if within {
			words = append(words, bytes.Fields(line)...)
		}
	}
	return words
}
