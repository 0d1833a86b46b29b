package withheld

import (
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/config"
	"remit/internal/environ"
	"remit/internal/lazy"
)

var (
	// noise matches what shells, terminals and desktops set, and what the sandbox sets by itself.
	noise = lazy.Regexp(`^(_|PWD|OLDPWD|SHLVL|SHELL|PATH|HOME|TMPDIR|TE?MP|HOSTNAME|HOST|NAME|MAIL|PS\d|IFS|` +
		`EDITOR|VISUAL|PAGER|LESS\w*|MANPATH|INFOPATH|COLUMNS|LINES|COLORTERM|LS_COLORS|DEBUG|GOPATH|GO(MOD)?CACHE|` +
		`(XDG|BASH|ZSH|HIST|TERM|TMUX|DBUS|VSCODE|ITERM|CLAUDE)\w*|SSH_(TTY|CLIENT|CONNECTION))$`)
	// agents matches Remit's own variables and those of models' providers, which an owner has set
	// for the workers' sake.
	agents = lazy.Regexp(`^(REMIT|OPENCODE|ANTHROPIC|OPENAI|OPENROUTER|AZURE_OPENAI|GEMINI|GROQ|` +
		`GOOGLE_GENERATIVE_AI|MISTRAL|DEEPSEEK|XAI|TOGETHER|FIREWORKS|MOONSHOT|ZHIPU|DASHSCOPE|AI_GATEWAY)_|` +
		`^GOOGLE_API_KEY$`)

	identifier = lazy.Regexp(`[A-Za-z_]\w*`)
	// reference matches the ways in which shells, make and most languages read a variable.
	reference = lazy.Regexp(`(?:\$[{(]?|(?:env|Env|ENV|environ)(?:::var(?:_os)?|\.get|\.fetch|!)?` +
		`(?:[(\[]\s*["']|[. ]))([A-Za-z_]\w*)`)
	// definition matches a line of a .env file.
	definition = lazy.Regexp(`(?m)^(?:export +)?([A-Za-z_]\w*) *=`)
)

// variables returns a lack for each of the owner's variables that texts mention, and for each .env
// file that defines such a variable. Tools load a .env file without naming it.
func (s *search) variables(texts []text) (lacks []Lack) {
	said, read := s.mentions(texts)
	wanted := func(name string) bool {
		return !noise().MatchString(name) && (said[name] || read[name] && !agents().MatchString(name))
	}
	vars := environ.Map(s.Spec.Environ)
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if value := vars[name]; value != "" && !s.Spec.Passes(name) && wanted(name) {
			lack := Lack{What: "the variable " + name, Grant: config.Profile{Env: []string{name}}}
			if filepath.IsAbs(value) && exists(value) && s.Confined && s.Hides(value) && !within(s.Spec.Repo, value) {
				lack.Note = "add the path that " + name + " holds to " + s.keyFor(value) + " there"
			}
			lacks = append(lacks, lack)
		}
	}
	for _, file := range s.LeftOut {
		dir := path.Dir(string(file))
		if !file.Named([]string{".env", ".env.*"}) || dir != "." && dir != s.dir {
			continue
		}
		definitions := definition().FindAllStringSubmatch(s.repo.Text(string(file)), -1)
		defines := slices.ContainsFunc(definitions, func(m []string) bool {
			return wanted(m[1]) && (vars[m[1]] == "" || !s.Spec.Passes(m[1]))
		})
		if defines {
			lacks = append(lacks, s.ignored(string(file))...)
		}
	}
	return lacks
}

// mentions returns the names in the output that look like variables, and the variables that the other
// texts read.
func (s *search) mentions(texts []text) (said, read map[string]bool) {
	said, read = map[string]bool{}, map[string]bool{}
	for _, t := range texts {
		if !t.output {
			for _, m := range reference().FindAllStringSubmatch(t.body, -1) {
				read[m[1]] = true
			}
			continue
		}
		// A word without an underscore may be prose. It counts only in capitals, on a line that complains.
		for _, name := range identifier().FindAllString(t.body, -1) {
			said[name] = said[name] || strings.Contains(name, "_")
		}
		for _, name := range identifier().FindAllString(s.complaints, -1) {
			said[name] = said[name] || name == strings.ToUpper(name)
		}
	}
	return said, read
}
