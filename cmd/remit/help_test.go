package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	example := regexp.MustCompile(`(?m)^Examples:\n(?:  .*\n)+`)
	var walk func(path []string) int
	walk = func(path []string) (commands int) {
		help := w.must("remit", slices.Concat(path, []string{"--help"})...)
		if name := strings.Join(path, " "); !regexp.MustCompile(`remit .*` + name).MatchString(example.FindString(help)) {
			t.Errorf("the help of remit %s has no example of it:\n%s", name, help)
		}
		// What the help command completes is the subcommands.
		for line := range strings.Lines(w.must("remit", slices.Concat([]string{"__complete", "help"}, path, []string{""})...)) {
			if sub, _, ok := strings.Cut(line, "\t"); ok && sub != "help" {
				commands += walk(append(slices.Clone(path), sub))
			}
		}
		return commands + 1
	}
	if commands := walk(nil); commands < 30 {
		t.Errorf("the walk found only %d commands", commands)
	}
}
