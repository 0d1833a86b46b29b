package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"remit/internal/job"
	"remit/internal/manual"
)

const (
	commandsPage = "../../docs/commands.md"
	conceptsPage = "../../docs/concepts.md"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

var codeSpan = regexp.MustCompile("`([^`]+)`")

// rows returns the cells of the table under a heading, by each code span of their first.
func rows(t *testing.T, page, heading string) map[string][]string {
	t.Helper()
	_, section, _ := strings.Cut(read(t, page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	table := map[string][]string{}
	for line := range strings.Lines(section) {
		if !strings.HasPrefix(line, "| `") {
			continue
		}
		cells := strings.Split(strings.TrimSuffix(line[1:], "|\n"), "|")
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		for _, span := range codeSpan.FindAllStringSubmatch(cells[0], -1) {
			table[span[1]] = cells
		}
	}
	return table
}

// hasRows fails unless a table has a row for each of want, and for nothing else.
func hasRows(t *testing.T, page, heading string, want []string) map[string][]string {
	t.Helper()
	table := rows(t, page, heading)
	for _, name := range want {
		if table[name] == nil {
			t.Errorf("%s has no row for %s under %q", page, name, heading)
		}
	}
	for name := range table {
		if !slices.Contains(want, name) {
			t.Errorf("%s has a row for the unknown %s under %q", page, name, heading)
		}
	}
	return table
}

// constants returns the values of a package's string constants of one type.
func constants(t *testing.T, pkg, typeName string) (values []string) {
	t.Helper()
	declaration := regexp.MustCompile(fmt.Sprintf(`(?m)^(?:const |\t)\w+ +%s += "(\w+)"`, typeName))
	sources, _ := filepath.Glob(filepath.Join("..", pkg, "*.go"))
	for _, source := range sources {
		for _, match := range declaration.FindAllStringSubmatch(read(t, source), -1) {
			values = append(values, match[1])
		}
	}
	if len(values) == 0 {
		t.Fatalf("found no constant of type %s.%s", pkg, typeName)
	}
	return values
}

var exitStatuses = []int{exitOK, exitFailure, exitBadInput, exitRefused, exitNeedsYou, exitOutOfTime, exitInterrupted}

func TestTheManualSaysWhatEachStateTakesAndExitsWith(t *testing.T) {
	var statuses []string
	for _, status := range exitStatuses {
		statuses = append(statuses, strconv.Itoa(status))
	}
	exits := hasRows(t, commandsPage, "Exit statuses", statuses)
	states := hasRows(t, conceptsPage, "States", words(job.States()...))
	if t.Failed() {
		return
	}
	verbs := constants(t, "job", "Verb")
	for _, state := range job.States() {
		if status := strconv.Itoa(statusOfState(state)); !strings.Contains(exits[status][2], "`"+string(state)+"`") {
			t.Errorf("the row of exit status %s lacks %s", status, state)
		}
		for _, verb := range verbs {
			takes := (&job.Job{State: state}).Takes(job.Verb(verb)) == nil
			if listed := slices.Contains(strings.Split(states[string(state)][2], ", "), verb); listed != takes {
				t.Errorf("%s takes %s = %t, but its row says %t", state, verb, takes, listed)
			}
		}
	}
}

func TestTheManPageIsValidAndKeepsItsText(t *testing.T) {
	root := Commands()
	root.Long = ".hidden --flag 'a\\b' …"
	var out strings.Builder
	if err := manual.WriteManPage(&out, root, "1.2.3"); err != nil {
		t.Fatal(err)
	}
	page := out.String()
	wanted := []string{
		`"Remit 1.2.3"`, "\n.SS remit mission open", `\fB\-\-check COMMAND\fR`,
		`\&.hidden \-\-flag \(aqa\eb\(aq \[u2026]`,
	}
	for _, status := range exitStatuses {
		wanted = append(wanted, fmt.Sprintf("\n.B %d\n", status))
	}
	for _, want := range wanted {
		if !strings.Contains(page, want) {
			t.Errorf("the man page lacks %q", want)
		}
	}
	if _, err := exec.LookPath("groff"); err != nil {
		t.Skip(err)
	}
	groff := exec.Command("groff", "-man", "-Tutf8", "-ww", "-z")
	groff.Stdin = strings.NewReader(page)
	if out, err := groff.CombinedOutput(); err != nil || len(out) > 0 {
		t.Errorf("groff: %v\n%s", err, out)
	}
}
