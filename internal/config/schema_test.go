package config

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/pelletier/go-toml/v2"
)

var update = flag.Bool("update", false, "rewrite the files in schemas/")

func TestCommittedSchemasAreCurrent(t *testing.T) {
	for _, name := range SchemaNames() {
		path := filepath.Join("../../schemas", name+".json")
		want, err := Schema(name)
		must(t, err)
		if *update {
			must(t, os.WriteFile(path, want, 0o644))
		}
		got, err := os.ReadFile(path)
		must(t, err)
		if diff := cmp.Diff(string(want), string(got)); diff != "" {
			t.Errorf("%s is stale; run go test ./internal/config -update (-code +file):\n%s", path, diff)
		}
	}
}

// validate checks the text of a TOML file against a schema, as an editor does.
func validate(t *testing.T, name, text string) error {
	t.Helper()
	data, err := Schema(name)
	must(t, err)
	var schema jsonschema.Schema
	must(t, json.Unmarshal(data, &schema))
	resolved, err := schema.Resolve(&jsonschema.ResolveOptions{ValidateDefaults: true})
	must(t, err)
	table := map[string]any{}
	must(t, toml.Unmarshal([]byte(text), &table))
	return resolved.Validate(table)
}

func TestSampleFilesAreValid(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		must(t, err)
		return string(text)
	}
	examples := func(page string) (texts []string) {
		for _, match := range regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllStringSubmatch(read("../../docs/"+page), -1) {
			texts = append(texts, match[1])
		}
		return texts
	}
	configs := examples("configuration.md")
	for _, sample := range []struct{ name, text string }{
		{"project", read("../demo/files/remit.toml")},
		{"project", configs[0]},
		{"user", configs[1]},
		{"batch", examples("batches.md")[0]},
	} {
		must(t, validate(t, sample.name, sample.text))
		if !loads(t, sample.name, sample.text) {
			t.Errorf("this %s file does not load:\n%s", sample.name, sample.text)
		}
	}
}

func loads(t *testing.T, name, text string) bool {
	t.Helper()
	switch name {
	case "project":
		_, err := policyFrom(t, text)
		return err == nil
	case "user":
		_, err := userFrom(t, text, "/h")
		return err == nil
	}
	path := filepath.Join(t.TempDir(), "tasks.toml")
	must(t, os.WriteFile(path, []byte(text), 0o644))
	b, err := LoadBatch(path)
	return err == nil && len(b.Mistakes) == 0
}

func TestSchemasAgreeWithTheLoader(t *testing.T) {
	for _, c := range []struct {
		name, text string
		valid      bool
	}{
		{"project", ``, true},
		{"project", `scope = "src"`, true},
		{"project", `checks = "make"`, true},
		{"project", `checks = ["make", {name = "lint", run = "make lint"}]`, true},
		{"project", "[checks]\nrun = 'make'", true},
		{"project", `review = {by = "Outside", rounds = 2.0}`, true},
		{"project", `limits = {timeout = "1d 2H 30m", cost_usd = 3}`, true},
		{"project", `scpoe = ["src"]`, false},
		{"project", `version = 2`, false},
		{"project", `scope = [1]`, false},
		{"project", "[[checks]]\nrun = 'make'\ntimout = '1m'", false},
		{"project", "[[checks]]\nname = 'test'", false},
		{"project", `review.by = "nobody"`, false},
		{"project", `limits.turns = 0`, false},
		{"project", `limits.turns = 1.5`, false},
		{"project", `limits.timeout = "45"`, false},
		{"project", `limits.timeout = 45`, false},
		{"user", `profiles.work = {repos = "~/src/**", env = ["A"]}`, true},
		{"user", `profiles.work.evn = ["A"]`, false},
		{"user", `sandbox = "on"`, false},
		{"batch", `tasks = [{id = "a", task = "Look.", lane = "sonstiges", depends_on = "b"}]`, true},
		{"batch", `tasks = [{id = "a", task = "Look.", lane = "research"}]`, false},
		{"batch", `tasks = [{id = "a", tsak = "Look."}]`, false},
		{"batch", `defaults.id = "a"`, false},
	} {
		if got := loads(t, c.name, c.text); got != c.valid {
			t.Errorf("%s file %q: loads = %t, want %t", c.name, c.text, got, c.valid)
		}
		if err := validate(t, c.name, c.text); (err == nil) != c.valid {
			t.Errorf("%s file %q: valid should be %t, but the schema says: %v", c.name, c.text, c.valid, err)
		}
	}
}
