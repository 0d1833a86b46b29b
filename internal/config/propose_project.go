package config

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/lazy"
	"remit/internal/lists"
)

// A workTree is the files that a job's workspace would have.
type workTree struct {
	root  string
	files []string // all that git tracks or would add, sorted
	// members holds the manifests that a project further up has claimed.
	members map[string]bool
}

// A project is one directory of a work tree, with what is proposed for it.
// Its methods take and give paths from that directory.
type project struct {
	*workTree
	draft
	dir string
}

// at returns the project in another directory.
func (p *project) at(dir string) *project {
	return &project{workTree: p.workTree, dir: path.Join(p.dir, dir)}
}

// onDisk returns the absolute path of a file.
func (p *project) onDisk(name string) string { return filepath.Join(p.root, p.dir, name) }

// present returns those of names that a workspace would have.
func (p *project) present(names ...string) []string {
	return lists.Filter(names, func(name string) bool {
		if _, listed := slices.BinarySearch(p.files, path.Join(p.dir, name)); !listed {
			return false
		}
		info, err := os.Stat(p.onDisk(name))
		return err == nil && info.Mode().IsRegular()
	})
}

func (p *project) has(names ...string) bool { return len(p.present(names...)) > 0 }

// text joins those of the named files that are present and can be read.
func (p *project) text(names ...string) string {
	var all strings.Builder
	for _, name := range p.present(names...) {
		if text, err := ReadTextFile(p.onDisk(name), 16*maxFileSize); err == nil {
			all.WriteString(text + "\n")
		}
	}
	return all.String()
}

// glob returns the listed files that match a pattern.
func (p *project) glob(pattern string) []string {
	prefix := strings.TrimPrefix(p.dir+"/", "./")
	first, _ := slices.BinarySearch(p.files, prefix)
	var found []string
	for _, file := range p.files[first:] {
		name, below := strings.CutPrefix(file, prefix)
		if !below {
			break
		}
		if doublestar.MatchUnvalidated(pattern, name) {
			found = append(found, name)
		}
	}
	return found
}

// owns reports whether p has one of these manifests, and is no member of a workspace.
func (p *project) owns(manifests ...string) bool {
	return slices.ContainsFunc(p.present(manifests...), func(name string) bool {
		return !p.members[path.Join(p.dir, name)]
	})
}

// claim makes the manifests below p members of its workspace, if their
// directories match one of the globs and none that begins with "!".
// It returns those directories.
func (p *project) claim(manifest string, globs ...string) (dirs []string) {
	if len(globs) == 0 {
		return nil
	}
	for _, file := range p.glob("*/**/" + manifest) {
		dir, included, excluded := path.Dir(file), false, false
		for _, glob := range globs {
			glob, negated := strings.CutPrefix(glob, "!")
			if ok, _ := doublestar.Match(path.Clean(glob), dir); ok {
				included = included || !negated
				excluded = excluded || negated
			}
		}
		if included && !excluded {
			p.members[path.Join(p.dir, file)] = true
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// oddInName matches what would have to be quoted when a check is waived by its name.
var oddInName = lazy.Regexp(`[^\pL\pN_]+`)

// newCheck returns the check in which a tool does a task, such as go and vet.
func (p *project) newCheck(tool, task, run string) draftCheck {
	name := oddInName().ReplaceAllString(p.dir+"-"+tool+"-"+task, "-")
	return draftCheck{
		Name: strings.Trim(name, "-"), Run: run, Dir: p.dir,
		Concurrent: slices.Contains([]string{"vet", "lint", "typecheck"}, task),
	}
}

func (p *project) check(tool, task, run string) {
	p.Checks = append(p.Checks, p.newCheck(tool, task, run))
}

// A step is one tool's part of a recipe.
type step struct {
	commands []string
	// probe, if set, passes while the commands' output is in place.
	probe           string
	lockfiles, keep []string
}

// setUp adds a step to the recipe, which runs at the repository's root.
func (p *project) setUp(s step) {
	if p.dir != "." {
		inDir := func(command string) string { return string(contract.Command(command).In(change.Path(p.dir))) }
		s.commands = lists.Map(s.commands, inDir)
		if s.probe != "" {
			s.probe = "(" + inDir(s.probe) + ")"
		}
	}
	p.Commands = append(p.Commands, s.commands...)
	if s.probe != "" {
		p.Probes = append(p.Probes, s.probe)
	}
	p.Lockfiles = append(p.Lockfiles, lists.Map(s.lockfiles, p.pattern)...)
	p.Keep = append(p.Keep, lists.Map(s.keep, p.pattern)...)
}

// oddInGlob matches what a [contract.Pattern] would not take literally.
var oddInGlob = lazy.Regexp(`[*?\[\]{}]|^[! ]`)

// pattern turns a glob that starts from p's directory into one that starts from the repository's root.
func (p *project) pattern(glob string) string {
	return path.Join(oddInGlob().ReplaceAllString(p.dir, `\$0`), glob)
}

func (p *project) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}
