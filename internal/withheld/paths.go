package withheld

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/realpath"
	"remit/internal/sandbox"
)

// repoMark is a character for private use. It stands in for the repository's path, which may hold
// spaces and so would be split into words.
const repoMark = "\uE000"

var (
	// generated are the names of what a build writes. Scripts mention them whether or not they need them.
	generated = []string{
		"dist", "build", "out", "target", "bin", "obj", "tmp", "log", "logs", "*.log", "coverage*", ".coverage", "*.out",
		".next", "node_modules", "venv", ".venv", "*.egg-info", "*.o", "*.tsbuildinfo",
	}
	// caches are never what a command lacks.
	caches = []string{"__pycache__", "*.pyc", ".*cache", ".DS_Store", ".idea", ".vscode"}
	// keyrings are paths in the home that are never proposed, or a worker could get one granted by naming it.
	keyrings = []string{".ssh", ".gnupg", ".git-credentials", ".password-store"}
)

// paths returns the ignored files and the hidden paths that texts mention.
func (s *search) paths(texts []text) (lacks []Lack) {
	shorten := s.shortener()
	complained := words(shorten.Replace(s.complaints))
	for _, t := range texts {
		for _, word := range words(shorten.Replace(t.body)) {
			// Most words are not meant as paths, and most paths are not needed.
			missed := t.output && slices.Contains(complained, word)
			if len(lacks) < 10*maxLacks && (missed || strings.ContainsAny(word, "./")) {
				lacks = append(lacks, s.lackAt(word, t.dir, missed)...)
			}
		}
	}
	return lacks
}

// shortener returns a replacer that abbreviates the home to ~, and the repository to repoMark.
func (s *search) shortener() *strings.Replacer {
	pairs := []string{
		s.Seen + "/", repoMark + "/", s.Spec.Home() + "/", "~/",
		"$HOME/", "~/", "${HOME}/", "~/", "$(HOME)/", "~/", "://", " ",
	}
	if s.Seen != s.Spec.Repo {
		pairs = append(pairs, filepath.Dir(s.Seen)+"/", repoMark+"/../")
	} else {
		pairs = append(pairs, s.home+"/", "~/")
	}
	return strings.NewReplacer(pairs...)
}

// lackAt treats word as a path that was found in a file in dir, and returns what is withheld there.
// missed says that the output complains about this exact word.
func (s *search) lackAt(word, dir string, missed bool) []Lack {
	if rest, ok := strings.CutPrefix(word, "~/"); ok {
		if exists(filepath.Join(s.Spec.Home(), rest)) {
			return nil
		}
		return s.hidden(filepath.Join(s.home, rest))
	}
	if filepath.IsAbs(word) {
		word = filepath.Clean(word)
		if s.Confined && (missed || within(s.home, word) || isSocket(word)) {
			return s.hidden(word)
		}
		return nil
	}
	names := []string{path.Join(s.dir, word), path.Join(dir, word)}
	if rest, ok := strings.CutPrefix(word, repoMark+"/"); ok {
		names = []string{path.Clean(rest)}
	}
	inTree := func(name string) bool { return filepath.IsLocal(name) && s.tree.Has(name) }
	for _, name := range names {
		if strings.HasPrefix(name, "../") && !slices.ContainsFunc(names, inTree) {
			if lacks := s.neighbour(name); lacks != nil {
				return lacks
			}
			continue
		}
		top := s.leftOutAbove(name)
		needed := top != "" && (missed || !change.Path(top).Named(generated))
		if needed && !s.tree.Has(name) && s.repo.Has(name) {
			return s.ignored(name)
		}
	}
	return nil
}

// leftOutAbove returns the topmost path that is left out and holds name, or "".
func (s *search) leftOutAbove(name string) (top string) {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		if s.leftOut[name] {
			top = name
		}
	}
	return top
}

