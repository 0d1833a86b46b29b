package config

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"remit/internal/fault"
	"remit/internal/git"
	"remit/internal/lists"
)

// A Proposal is a [ProjectFile] for the owner to confirm. It converts to an api.Proposal.
type Proposal struct {
	Path, Content   string
	Detected        []string
	Exists, Written bool
}

// Propose drafts a policy from the files at the root of a repository. It names
// only scripts, targets and lockfiles that a job's workspace would have, and
// runs none of them. [LoadPolicy] takes every proposal.
func Propose(ctx context.Context, repoRoot string) (Proposal, error) {
	listed, err := git.User(repoRoot).List(ctx)
	if err != nil {
		return Proposal{}, fault.From(err)
	}
	d := &draft{root: repoRoot, files: map[string]bool{}, detected: []string{}}
	for _, file := range listed {
		d.files[string(file.Path)] = true
	}
	d.detectGo()
	d.detectNode()
	d.detectCargo()
	d.detectPython()
	d.detectMake()
	funcs := template.FuncMap{
		"version": func() int { return formatVersion }, "quote": strconv.Quote, "list": tomlList, "join": strings.Join,
	}
	var content strings.Builder
	if err := template.Must(template.New("").Funcs(funcs).Parse(proposalTemplate)).Execute(&content, d); err != nil {
		return Proposal{}, fault.From(err)
	}
	p := Proposal{Path: filepath.Join(repoRoot, ProjectFile), Content: content.String(), Detected: d.detected}
	_, err = os.Lstat(p.Path)
	p.Exists = err == nil
	return p, nil
}

// Write creates the file. It never replaces one.
func (p *Proposal) Write() error {
	f, err := os.OpenFile(p.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fault.New(fault.Conflict, "%s exists already", p.Path).WithHint("edit it, or move it away first; remit init prints the proposal")
	}
	if err != nil {
		return fault.From(err)
	}
	_, err = f.WriteString(p.Content)
	if err = errors.Join(err, f.Close()); err != nil {
		return fault.From(errors.Join(err, os.Remove(p.Path)))
	}
	p.Written = true
	return nil
}

// A draft collects what is detected in a repository.
type draft struct {
	root  string
	files map[string]bool // all that git tracks or would add

	detected []string
	Checks   []draftCheck
	// The parts of the recipe. All of Probes must pass for its check to.
	Commands, Probes, Lockfiles, Keep []string
	// Notes tell what the owner has to decide about the recipe.
	Notes []string
}

type draftCheck struct {
	Name, Run string
	// CommentedOut is true for one that may only repeat the others.
	CommentedOut bool
}

// present returns those of names that a workspace would have.
func (d *draft) present(names ...string) []string {
	return lists.Filter(names, func(name string) bool {
		info, err := os.Stat(filepath.Join(d.root, name))
		return err == nil && info.Mode().IsRegular() && d.files[name]
	})
}

func (d *draft) has(names ...string) bool { return len(d.present(names...)) > 0 }

// text joins those of the named files that are present and can be read.
func (d *draft) text(names ...string) string {
	var all strings.Builder
	for _, name := range d.present(names...) {
		if text, err := ReadTextFile(filepath.Join(d.root, name), 16*maxFileSize); err == nil {
			all.WriteString(text + "\n")
		}
	}
	return all.String()
}

func (d *draft) check(name, run string) {
	d.Checks = append(d.Checks, draftCheck{Name: name, Run: run})
}

// setUp adds commands to the recipe, with a probe for their output.
func (d *draft) setUp(probe string, lockfiles []string, commands ...string) {
	d.Commands = append(d.Commands, commands...)
	d.Probes = append(d.Probes, probe)
	d.Lockfiles = append(d.Lockfiles, lockfiles...)
}

//go:embed proposal.toml.tmpl
var proposalTemplate string

// tomlList writes a list of texts, which must be ASCII.
func tomlList(texts []string) string {
	return "[" + strings.Join(lists.Map(texts, strconv.Quote), ", ") + "]"
}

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
		d.Keep = append(d.Keep, "target")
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
		d.Notes = append(d.Notes, "Not all of package.json could be read, so some of its scripts may be missing here.")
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
		d.Notes = append(d.Notes,
			"package.json has dependencies, but no lockfile of "+manager+": add a command that installs them to [setup].")
	default:
		d.setUp("test -d node_modules", append(d.present("package.json", "pnpm-workspace.yaml"), locks...), install)
		d.Keep = append(d.Keep, "node_modules")
		if p.Workspaces != nil || d.has("pnpm-workspace.yaml") {
			d.Keep = append(d.Keep, "**/node_modules")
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
		d.Keep = append(d.Keep, ".venv")
	}

	switch {
	case d.has("pytest.ini", "conftest.py", "tests/conftest.py") || strings.Contains(d.text(manifests...), "pytest"):
		d.check("pytest", python+" -m pytest")
		if commands != nil && !strings.Contains(d.text(locks...), "pytest") {
			d.Notes = append(d.Notes,
				"The tests use pytest, which the setup does not seem to install: add a command that does.")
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
	tested := slices.ContainsFunc(d.Checks, func(c draftCheck) bool { return strings.HasSuffix(c.Name, "test") })
	for _, target := range []string{"lint", "test", "check"} {
		if slices.Contains(targets, target) {
			d.Checks = append(d.Checks, draftCheck{Name: "make-" + target, Run: "make " + target, CommentedOut: tested})
			tested = tested || target == "test"
		}
	}
}
