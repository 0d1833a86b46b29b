package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"remit/internal/scripted"
)

// readmeCommands returns the lines of the README's shell blocks that begin with prefix.
func readmeCommands(t *testing.T, prefix string) []string {
	t.Helper()
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	var commands []string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(readme), -1) {
		for line := range strings.Lines(block[1]) {
			if strings.HasPrefix(line, prefix) {
				commands = append(commands, strings.TrimSpace(line))
			}
		}
	}
	if len(commands) == 0 {
		t.Fatalf("the README has no command that begins with %q", prefix)
	}
	return commands
}

// The README's two go commands are run by the demo's test, and by CI.
func TestTheReadmeWorksAsWritten(t *testing.T) {
	onlyInGate(t)
	t.Parallel()
	w := newWorld(t, map[string]string{
		"go.mod":  "module pages\n\ngo 1.21\n",
		"page.go": "package pages\n\nfunc Last(n int) int { return n }\n",
	})
	w.useModel(building(scripted.Edit("page.go", "return n", "return n - 1")))
	for _, command := range readmeCommands(t, "remit ") {
		w.must("sh", "-c", command)
	}
	if got := w.must("cat", "page.go"); !strings.Contains(got, "n - 1") {
		t.Errorf("the change was not applied:\n%s", got)
	}
}
