package change

import (
	"encoding/json"
	"testing"
)

func TestDisplay(t *testing.T) {
	for path, want := range map[Path]string{
		"a b/café.go": "a b/café.go",
		"a\nb":        `"a\nb"`,
		"a\x1b[2J":    `"a\x1b[2J"`,
		"a\u202eb":    `"a\u202eb"`,
		"caf\xe9":     `"caf\xe9"`,
	} {
		if got := path.Display(); got != want {
			t.Errorf("Path(%q).Display() = %s, want %s", path, got, want)
		}
	}
}

func TestWithin(t *testing.T) {
	for path, want := range map[Path]bool{"a/b": true, "a/b/c/d": true, "a": false, "a/bc": false, "x/a/b": false} {
		if got := path.Within("a/b"); got != want {
			t.Errorf("Path(%q).Within(a/b) = %t", path, got)
		}
	}
}

func TestPathSurvivesJSON(t *testing.T) {
	for path, want := range map[Path]string{
		"café":    `"café"`,
		`"a"`:     `"\"a\""`,
		"a\nb":    `"a\nb"`,
		"caf\xe9": `"/\"caf\\xe9\""`,
	} {
		data, err := json.Marshal(path)
		if err != nil || string(data) != want {
			t.Errorf("Marshal(%q) = %s, %v; want %s", path, data, err, want)
		}
		var back Path
		if err := json.Unmarshal(data, &back); err != nil || back != path {
			t.Errorf("Unmarshal(%s) = %q, %v; want %q", data, back, err, path)
		}
	}
}
