package config

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"
)

func (d *draft) detectGo() {
	if !d.has("go.mod") {
		return
	}
	d.detected = append(d.detected, "go")
	d.check("go-vet", "go vet ./...")
	d.check("go-test", "go test ./...")
	if d.has("go.sum") && !d.has("vendor/modules.txt") {
		d.setUp("GOPROXY=off go mod download", []string{"go.mod", "go.sum"}, "go mod download")
	}
}

func (d *draft) detectCargo() {
	if !d.has("Cargo.toml") {
		return
	}
	d.detected = append(d.detected, "cargo")
	d.check("cargo-test", "cargo test")
	if d.has("Cargo.lock") {
		d.setUp("cargo fetch --locked --offline", []string{"Cargo.toml", "Cargo.lock"}, "cargo fetch --locked")
		d.keep = append(d.keep, "target")
	}
}

// A nodePackage is the part of a package.json that a proposal rests on.
type nodePackage struct {
	Scripts                                             map[string]string
	PackageManager                                      string
	Dependencies, DevDependencies, OptionalDependencies map[string]string
	Workspaces                                          json.RawMessage
}

// uselessScript matches npm's placeholder, and scripts that never end.
var uselessScript = regexp.MustCompile(`^\s*$|no test specified|--watch(All)?(\s|$)`)

func (d *draft) detectNode() {
	if !d.has("package.json") {
		return
	}
	var p nodePackage
	if err := json.Unmarshal([]byte(d.text("package.json")), &p); err != nil {
		d.notes = append(d.notes, "Not all of package.json could be read, so some of its scripts may be missing here.")
	}
	manager, install, locks := "npm", "npm ci", d.present("package-lock.json", "npm-shrinkwrap.json")
	if strings.HasPrefix(p.PackageManager, "pnpm@") || d.has("pnpm-lock.yaml") && !strings.HasPrefix(p.PackageManager, "npm@") {
		manager, install, locks = "pnpm", "pnpm install --frozen-lockfile", d.present("pnpm-lock.yaml")
	}
	d.detected = append(d.detected, manager)
	for _, script := range []string{"lint", "typecheck", "build", "test"} {
		if !uselessScript.MatchString(p.Scripts[script]) {
			d.check(manager+"-"+script, manager+" run "+script)
		}
	}
	switch {
	case len(p.Dependencies)+len(p.DevDependencies)+len(p.OptionalDependencies)+len(p.Workspaces) == 0 && !d.has("pnpm-workspace.yaml"):
		// An install would make no node_modules.
	case len(locks) == 0:
		d.notes = append(d.notes, "package.json has dependencies, but no lockfile of "+manager+": add a command that installs them to [setup].")
	default:
		d.setUp("test -d node_modules", append(d.present("package.json", "pnpm-workspace.yaml"), locks...), install)
		d.keep = append(d.keep, "node_modules")
		if p.Workspaces != nil || d.has("pnpm-workspace.yaml") {
			d.keep = append(d.keep, "**/node_modules")
		}
	}
}

func (d *draft) detectPython() {
	requirements := d.present("requirements.txt", "requirements-dev.txt", "requirements-test.txt", "dev-requirements.txt")
	manifests := append(d.present("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini"), requirements...)
	testDir := d.pythonTestDir()
	if len(manifests) == 0 && testDir == "" {
		return
	}
	d.detected = append(d.detected, "python")

	python, locks, commands := ".venv/bin/python", requirements, []string(nil)
	switch {
	case d.has("uv.lock"):
		locks, commands = d.present("pyproject.toml", "uv.lock"), []string{"uv sync --locked --all-extras"}
	case d.has("poetry.lock"):
		locks, commands = d.present("pyproject.toml", "poetry.lock"), []string{"POETRY_VIRTUALENVS_IN_PROJECT=true poetry install"}
	case len(requirements) > 0:
		commands = []string{"python3 -m venv .venv", python + " -m pip install -r " + strings.Join(requirements, " -r ")}
	default:
		python = "python3"
	}
	if commands != nil {
		d.setUp("test -x "+python, locks, commands...)
		d.keep = append(d.keep, ".venv")
	}

	switch {
	case d.has("pytest.ini", "conftest.py", "tests/conftest.py") || strings.Contains(d.text(manifests...), "pytest"):
		d.check("pytest", python+" -m pytest")
		if commands != nil && !strings.Contains(d.text(locks...), "pytest") {
			d.notes = append(d.notes, "The tests use pytest, which the setup does not seem to install: add a command that does.")
		}
	case testDir == "." || d.has(testDir+"/__init__.py"):
		d.check("unittest", python+" -m unittest discover")
	case testDir != "":
		d.check("unittest", python+" -m unittest discover -s "+testDir)
	}
}

// pythonTestDir returns the first of the usual places that holds tests, or "".
func (d *draft) pythonTestDir() string {
	for _, dir := range []string{"tests", "test", "."} {
		for file := range d.files {
			if ok, _ := path.Match(path.Join(dir, "test*.py"), file); ok && d.has(file) {
				return dir
			}
		}
	}
	return ""
}

// makeRule matches the targets of a rule, and no assignment.
var makeRule = regexp.MustCompile(`(?m)^([^\s#:=][^#:=\n]*)::?(?:[^:=\n][^=\n]*)?(?:[#;].*)?$`)

// detectMake comes last, since a makefile often only calls the other tools.
func (d *draft) detectMake() {
	makefiles := d.present("GNUmakefile", "makefile", "Makefile")
	if len(makefiles) == 0 {
		return
	}
	d.detected = append(d.detected, "make")
	var targets []string
	for _, rule := range makeRule.FindAllStringSubmatch(d.text(makefiles[0]), -1) {
		targets = append(targets, strings.Fields(rule[1])...)
	}
	tested := slices.ContainsFunc(d.checks, func(c draftCheck) bool { return strings.HasSuffix(c.name, "test") })
	for _, target := range []string{"lint", "test", "check"} {
		if slices.Contains(targets, target) {
			d.checks = append(d.checks, draftCheck{name: "make-" + target, run: "make " + target, commentedOut: tested})
			tested = tested || target == "test"
		}
	}
}
