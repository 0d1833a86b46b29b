package testrun

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/lazy"
	"remit/internal/lists"
)

// crates finds the source files of the tests that cargo has run. Cargo prints a path relative to the
// package, without saying which package.
type crates struct {
	files fs.FS
	// dirs has the directories with a manifest.
	dirs []string
	// outOfLine has, for each file that has been read, the modules that it declares without a body.
	outOfLine map[string][]string
}

func cratesOf(files fs.FS) crates {
	dirs := lists.Filter(slices.Collect(sourceDirs(files)), func(dir string) bool {
		return isFile(files, path.Join(dir, "Cargo.toml"))
	})
	return crates{files, dirs, map[string][]string{}}
}

// find reports whether a target may belong to the tree. It also returns the target's root file, if
// exactly one package fits.
func (c crates) find(target cargoTarget) (root string, ours bool) {
	if target.root == "" {
		return "", target.name != "" && len(c.dirs) > 0
	}
	holders := lists.Filter(c.dirs, func(dir string) bool { return isFile(c.files, path.Join(dir, target.root)) })
	ours = len(holders) > 0
	if len(holders) > 1 {
		holders = lists.Filter(holders, func(dir string) bool { return c.names(dir, target.name) })
	}
	if len(holders) != 1 {
		return "", ours
	}
	return path.Join(holders[0], target.root), true
}

var (
	manifestName = lazy.Regexp(`(?m)^\s*name\s*=\s*["']([\w-]+)`)
	rustModule   = lazy.Regexp(`\bmod\s+(?:r#)?(\w+)\s*;`)
)

// names reports whether the manifest in dir gives a package or a target that name.
func (c crates) names(dir, name string) bool {
	named := manifestName().FindAllStringSubmatch(text(c.files, path.Join(dir, "Cargo.toml")), -1)
	return slices.ContainsFunc(named, func(m []string) bool { return strings.ReplaceAll(m[1], "-", "_") == name })
}

// moduleFile follows the modules in a test's name from its crate's root file, to the file that holds it:
// https://doc.rust-lang.org/reference/items/modules.html#module-source-filenames
func (c crates) moduleFile(file, test string) change.Path {
	modules := strings.Split(strings.ReplaceAll(test, "r#", ""), "::")
	dir := path.Dir(file)
	for _, module := range modules[:len(modules)-1] {
		dir = path.Join(dir, module)
		switch {
		case !slices.Contains(c.modulesOf(file), module):
			// Its body is in this file.
		case isFile(c.files, dir+".rs"):
			file = dir + ".rs"
		case isFile(c.files, dir+"/mod.rs"):
			file = dir + "/mod.rs"
		default:
			return ""
		}
	}
	return change.Path(file)
}

func (c crates) modulesOf(file string) []string {
	if _, read := c.outOfLine[file]; !read {
		declared := rustModule().FindAllStringSubmatch(text(c.files, file), -1)
		c.outOfLine[file] = lists.Map(declared, func(m []string) string { return m[1] })
	}
	return c.outOfLine[file]
}
