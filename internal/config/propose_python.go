package config

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/lazy"
	"remit/internal/lists"
	"remit/internal/realpath"
)

var (
	requirementFiles = []string{
		"requirements.txt", "requirements-dev.txt", "requirements-test.txt", "dev-requirements.txt",
	}
	pythonManifests = slices.Concat(
		[]string{"pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini"}, requirementFiles,
	)
)

// A pyproject is the part of a pyproject.toml that a proposal rests on.
type pyproject struct {
	BuildSystem *struct{} `toml:"build-system"`
	Project     struct {
		Name         string
		Dependencies []string
		Extras       map[string][]string `toml:"optional-dependencies"`
	}
	Groups map[string][]any `toml:"dependency-groups"`
	Tool   struct {
		UV         struct{ Workspace struct{ Members []string } }
		Setuptools struct {
			PackageDir map[string]string `toml:"package-dir"`
		}
	}
}

const venvPython = ".venv/bin/python"

func (p *project) detectPython(ctx context.Context) {
	runner, args := p.pythonRunner()
	isProject := p.has(pythonManifests...) || p.dir == "." && runner != ""
	if !isProject || p.members[path.Join(p.dir, "pyproject.toml")] {
		return
	}
	p.detected = append(p.detected, "python")
	var py pyproject
	_ = toml.Unmarshal([]byte(p.text("pyproject.toml")), &py) // Its installer will say what is wrong with it.
	p.claim("pyproject.toml", py.Tool.UV.Workspace.Members...)

	python := "python3"
	if s := p.pythonSetup(ctx, py, runner); s.commands != nil {
		python = venvPython
		s.probe, s.keep = "test -x "+venvPython, []string{".venv"}
		p.setUp(s)
		if runner == "pytest" && !strings.Contains(p.text(s.lockfiles...)+strings.Join(s.commands, " "), "pytest") {
			p.note("The tests use pytest, which the setup does not seem to install: add a command that does.")
		}
	}
	// With -m, Python finds the packages of the current directory before any
	// installed copy, but not those under src. uv and Poetry install a link to them.
	src := path.Clean(cmp.Or(py.Tool.Setuptools.PackageDir[""], "src"))
	if len(p.glob(src+"/**/*.py")) > 0 && !p.has(src+"/__init__.py") && !p.has("uv.lock", "poetry.lock") {
		python = "PYTHONPATH=" + contract.Quote(src) + "${PYTHONPATH:+:$PYTHONPATH} " + python
	}
	if runner != "" {
		p.check(runner, "", python+" -m "+runner+args)
	}
}

// pytestStyle matches tests that unittest would not find, or could not import.
var pytestStyle = lazy.Regexp(`(?m)^(def test|import pytest|from pytest )`)

// pythonRunner returns the module that runs p's tests, if it has any, and its arguments.
func (p *project) pythonRunner() (module, args string) {
	configured := p.has("pytest.ini", "conftest.py", "tests/conftest.py")
	if configured || strings.Contains(p.text(pythonManifests...), "pytest") {
		// With nothing to collect it fails. At the root, a job may write the first test.
		if p.dir == "." || len(p.glob("**/{test*,*_test}.py")) > 0 {
			return "pytest", ""
		}
	}
	for _, dir := range []string{"tests", "test", "."} {
		switch tests := p.present(p.glob(path.Join(dir, "test*.py"))...); {
		case len(tests) == 0:
		case slices.ContainsFunc(tests, func(file string) bool { return pytestStyle().MatchString(p.text(file)) }):
			return "pytest", ""
		case dir == "." || p.has(dir+"/__init__.py"):
			return "unittest", " discover"
		default:
			return "unittest", " discover -s " + dir
		}
	}
	return "", ""
}

// pythonSetup returns the step that makes a .venv. It has no commands if the
// tests run with the owner's own interpreter, which takes no network.
func (p *project) pythonSetup(ctx context.Context, py pyproject, runner string) step {
	pip := func(lockfiles, args []string) step {
		install := venvPython + " -m pip install " + strings.Join(lists.Map(args, contract.Quote), " ")
		return step{commands: []string{"python3 -m venv .venv", install}, lockfiles: lockfiles}
	}
	requirements := p.present(requirementFiles...)
	switch {
	case p.has("uv.lock"):
		sync := "uv sync --locked --all-extras"
		if len(py.Tool.UV.Workspace.Members) > 0 {
			sync += " --all-packages"
		}
		return step{commands: []string{sync}, lockfiles: p.present("pyproject.toml", "uv.lock")}
	case p.has("poetry.lock"):
		const install = "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install"
		return step{commands: []string{install}, lockfiles: p.present("pyproject.toml", "poetry.lock")}
	case (len(requirements) == 0 || p.hasActiveVirtualenv()) && p.interpreterSuffices(ctx, py, runner):
		if runner == "pytest" || len(py.Project.Dependencies) > 0 || p.hasActiveVirtualenv() {
			p.note("The Python tests use the packages of the python3 on your PATH: start jobs from such a shell.")
		}
		return step{}
	case len(requirements) > 0:
		return pip(requirements, strings.Fields("-r "+strings.Join(requirements, " -r ")))
	}
	return pip(p.present(pythonManifests...), p.pipArguments(py, runner))
}

// pipArguments returns what to install for the tests of a project with no lockfile.
func (p *project) pipArguments(py pyproject, runner string) (args []string) {
	names := []string{"test", "tests", "testing", "dev"}
	if py.BuildSystem != nil || py.Project.Name != "" || p.has("setup.py") {
		args = []string{"-e", "."} // A link to the tree, and not a copy of it.
		if i := slices.IndexFunc(names, func(name string) bool { return py.Project.Extras[name] != nil }); i >= 0 {
			args[1] = ".[" + names[i] + "]"
		}
	}
	if i := slices.IndexFunc(names, func(name string) bool { return py.Groups[name] != nil }); i >= 0 {
		for _, entry := range py.Groups[names[i]] {
			if requirement, ok := entry.(string); ok && distribution().MatchString(requirement) {
				args = append(args, requirement)
			}
		}
	}
	if runner == "pytest" {
		args = union(args, []string{runner})
	}
	return args
}

// hasActiveVirtualenv reports whether the owner works in a virtualenv inside p.
func (p *project) hasActiveVirtualenv() bool {
	venv := os.Getenv("VIRTUAL_ENV")
	return venv != "" && change.Path(realpath.Resolve(venv)).Within(change.Path(p.onDisk(".")))
}

// distribution matches the name with which a requirement begins.
var distribution = lazy.Regexp(`^[A-Za-z0-9][\w.-]*`)

// findPackages fails unless each argument is installed. It imports none of
// them, and nothing from the current directory.
const findPackages = `import sys
sys.path[:] = filter(None, sys.path)
from importlib import metadata, util
for name in sys.argv[1:]:
    name.isidentifier() and util.find_spec(name) or metadata.distribution(name)`

// interpreterSuffices reports whether the owner's python3 has the runner, and
// what the project needs on every platform.
func (p *project) interpreterSuffices(ctx context.Context, py pyproject, runner string) bool {
	var needs []string
	for _, requirement := range py.Project.Dependencies {
		if !strings.Contains(requirement, ";") {
			needs = append(needs, distribution().FindString(requirement))
		}
	}
	if runner == "pytest" {
		needs = append(needs, runner)
	}
	if runner == "" || len(needs) == 0 {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	python := exec.CommandContext(ctx, "python3", append([]string{"-B", "-c", findPackages}, needs...)...)
	python.Dir = p.onDisk(".") // A version manager chooses by it.
	return python.Run() == nil
}