// ignored returns a lack for a path in the repository, if the capture left it out.
func (s *search) ignored(name string) []Lack {
	top := s.leftOutAbove(name)
	if top == "" || s.tree.Has(name) || change.Path(top).Named(caches) {
		return nil
	}
	lack := Lack{What: "your " + top, Grant: config.Profile{Copy: []change.Path{change.Path(top)}}}
	venv := s.repo.Has(path.Join(top, "pyvenv.cfg"))
	if venv {
		// A copy's scripts would still name the original.
		lack.Grant = s.reading(filepath.Join(s.Spec.Repo, top))
	}
	if venv || path.Base(top) == "node_modules" {
		if s.Recipe {
			return nil // Making it is the recipe's task.
		}
		lack.Note = "a [setup] recipe can make " + top + " for the job instead"
	}
	return []Lack{lack}
}

// neighbour returns a lack for a relative path that leads out of the repository, such as "../lib".
func (s *search) neighbour(name string) []Lack {
	file := filepath.Join(s.Spec.Repo, name)
	if s.Seen == s.Spec.Repo {
		return s.hidden(file)
	}
	// The command saw the workspace at another path, where only granted directories lie beside it.
	if top := s.neighbourAbove(file); top != "" && exists(file) && !s.tree.Has(name) && !s.isPrivate(top) {
		return []Lack{{What: "the path " + top, Grant: config.Profile{Read: []string{top}}}}
	}
	return nil
}

// neighbourAbove returns the project beside the repository that holds file, or "".
func (s *search) neighbourAbove(file string) string {
	parent := filepath.Dir(s.Spec.Repo)
	rest, beside := strings.CutPrefix(file, parent+"/")
	name, _, _ := strings.Cut(rest, "/")
	top := filepath.Join(parent, name)
	if info, err := os.Stat(top); !beside || err != nil || !info.IsDir() || name[0] == '.' || within(top, s.home) {
		return ""
	}
	return top
}

// hidden returns a lack for an absolute path, if the owner has it and the sandbox hides it.
func (s *search) hidden(file string) []Lack {
	if !exists(file) || !s.Hides(file) || s.isPrivate(file) {
		return nil
	}
	top := s.neighbourAbove(file)
	if top != "" && filepath.Dir(top) != s.home && !isSocket(file) && !s.isPrivate(top) {
		file = top // One file of a project is seldom enough.
	}
	return []Lack{{What: "the path " + file, Grant: s.reading(file)}}
}

// isPrivate reports whether Remit must never advise the owner to grant a path.
func (s *search) isPrivate(file string) bool {
	file, home := realpath.Resolve(file), realpath.Resolve(s.home)
	overlaps := func(dir string) bool { return within(dir, file) || within(file, dir) }
	return within(file, home) || overlaps(s.Spec.Repo) ||
		slices.ContainsFunc(s.Spec.Hide, func(dir string) bool { return overlaps(realpath.Resolve(dir)) }) ||
		slices.ContainsFunc(slices.Concat(keyrings, sandbox.SharedCaches), func(name string) bool {
			return within(realpath.Resolve(filepath.Join(home, name)), file)
		})
}

// reading returns the grant with which the command can use file.
func (s *search) reading(file string) config.Profile {
	switch s.keyFor(file) {
	case "sockets":
		return config.Profile{Sockets: []string{file}}
	case "setup_read":
		return config.Profile{SetupRead: []string{file}}
	}
	return config.Profile{Read: []string{file}}
}

// keyFor returns the key of a profile that grants file.
func (s *search) keyFor(file string) string {
	switch {
	case isSocket(file):
		return "sockets"
	case s.Recipe:
		return "setup_read"
	}
	return "read"
}

func isSocket(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.Mode().Type() == fs.ModeSocket
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

// within reports whether file is dir or lies below it.
func within(dir, file string) bool {
	return file == dir || strings.HasPrefix(file, strings.TrimSuffix(dir, "/")+"/")
}
