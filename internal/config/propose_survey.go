package config

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/lazy"
	"remit/internal/lists"
)

// maxProjects bounds the directories that a proposal has checks for.
const maxProjects = 20

// manifests are the files that make a directory worth a look.
var manifests = slices.Concat(
	[]string{"go.mod", "package.json", "Cargo.toml", "pom.xml"}, gradleFiles, pythonManifests, makefiles,
)

// foreignDir matches a path through a directory whose projects are not the
// repository's own work: other people's code, test inputs and illustrations.
var foreignDir = lazy.Regexp(`(?i)(^|/)([._][^/]*|vendor(ed)?|third[-_]?party|node_modules|site-packages|` +
	`tests?|test[-_]?data|([^/]*[-_])?(fixture|example|sample)s?|demos?|templates?|docs?|bench(marks?)?|fuzz)(/|$)`)

// A draft is what a proposal says about a repository, or about one project in it.
type draft struct {
	detected []string
	Checks   []draftCheck
	// These are the parts of the recipe. Its check passes if all of Probes do.
	Commands, Probes, Lockfiles, Keep []string
	// Notes tell what the owner has to decide.
	Notes []string
}

type draftCheck struct {
	Name, Run, Dir string
	// Report matches the JUnit XML that it writes, if it is known to.
	Report string
	// Concurrent is true if the check surely binds no port.
	Concurrent bool
	// CommentedOut is true if the check may only repeat the others, or cannot run.
	CommentedOut bool
}

// survey drafts a policy for the work tree at root. files are the paths that git lists there.
func survey(ctx context.Context, root string, files []string) draft {
	t := &workTree{root: root, files: slices.Sorted(slices.Values(files)), members: map[string]bool{}}
	var all draft
	dirs, taken := t.projectDirs(), 0
	for i, dir := range dirs {
		if taken == maxProjects {
			const cut = "Only %d projects were taken. These directories were not looked at: %s."
			all.Notes = append(all.Notes, fmt.Sprintf(cut, maxProjects, lists.Brief(dirs[i:])))
			break
		}
		p := &project{workTree: t, dir: dir}
		p.detectGo()
		p.detectNode()
		p.detectCargo()
		p.detectJava()
		p.detectPython(ctx)
		p.detectMake(ctx, all.Checks)
		if len(p.Checks) > 0 {
			taken++
		} else if dir != "." {
			continue // Nothing would use its recipe.
		}
		all.add(p.draft)
	}
	return all
}

// projectDirs returns the root and then the directories that may hold a
// project, each before those below it.
func (t *workTree) projectDirs() []string {
	var dirs []string
	for _, file := range t.files {
		if dir := path.Dir(file); dir != "." && slices.Contains(manifests, path.Base(file)) && isOwnDir(dir) {
			dirs = append(dirs, dir)
		}
	}
	slices.SortFunc(dirs, func(a, b string) int {
		return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), strings.Compare(a, b))
	})
	return append([]string{"."}, slices.Compact(dirs)...)
}

// isOwnDir reports whether dir holds the repository's own work, under a name that a policy can spell.
func isOwnDir(dir string) bool {
	_, inTree := inWorkTree(change.Path(dir))
	return inTree && change.Path(dir).Display() == dir && !strings.Contains(dir, `\`) && !foreignDir().MatchString(dir)
}

// add takes in a project's draft, and keeps the names of checks distinct.
func (d *draft) add(p draft) {
	for _, check := range p.Checks {
		name := check.Name
		for n := 2; slices.ContainsFunc(d.Checks, func(c draftCheck) bool { return c.Name == check.Name }); n++ {
			check.Name = fmt.Sprintf("%s-%d", name, n)
		}
		d.Checks = append(d.Checks, check)
	}
	d.detected = union(d.detected, p.detected)
	d.Commands, d.Probes = append(d.Commands, p.Commands...), append(d.Probes, p.Probes...)
	d.Lockfiles, d.Keep, d.Notes = union(d.Lockfiles, p.Lockfiles), union(d.Keep, p.Keep), union(d.Notes, p.Notes)
}

// union appends to a the texts of b that a lacks.
func union(a, b []string) []string {
	return append(a, lists.Filter(b, func(text string) bool { return !slices.Contains(a, text) })...)
}
