package host

import (
	"bytes"
	"slices"
	"testing"
)

// A setting of the tests is seen wherever its section stands in a file, and a dependency is never taken for one.
func FuzzTestSections(f *testing.F) {
	f.Add("[project]\nname = 'a'", "[[tool.tox.env]]\r\nskip = true")
	f.Fuzz(func(t *testing.T, before, after string) {
		with := func(section, line string) [][]byte {
			return testSections([]byte(before + "\n" + section + "\n" + line + "\n" + after))
		}
		const tests, project = "[tool.pytest.ini_options]", "[project]"
		if slices.EqualFunc(with(tests, "addopts = '-q'"), with(tests, "addopts = '-k none'"), bytes.Equal) {
			t.Error("a change of pytest's options is missed")
		}
		if !slices.EqualFunc(with(project, "dependencies = []"), with(project, "dependencies = ['a']"), bytes.Equal) {
			t.Error("a dependency changes how tests run")
		}
	})
}
