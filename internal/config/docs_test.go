package config

import (
	"encoding/json"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"remit/internal/contract"
)

// docSection returns the part of the configuration page below a heading.
func docSection(t *testing.T, heading string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/configuration.md")
	must(t, err)
	_, rest, ok := strings.Cut(string(page), "\n## "+heading+"\n")
	if !ok {
		t.Fatalf("the page has no section %q", heading)
	}
	section, _, _ := strings.Cut(rest, "\n## ")
	return section
}

// keyRows returns the rows that document the keys of a table.
func keyRows(t *testing.T, table reflect.Value, prefix string) []string {
	t.Helper()
	var rows []string
	for _, field := range keyFields(table.Type()) {
		value := table.FieldByIndex(field.Index)
		key, doc := prefix+field.Tag.Get("toml"), field.Tag.Get("doc")
		if !strings.HasSuffix(doc, ".") {
			t.Errorf("%s lacks a sentence in its doc tag", key)
		}
		if enum := field.Tag.Get("enum"); enum != "" {
			doc += " One of `" + strings.ReplaceAll(enum, ",", "`, `") + "`."
		}
		switch kind := value.Kind(); {
		case kind == reflect.Struct:
			rows = append(rows, keyRows(t, value, key+".")...)
		case kind == reflect.Map:
			rows = append(rows, keyRows(t, reflect.Zero(field.Type.Elem()), key+".NAME.")...)
		case kind == reflect.Slice && field.Type.Elem().Kind() == reflect.Struct:
			rows = append(rows, keyRows(t, value.Index(0), key+".")...)
		case value.IsZero() && kind != reflect.Bool:
			rows = append(rows, "| `"+key+"` | none | "+doc+" |")
		default:
			text, err := json.Marshal(value.Interface())
			must(t, err)
			rows = append(rows, "| `"+key+"` | `"+string(text)+"` | "+doc+" |")
		}
	}
	return rows
}

func TestDocsListEveryKeyWithItsDefault(t *testing.T) {
	project := defaultProjectFile()
	project.Checks, project.Services = make([]checkTable, 1), make([]serviceTable, 1)
	project.Checks[0].setDefaults()
	project.Services[0].setDefaults()
	project.Setup.Timeout = contract.DefaultCommandTimeout
	row := regexp.MustCompile("(?m)^\\| `.*$")
	for heading, defaults := range map[string]reflect.Value{
		"Repository policy": reflect.ValueOf(project),
		"User config":       reflect.ValueOf(defaultUser()),
	} {
		if diff := cmp.Diff(keyRows(t, defaults, ""), row.FindAllString(docSection(t, heading), -1)); diff != "" {
			t.Errorf("%s (-code +page):\n%s", heading, diff)
		}
	}
}

func TestDocsExamplesLoad(t *testing.T) {
	example := regexp.MustCompile("(?s)```toml\n(.*?)```")
	_, err := policyFrom(t, example.FindStringSubmatch(docSection(t, "Repository policy"))[1])
	must(t, err)
	_, err = userFrom(t, example.FindStringSubmatch(docSection(t, "User config"))[1], "/h")
	must(t, err)
}
