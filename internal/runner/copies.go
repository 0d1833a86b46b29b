package runner

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/environ"
	"remit/internal/evidence"
	"remit/internal/lazy"
	"remit/internal/lists"
	"remit/internal/realpath"
	"remit/internal/workspace"
)

const (
	maxCopies       = 4
	relativePathFix = "use a path that is relative to the repository's root, or turn the sandbox on"
)

var setsPath = lazy.Regexp(`\bPATH=`)

// copiesFor returns the other copies of the project that c may have tested instead of the tree.
func (s *stage) copiesFor(c contract.Check) []evidence.Copy {
	copies := s.pythonCopies()
	if s.box.Level == contract.Unconfined && s.namesCheckout(c) {
		copies = append(copies, evidence.Copy{What: "your checkout, which the command names", Fix: relativePathFix})
	}
	for _, call := range c.Run.Calls() {
		if other, ok := s.copyCalled(c, call[0]); ok && !slices.Contains(copies, other) {
			copies = append(copies, other)
		}
	}
	clean := Clean(s.redactor)
	return lists.Map(copies[:min(len(copies), maxCopies)], func(other evidence.Copy) evidence.Copy {
		return evidence.Copy{What: clean(other.What), Fix: other.Fix}
	})
}

func (s *stage) namesCheckout(c contract.Check) bool {
	return regexp.MustCompile(regexp.QuoteMeta(s.site.Repo) + `($|[^\w.-])`).MatchString(string(c.Run))
}

// copyCalled reports whether the program that c calls by name is a copy from outside the tree, and describes it.
func (s *stage) copyCalled(c contract.Check, name string) (evidence.Copy, bool) {
	found := s.locate(c.Dir, name)
	program := realpath.Resolve(found)
	if found == "" || within(realpath.Resolve(s.spec.Workspace), program) {
		return evidence.Copy{}, false
	}
	// A dependency that is installed within the checkout is not the project's own code.
	dependency := workspace.Files(filepath.Dir(program)).Has("../pyvenv.cfg") ||
		strings.Contains(program, "/node_modules/")
	if s.box.Level == contract.Unconfined && s.inCheckout(program) && !dependency && program != name {
		return evidence.Copy{What: fmt.Sprintf("your checkout, since %s is %s", name, program), Fix: relativePathFix}, true
	}
	// A command that sets PATH has chosen its own programs.
	if strings.Contains(name, "/") || setsPath().MatchString(string(c.Run)) || s.runsEditable(found) {
		return evidence.Copy{}, false
	}
	manifest := workspace.Files(s.spec.Workspace).Declaring(name)
	return evidence.Copy{
		What: fmt.Sprintf("%s, an installed copy of a program that %s declares", found, manifest),
		Fix:  "build it in the check, and call it by a relative path",
	}, manifest != ""
}

// locate returns the file that a command in dir starts by name, or "" if it starts none.
func (s *stage) locate(dir change.Path, name string) string {
	if contract.IsBuiltin(name) {
		return ""
	}
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = lists.Map(filepath.SplitList(environ.Get(s.spec.Environ, "PATH")), func(entry string) string {
			return filepath.Join(entry, name)
		})
	}
	for _, file := range candidates {
		entry := realpath.Resolve(filepath.Dir(file))
		if !filepath.IsAbs(file) {
			file = filepath.Join(s.spec.Workspace, string(dir), file)
		} else if rest, ok := strings.CutPrefix(entry+"/", s.site.Repo+"/"); ok && file != name {
			// The sandbox redirects a PATH entry in the checkout to the workspace. A lent directory
			// there still holds the user's own files.
			lent := slices.ContainsFunc(s.spec.Lent, change.Path(rest+name).Within)
			if !lent {
				file = filepath.Join(s.spec.Workspace, rest, name)
			}
		}
		if _, err := exec.LookPath(file); err == nil {
			return file
		}
	}
	return ""
}

// inWorkspace reports whether a path, as the stage's processes see it, lies in the workspace.
func (s *stage) inWorkspace(file string) bool { return within(s.box.WorkspacePath(s.spec), file) }

// inCheckout reports whether a path lies in the user's work tree, and not in the workspace.
func (s *stage) inCheckout(file string) bool {
	return within(s.site.Repo, file) && !s.inWorkspace(file)
}

func within(dir, file string) bool { return change.Path(file).Within(change.Path(dir)) }
