package cli

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/manual"
)

var update = flag.Bool("update", false, "rewrite the reference in docs/commands.md")

const (
	commandsPage = "../../docs/commands.md"
	troublePage  = "../../docs/troubleshooting.md"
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

func TestTheReferenceIsCurrent(t *testing.T) {
	const marker = "<!-- The rest of this page is generated: go test ./internal/cli -update -->\n"
	head, got, found := strings.Cut(read(t, commandsPage), marker)
	if !found {
		t.Fatalf("%s lacks the line %s", commandsPage, marker)
	}
	var reference strings.Builder
	if err := manual.WriteReference(&reference, Commands()); err != nil {
		t.Fatal(err)
	}
	want := "\n" + reference.String()
	if *update {
		if err := os.WriteFile(commandsPage, []byte(head+marker+want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s is out of date; go test ./internal/cli -update rewrites it (-want +got):\n%s", commandsPage, diff)
	}
}

func TestTheManualHasEveryGlobalFlagAndJobField(t *testing.T) {
	var flags, fields []string
	for line := range strings.Lines(Commands().PersistentFlags().FlagUsages()) {
		spelling, _, _ := strings.Cut(strings.TrimSpace(line), "  ")
		flags = append(flags, spelling)
	}
	hasRows(t, commandsPage, "Global flags", flags)

	for field := range reflect.TypeFor[api.Job]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.IsExported() && name != "-" {
			fields = append(fields, name)
		}
	}
	hasRows(t, commandsPage, "The job object", fields)
}

var exitStatuses = []int{exitOK, exitFailure, exitBadInput, exitRefused, exitNeedsYou, exitOutOfTime, exitInterrupted}

func TestTheManualSaysWhatEachStateTakesAndExitsWith(t *testing.T) {
	var statuses []string
	for _, status := range exitStatuses {
		statuses = append(statuses, strconv.Itoa(status))
	}
	exits := hasRows(t, commandsPage, "Exit statuses", statuses)
	states := hasRows(t, commandsPage, "Job states", words(job.States()...))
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

func TestTheManualHasEveryGate(t *testing.T) {
	hasRows(t, "../../docs/review.md", "Gates", constants(t, "evidence", "Gate"))
}

func TestTroubleshootingExplainsEveryCode(t *testing.T) {
	// A lapsed contract gives a job its error code as a reason, and admission its decision.
	reasons := slices.Concat(
		constants(t, "job", "Reason"),
		words(fault.LeaseExpired, fault.LeaseRevoked, fault.ContractChanged, fault.MissionClosed, fault.MissionExpired),
		slices.DeleteFunc(constants(t, "contract", "Decision"), func(d string) bool { return contract.Decision(d).Launches() }),
	)
	for heading, want := range map[string][]string{
		"Errors": constants(t, "fault", "Code"), "Reasons": reasons,
		"Warnings": append(constants(t, "job", "evidence.WarningCode"), constants(t, "evidence", "WarningCode")...),
	} {
		for name, cells := range hasRows(t, troublePage, heading, want) {
			if len(cells) < 3 || slices.Contains(cells, "") {
				t.Errorf("%s, under %q, lacks its cause or its way out", name, heading)
			}
		}
	}
	for code, cells := range rows(t, troublePage, "Errors") {
		if want := strconv.Itoa(statusOfCode(fault.Code(code))); cells[1] != want {
			t.Errorf("%s exits with %s, but its row says %s", code, want, cells[1])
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
