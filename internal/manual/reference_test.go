package manual_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"remit/internal/api"
	"remit/internal/cli"
	"remit/internal/lists"
	"remit/internal/manual"
)

var update = flag.Bool("update", false, "rewrite the generated parts of docs/")

var generatedPart = regexp.MustCompile(`(?s)<!-- generated: (\S+) -->\n.*?<!-- end -->`)

// A page of docs/ asks for a part by its name:
//
//	<!-- generated: NAME -->
//	<!-- end -->
func TestTheGeneratedPartsAreCurrent(t *testing.T) {
	parts := map[string]string{
		"commands":     commands(t),
		"job":          jobObject(t),
		"project-keys": keys(t, "project"),
		"user-keys":    keys(t, "user"),
		"batch-keys":   keys(t, "batch"),
		"brief-tools":  tools(t, api.BriefSet),
		"full-tools":   tools(t, api.FullSet),
		"errors":       errorCodes(t),
		"reasons":      reasons(t),
		"gates":        gates(t),
		"warnings":     warnings(t),
		"batch-issues": batchIssues(t),
	}
	pages, err := filepath.Glob("../../docs/*.md")
	must(t, err)
	for _, path := range pages {
		got, err := os.ReadFile(path)
		must(t, err)
		want := generatedPart.ReplaceAllStringFunc(string(got), func(old string) string {
			name := generatedPart.FindStringSubmatch(old)[1]
			text, ok := parts[name]
			if !ok {
				t.Fatalf("%s asks for the part %s, which is unknown or has a place already", path, name)
			}
			delete(parts, name)
			return fmt.Sprintf("<!-- generated: %s -->\n\n%s\n\n<!-- end -->", name, strings.TrimSpace(text))
		})
		switch diff := cmp.Diff(want, string(got)); {
		case diff == "":
		case *update:
			must(t, os.WriteFile(path, []byte(want), 0o644))
		default:
			t.Errorf("%s is out of date; go test ./internal/manual -update rewrites it (-want +got):\n%s", path, diff)
		}
	}
	for name := range parts {
		t.Errorf("no page asks for the part %s", name)
	}
}

func commands(t *testing.T) string {
	t.Helper()
	var text strings.Builder
	must(t, manual.WriteReference(&text, cli.Commands()))
	return text.String()
}

// table returns a Markdown table. The cells are Markdown already.
func table(header []string, rows [][]string) string {
	line := func(cells []string) string {
		return "| " + strings.Join(lists.Map(cells, strings.NewReplacer("|", `\|`).Replace), " | ") + " |\n"
	}
	var text strings.Builder
	text.WriteString(line(header) + strings.Repeat("|---", len(header)) + "|\n")
	for _, row := range rows {
		text.WriteString(line(row))
	}
	return text.String()
}

func code(text string) string { return "`" + text + "`" }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
