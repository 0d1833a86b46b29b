package python

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"testing"

	"remit/internal/workspace"
)

// The answer is found after whatever an interpreter prints as it starts.
func FuzzParse(f *testing.F) {
	f.Add(`Warning: {"Interpreter": "wrong"}`, "/a b/\npython")
	f.Fuzz(func(t *testing.T, noise, path string) {
		path = string([]rune(path))
		want := Installs{Interpreter: path, Roots: []string{path}, Distributions: []Distribution{{Name: "a", Site: path}}}
		answer, _ := json.Marshal(want) // It is made of strings.
		if got := Parse(noise + "\n" + string(answer) + "\r\n"); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
		if got := Parse(string(answer) + "\n" + noise + "\nTraceback"); !reflect.DeepEqual(got, Installs{}) {
			t.Errorf("a failure gives %+v", got)
		}
	})
}

// A project's name is one short word, whatever its manifest says.
func FuzzProjectName(f *testing.F) {
	manifests := []string{"pyproject.toml", "setup.cfg", "setup.py"}
	for i, seed := range []string{"[tool.poetry]\nname = 'A_b c'", "[metadata]\nname = a.b", `setup(name="a")`} {
		f.Add(uint8(i), seed)
	}
	normal := regexp.MustCompile(`^[a-z0-9-]{0,100}$`)
	f.Fuzz(func(t *testing.T, kind uint8, text string) {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, manifests[int(kind)%len(manifests)]), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if name := projectName(workspace.Files(dir), "."); !normal.MatchString(name) {
			t.Errorf("the name is %q", name)
		}
	})
}
