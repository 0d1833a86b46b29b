package withheld

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"remit/internal/change"
	"remit/internal/lazy"
	"remit/internal/lists"
)

// A text is a command, its output or a file, in which to look for the names of paths and variables.
type text struct {
	body string
	// dir is where its file is, and empty for the command and its output.
	dir string
	// output is true for what the command wrote, which names things in prose.
	output bool
}

// complaint matches a line which says that something is missing or out of reach.
var complaint = lazy.Regexp(`(?i)no such|not (found|set|defined|exist|on the path|configured|provided)|` +
	`n't (find|exist|open|read|connect)|(can ?not|could not|unable to|failed to) ` +
	`(find|open|read|load|access|connect|stat|locate|resolve)|missing|\bunset|unbound|\brequired|` +
	`must be (set|defined)|no module named|no rule to make|denied|refused|unauthori[sz]ed|enoent|keyerror|` +
	`notpresent|environment variable`)

// drivers maps each program that takes its commands from a file to the default names of that file.
var drivers = map[string][]string{
	"make": {"Makefile", "makefile", "GNUmakefile"}, "just": {"justfile", "Justfile"},
	"npm": {"package.json"}, "pnpm": {"package.json"}, "yarn": {"package.json"},
}

const (
	maxScripts  = 8
	maxTreeText = 2 << 20
	maxDepth    = 6
	// openCost is how many bytes of maxTreeText the mere opening of a file counts for.
	openCost = 1 << 10
)

// direct returns the output, the command, and the scripts that the command names.
func (s *search) direct() []text {
	texts := []text{{body: s.Output, output: true}, {body: string(s.Command)}}
	return append(texts, s.scripts()...)
}

// scripts returns the files of the tree that the command names.
func (s *search) scripts() []text { return s.read(s.named(string(s.Command))) }

// indirect returns the files through which the command may have run and, if it complained
// of a missing setting, the rest of the tree.
func (s *search) indirect() []text {
	names := s.named(s.Output)
	for _, call := range s.Command.Calls() {
		for _, file := range drivers[call[0]] {
			names = append(names, path.Join(s.dir, file))
		}
	}
	texts := s.read(names)
	for _, t := range append(s.scripts(), texts...) {
		scripts := lists.Filter(s.named(t.body), func(name string) bool { return change.Path(name).IsToolScript() })
		texts = append(texts, s.read(scripts)...)
	}
	switch {
	case unconfigured().MatchString(s.complaints):
		return append(texts, s.sample()...)
	case assertion().MatchString(s.Output):
		return nil // A test ran and got a wrong answer, so what its files mention is irrelevant.
	}
	return texts
}

// sample returns as much of the tree's code as is quickly read.
func (s *search) sample() (texts []text) {
	size := 0
	for _, dir := range s.tree.Dirs(maxDepth) {
		for _, name := range s.tree.In(dir) {
			if size > maxTreeText {
				return texts
			}
			if isCode(name) {
				t := text{body: s.tree.Text(name), dir: dir}
				texts = append(texts, t)
				size += len(t.body) + openCost
			}
		}
	}
	return texts
}

var (
	// assertion matches the output of a test that ran, and got a wrong answer.
	assertion = lazy.Regexp(`(?i)assert|expected|\bwant\b`)
	// unconfigured matches a complaint that is about a setting or a server, and may name neither.
	unconfigured = lazy.Regexp(`(?i)(\b|_)(api.?key|token|secret|url|dsn|credential|password|env|config|` +
		`setting|database|connect|ECONN|unauthori)`)
)

// isCode is false for files that name things without using them.
func isCode(name string) bool {
	p := change.Path(name)
	return !p.IsProse() && !p.Named([]string{".*", "*.txt", "*.lock", "*-lock.*", "*.sum", "Dockerfile*", "LICENSE*"})
}

// named returns the files of the tree that body names.
func (s *search) named(body string) (names []string) {
	for _, word := range words(strings.ReplaceAll(body, s.Seen+"/", "")) {
		for _, name := range []string{path.Join(s.dir, word), path.Clean(word)} {
			if len(names) < maxScripts && !slices.Contains(names, name) && isCode(name) && s.tree.Text(name) != "" {
				names = append(names, name)
			}
		}
	}
	return names
}

func (s *search) read(names []string) (texts []text) {
	for _, name := range names {
		texts = append(texts, text{body: s.tree.Text(name), dir: path.Dir(name)})
	}
	return texts
}

// words returns, once each, the parts of body that could be paths.
func words(body string) (distinct []string) {
	seen := map[string]bool{"": true}
	separates := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_./~@+-"+repoMark, r)
	}
	for word := range strings.FieldsFuncSeq(body, separates) {
		word = strings.TrimRight(word, ".")
		if !seen[word] {
			seen[word] = true
			distinct = append(distinct, word)
		}
	}
	return distinct
}
