package withheld

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"remit/internal/environ"
	"remit/internal/lazy"
	"remit/internal/realpath"
)

// unfound matches how shells, make, Go and Remit say that a program cannot be started.
var unfound = lazy.Regexp(`([\w.+-]+)["'’]?(?:: (?:command not found|not found|executable file not found|` +
	`No such file|Permission denied|permission denied)| is not on the PATH)`)

// programs returns the lacks behind any program that the job could not start, though the owner's PATH has it.
func (s *search) programs() (lacks []Lack) {
	for _, m := range unfound().FindAllStringSubmatch(s.Output, maxLacks) {
		dirs := append(filepath.SplitList(environ.Get(s.Spec.Environ, "PATH")), path.Join(s.dir, "node_modules/.bin"))
		for _, dir := range dirs {
			if !filepath.IsAbs(dir) {
				dir = filepath.Join(s.Spec.Repo, dir)
			}
			if file := filepath.Join(realpath.Resolve(dir), m[1]); isProgram(file) {
				lacks = append(lacks, s.program(file)...)
				break
			}
		}
	}
	return lacks
}

func (s *search) program(file string) []Lack {
	for _, spelled := range []string{file, realpath.Resolve(file)} {
		if name, ok := strings.CutPrefix(spelled, s.Spec.Repo+"/"); ok {
			return s.ignored(name)
		}
	}
	// A program often needs what lies beside it.
	file = realpath.Resolve(file)
	if lacks := s.hidden(filepath.Dir(file)); lacks != nil && s.Hides(file) {
		return lacks
	}
	return s.hidden(file)
}

func isProgram(file string) bool {
	_, err := exec.LookPath(file)
	return err == nil
}

// registries pairs a pattern for a package manager's name with the files in the home that hold its logins.
var registries = []struct {
	tool  lazy.Pattern
	files []string
}{
	{lazy.Regexp(`\b(p?npm|yarn|bun)\b`), []string{".npmrc", ".yarnrc.yml"}},
	{lazy.Regexp(`\b(pip3?|uv|poetry)\b`), []string{
		".netrc", ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".config/pypoetry/auth.toml",
	}},
	{lazy.Regexp(`\bcargo\b`), []string{".cargo/credentials.toml"}},
	{lazy.Regexp(`\bgo\b`), []string{".netrc"}},
	{lazy.Regexp(`\bmvnw?\b`), []string{".m2/settings.xml"}},
	{lazy.Regexp(`\bgradlew?\b`), []string{".gradle/gradle.properties"}},
}

var (
	// accessDenied matches the HTTP statuses 401 and 403, from any server.
	accessDenied = lazy.Regexp(`\b(E|ERR_PNPM_FETCH_)?40[13]\b`)
	// deniedByRegistry matches them only from a registry, and not from a test of the project's own server.
	deniedByRegistry = lazy.Regexp(`(E|FETCH_)40[13]\b|(?i:registry|index|artifact|/@v/).*\b40[13]\b`)
)

// logins returns the files that a package manager lacks, if a registry has denied it access.
func (s *search) logins() (lacks []Lack) {
	if !deniedByRegistry().MatchString(s.Output) && (!s.Recipe || !accessDenied().MatchString(s.Output)) {
		return nil
	}
	for _, registry := range registries {
		if registry.tool().MatchString(string(s.Command) + "\n" + s.Output) {
			for _, file := range registry.files {
				lacks = append(lacks, s.hidden(filepath.Join(s.home, file))...)
			}
		}
	}
	if !s.Recipe {
		const note = "the builder can then read those logins, so better download in a [setup] recipe, with setup_read"
		for i := range lacks {
			lacks[i].Note = note
		}
	}
	return lacks
}

// noPackage matches Node's complaint of a module that is not a file of the project's.
var noPackage = lazy.Regexp(`Cannot find (?:module|package) '(\w[^']*|@[^']+)'`)

// noModule matches Python's complaint of a missing module.
var noModule = lazy.Regexp(`No module named '?(\w+)`)

// dependencies returns the installed packages that a tool looks for without naming their place.
func (s *search) dependencies() (lacks []Lack) {
	if strings.Contains(s.Output, "in offline mode") {
		lacks = s.hidden(filepath.Join(s.home, ".m2/repository"))
	}
	for _, dir := range []string{s.dir, "."} {
		if m := noPackage().FindStringSubmatch(s.Output); m != nil {
			name, _, _ := strings.Cut(m[1], "/")
			name = path.Join(dir, "node_modules", name)
			if s.repo.Has(name) {
				lacks = append(lacks, s.ignored(name)...)
			}
		}
	}
	if m := noModule().FindStringSubmatch(s.Output); m != nil && !s.Recipe {
		for _, left := range s.LeftOut {
			venv := string(left)
			if !s.repo.Has(path.Join(venv, "pyvenv.cfg")) || s.tree.Has(venv) {
				continue
			}
			found, _ := fs.Glob(os.DirFS(filepath.Join(s.Spec.Repo, venv)), "lib/*/site-packages/"+m[1]+"*")
			if found != nil {
				const note = "activate it before you run remit or, better, have a [setup] recipe make it"
				lacks = append(lacks, Lack{What: "your " + venv, Note: note})
			}
		}
	}
	return lacks
}
