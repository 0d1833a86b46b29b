package workspace

import (
	"encoding/json"
	"maps"
	"path"
	"slices"

	"github.com/pelletier/go-toml/v2"
)

// declarers has a function for each kind of manifest, which reports whether the project in dir builds
// a program. A manifest that cannot be read declares no program.
var declarers = map[string]func(f Files, dir string, manifest []byte, program string) bool{
	"go.mod": func(f Files, dir string, _ []byte, program string) bool {
		return f.Has(path.Join(dir, "cmd", program))
	},
	"package.json": func(_ Files, _ string, manifest []byte, program string) bool {
		var m struct {
			Name string
			Bin  any
		}
		_ = json.Unmarshal(manifest, &m)
		if named, several := m.Bin.(map[string]any); several {
			return named[program] != nil
		}
		return m.Bin != nil && path.Base(m.Name) == program
	},
	"pyproject.toml": func(_ Files, _ string, manifest []byte, program string) bool {
		type project struct{ Scripts map[string]any }
		var m struct {
			Project project
			Tool    struct{ Poetry project }
		}
		_ = toml.Unmarshal(manifest, &m)
		return m.Project.Scripts[program] != nil || m.Tool.Poetry.Scripts[program] != nil
	},
	"Cargo.toml": func(f Files, dir string, manifest []byte, program string) bool {
		type target struct{ Name string }
		var m struct {
			Package target
			Bin     []target
		}
		_ = toml.Unmarshal(manifest, &m)
		return slices.Contains(m.Bin, target{program}) || f.Has(path.Join(dir, "src/bin", program+".rs")) ||
			m.Package.Name == program && f.Has(path.Join(dir, "src/main.rs"))
	},
}

// Declaring returns the manifest of a project in f that builds the named program, or "".
func (f Files) Declaring(program string) string {
	for _, dir := range f.Dirs(2) {
		for _, name := range slices.Sorted(maps.Keys(declarers)) {
			if file := path.Join(dir, name); f.Has(file) && declarers[name](f, dir, []byte(f.Text(file)), program) {
				return file
			}
		}
	}
	return ""
}
