package config

import (
	"path"
	"slices"
	"strings"

	"remit/internal/lazy"
)

// detectGo proposes checks for one module. Even in a workspace each module gets its own, since ./... never crosses
// into another module.
func (p *project) detectGo() {
	if !p.has("go.mod") || p.isEmptyModule() {
		return
	}
	p.detected = append(p.detected, "go")
	tool, vendored := "go", p.has("vendor/modules.txt")
	if work := p.goWorkspace(); work != nil && work.uses(p) {
		vendored = vendored || work.has("vendor/modules.txt")
	} else if work != nil {
		tool = "GOWORK=off go"
	}
	p.check("go", "vet", tool+" vet ./...")
	p.check("go", "test", tool+" test ./...")
	if p.has("go.sum") && !vendored {
		download := tool + " mod download"
		p.setUp(step{
			commands: []string{download}, probe: "GOPROXY=off " + download, lockfiles: []string{"go.mod", "go.sum"},
		})
	}
}

// isEmptyModule reports whether p only pins tools or gathers other modules, so
// that go test would fail for want of a package. In a repository with no code
// yet, a job may write the first.
func (p *project) isEmptyModule() bool {
	nested := p.glob("*/**/go.mod")
	own := slices.ContainsFunc(p.glob("**/*.go"), func(file string) bool {
		return file != "tools.go" && !slices.ContainsFunc(nested, func(mod string) bool {
			return strings.HasPrefix(file, path.Dir(mod)+"/")
		})
	})
	return !own && slices.ContainsFunc(p.files, func(file string) bool { return path.Ext(file) == ".go" })
}

// goWorkspace returns the nearest project with a go.work, from p upwards, or nil.
func (p *project) goWorkspace() *project {
	for ; !p.has("go.work"); p = p.at("..") {
		if p.dir == "." {
			return nil
		}
	}
	return p
}

// useLine matches a directory in a go.work, after "use" or on a line of its block.
var useLine = lazy.Regexp(`(?m)^\s*(?:use\b[ \t(]*)?(?:"(.+?)"|([^\s()]+))[ \t)]*(?://.*)?\r?$`)

// uses reports whether p's go.work lists a module.
func (p *project) uses(module *project) bool {
	return slices.ContainsFunc(useLine().FindAllStringSubmatch(p.text("go.work"), -1), func(use []string) bool {
		return path.Join(p.dir, use[1]+use[2]) == module.dir
	})
}
