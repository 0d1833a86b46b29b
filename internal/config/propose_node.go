package config

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"remit/internal/lazy"
	"remit/internal/lists"
)

// A nodePackage is the part of a package.json that a proposal rests on.
type nodePackage struct {
	Scripts                                             map[string]string
	PackageManager                                      string
	Dependencies, DevDependencies, OptionalDependencies map[string]string
	Workspaces                                          json.RawMessage
}

// uselessScript matches npm's placeholder, and scripts that never end.
var uselessScript = lazy.Regexp(`^\s*$|no test specified|--watch(All)?(\s|$)`)

func (n nodePackage) runs(script string) bool { return !uselessScript().MatchString(n.Scripts[script]) }

// A nodeManager is a package manager, as a proposal calls it.
type nodeManager struct {
	name      string
	lockfiles []string
	// locked installs what the lockfile says, and unlocked installs without a lockfile.
	locked, unlocked string
	// probe passes after an install.
	probe string
	// inMembers, if set, is the command that runs a script in each member of a workspace that has the script.
	inMembers string
}

var (
	npm = nodeManager{
		name: "npm", lockfiles: []string{"package-lock.json", "npm-shrinkwrap.json"},
		locked: "npm ci", unlocked: "npm install --no-package-lock", probe: "test -d node_modules",
		inMembers: "npm run --workspaces --if-present",
	}
	pnpm = nodeManager{
		name: "pnpm", lockfiles: []string{"pnpm-lock.yaml"},
		locked: "pnpm install --frozen-lockfile", unlocked: "pnpm install --no-lockfile",
		probe: "test -d node_modules", inMembers: "pnpm --recursive run",
	}
	yarnClassic = nodeManager{
		name: "yarn", lockfiles: []string{"yarn.lock"},
		locked: "yarn install --frozen-lockfile", unlocked: "yarn install --no-lockfile",
		probe: "test -d node_modules",
	}
	// Yarn 2 and later may make no node_modules.
	yarnModern = nodeManager{
		name: "yarn", lockfiles: []string{"yarn.lock"},
		locked: "yarn install --immutable", unlocked: "yarn install --no-immutable",
		probe: "test -f .yarn/install-state.gz",
	}
)

func (p *project) detectNode() {
	if !p.owns("package.json") {
		return
	}
	pkg, whole := p.nodePackage()
	if !whole {
		p.note("Not all of %s could be read, so some of its scripts may be missing here.", path.Join(p.dir, "package.json"))
	}
	manager, globs := p.nodeManager(pkg), p.workspaceGlobs(pkg)
	members := p.claim("package.json", globs...)
	p.detected = append(p.detected, manager.name)
	for _, script := range []string{"lint", "typecheck", "build", "test"} {
		if pkg.runs(script) {
			p.check(manager.name, script, manager.name+" run "+script)
		} else if !pkg.runs("test") {
			p.checkMembers(manager, script, members)
		}
	}

	workspace := len(globs) > 0 || p.has("pnpm-workspace.yaml")
	if len(pkg.Dependencies)+len(pkg.DevDependencies)+len(pkg.OptionalDependencies) == 0 && !workspace {
		return // An install would make no node_modules.
	}
	locks := p.present(manager.lockfiles...)
	s := step{
		commands: []string{manager.locked}, probe: manager.probe,
		lockfiles: append(p.present("package.json", "pnpm-workspace.yaml"), locks...), keep: []string{"node_modules"},
	}
	if len(locks) == 0 {
		s.commands = []string{manager.unlocked}
	}
	if workspace {
		s.keep = append(s.keep, "**/node_modules")
		if len(locks) == 0 {
			s.lockfiles = append(s.lockfiles, "**/package.json")
		}
	}
	p.setUp(s)
}

func (p *project) nodePackage() (pkg nodePackage, whole bool) {
	err := json.Unmarshal([]byte(p.text("package.json")), &pkg)
	return pkg, err == nil
}

// nodeManager returns the manager that pkg names, or else the one whose lockfile p has.
func (p *project) nodeManager(pkg nodePackage) nodeManager {
	name, version, _ := strings.Cut(pkg.PackageManager, "@")
	yarn := yarnClassic
	if p.has(".yarnrc.yml") || strings.Contains(p.text("yarn.lock"), "\n__metadata:") ||
		name == "yarn" && !strings.HasPrefix(version, "1.") {
		yarn = yarnModern
	}
	managers := []nodeManager{pnpm, npm, yarn}
	if i := slices.IndexFunc(managers, func(m nodeManager) bool { return m.name == name }); i >= 0 {
		return managers[i]
	}
	if i := slices.IndexFunc(managers, func(m nodeManager) bool { return p.has(m.lockfiles...) }); i >= 0 {
		return managers[i]
	}
	if p.has("pnpm-workspace.yaml") {
		return pnpm
	}
	return npm
}

var (
	// pnpmPackages matches the list under that key of a pnpm-workspace.yaml, and yamlItem each entry of it.
	pnpmPackages = lazy.Regexp(`(?m)^packages:(.*(?:\n(?:[\s#-].*)?)*)`)
	yamlItem     = lazy.Regexp(`(?m)#.*|(?:^\s*-|[\[,])\s*(?:"(.*?)"|'(.*?)'|([^\s,\]]+))`)
)

// workspaceGlobs returns the globs that name the members of p's workspace.
func (p *project) workspaceGlobs(pkg nodePackage) []string {
	var workspaces struct{ Packages []string }
	// It is a list, or for Yarn an object that holds one.
	if json.Unmarshal(pkg.Workspaces, &workspaces.Packages) != nil {
		_ = json.Unmarshal(pkg.Workspaces, &workspaces)
	}
	globs := workspaces.Packages
	if list := pnpmPackages().FindStringSubmatch(p.text("pnpm-workspace.yaml")); list != nil {
		for _, item := range yamlItem().FindAllStringSubmatch(list[1], -1) {
			globs = append(globs, item[1]+item[2]+item[3])
		}
	}
	return globs
}

// checkMembers proposes checks for a script that only a workspace's members have. It uses one command for all of them,
// unless that would also run a useless script; then each member gets its own check.
func (p *project) checkMembers(manager nodeManager, script string, members []string) {
	together := manager.inMembers != ""
	useful := lists.Filter(members, func(dir string) bool {
		pkg, _ := p.at(dir).nodePackage()
		together = together && (pkg.runs(script) || pkg.Scripts[script] == "")
		return pkg.runs(script) && isOwnDir(dir)
	})
	if together && len(useful) > 0 {
		p.check(manager.name, script, manager.inMembers+" "+script)
		return
	}
	if len(useful) > maxProjects {
		p.note("No check runs the script %s in %s.", script, lists.Brief(useful[maxProjects:]))
		useful = useful[:maxProjects]
	}
	for _, dir := range useful {
		p.Checks = append(p.Checks, p.at(dir).newCheck(manager.name, script, manager.name+" run "+script))
	}
}
