// Package python finds out whether a job's Python would import the tree's projects
// from somewhere other than the workspace.
package python

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"path"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"remit/internal/lazy"
	"remit/internal/workspace"
)

//go:embed installs.py
var script string

// launcher runs the script in the first virtual environment that a project has, or else with the
// Python on the PATH. Its arguments are the script, the script's two arguments, and the projects'
// directories.
const launcher = `script=$1 repo=$2 names=$3; shift 3
for dir in . "$@"; do
	for venv in "$dir"/.venv "$dir"/* "$dir"/.[!.]*; do
		[ -f "$venv/pyvenv.cfg" ] && [ -x "$venv/bin/python" ] &&
			exec "$venv/bin/python" -B -c "$script" "$repo" "$names"
	done
done
exec "$(command -v python3 || command -v python)" -B -c "$script" "$repo" "$names"`

// Question returns a command line whose output [Parse] reads. It must run at the root of the workspace
// that holds tree. It is nil unless tree has a Python project.
func Question(tree workspace.Files, repo string) []string {
	projects := tree.Projects("pyproject.toml", "setup.py", "setup.cfg")
	if len(projects) == 0 {
		return nil
	}
	var names []string
	for i, dir := range projects {
		names = append(names, projectName(tree, dir))
		projects[i] = "./" + dir
	}
	return append([]string{"/bin/sh", "-c", launcher, "sh", script, repo, strings.Join(names, " ")}, projects...)
}

var (
	setupName  = lazy.Regexp(`(?m)(?:^\s*|setup\()name\s*=\s*["']?([\w.-]{1,100})`)
	separators = lazy.Regexp(`[^a-z0-9]+`)
)

// projectName returns the name of the project in dir, normalised as by
// https://packaging.python.org/en/latest/specifications/name-normalization/.
func projectName(tree workspace.Files, dir string) string {
	type project struct{ Name string }
	var manifest struct {
		Project project
		Tool    struct{ Poetry project }
	}
	// A manifest that cannot be read gives no name.
	_ = toml.Unmarshal([]byte(tree.Text(path.Join(dir, "pyproject.toml"))), &manifest)
	name := cmp.Or(manifest.Project.Name, manifest.Tool.Poetry.Name)
	for _, file := range []string{"setup.cfg", "setup.py"} {
		if m := setupName().FindStringSubmatch(tree.Text(path.Join(dir, file))); m != nil {
			name = cmp.Or(name, m[1])
		}
	}
	return separators().ReplaceAllString(strings.ToLower(name[:min(len(name), 100)]), "-")
}

// Installs says which of a tree's projects one interpreter has installed. Its paths are free of links,
// and are as the sandbox shows them.
type Installs struct {
	Interpreter string
	// Roots are the directories, of the repository or the workspace, that editable installs import from.
	Roots         []string
	Distributions []Distribution
}

// A Distribution is an installed project.
type Distribution struct {
	Name string
	// Site is where it is installed, and Source the directory that it came from, if that is known.
	Site, Source string
	Editable     bool
}

// Parse reads the output of a [Question]. If that holds no answer, there is no working Python, and so
// nothing is installed.
func Parse(output string) (installs Installs) {
	output = strings.TrimSpace(output)
	_ = json.Unmarshal([]byte(output[strings.LastIndexByte(output, '\n')+1:]), &installs)
	return installs
}
