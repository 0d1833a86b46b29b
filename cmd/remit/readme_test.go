package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"remit/internal/scripted"
	"remit/internal/tier"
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
				command, _, _ := strings.Cut(line, " #")
				commands = append(commands, strings.TrimSpace(command))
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
	tier.OnlyInGate(t)
	t.Parallel()
	w := newWorld(t, map[string]string{
		"go.mod":  "module pages\n\ngo 1.21\n",
		"page.go": "package pages\n\nfunc Last(n int) int { return n }\n",
	})
	w.check(writeFiles(w.repo, map[string]string{"night.toml": "[[tasks]]\nid = 'a'\ntask = 'Fix it.'\n"}))
	w.useModel(building(scripted.Edit("page.go", "return n", "return n - 1")))
	var batch string
	for _, command := range readmeCommands(t, "remit ") {
		if strings.HasPrefix(command, "remit land") {
			command += " --owner" // There is no terminal to confirm on.
		}
		if id := batchID.FindString(w.must("sh", "-c", strings.Replace(command, "BATCH", batch, 1))); batch == "" && id != "" {
			batch = id
			w.must("remit", "wait", batch) // The night passes.
		}
	}
	w.check(matches(w.must("git", "show", "remit/"+batch+":page.go"), "~n - 1"))
	if got := w.must("cat", "page.go"); !strings.Contains(got, "n - 1") {
		t.Errorf("the change was not applied:\n%s", got)
	}
}
