package guard

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"remit/internal/lists"
)

// A command is a program and its arguments, expanded.
type command struct {
	words     []string
	dir       string
	redirects []*syntax.Redirect
}

func (c command) name() string { return path.Base(c.words[0]) }

func (c command) args() []string { return c.words[1:] }

// with returns the command that c starts with the given words.
func (c command) with(words []string) command {
	c.words = words
	return c
}

// run judges a command that the shell itself looks up.
func (s *shell) run(c command) outcome {
	here := places{c.dir}
	if len(c.words) == 0 {
		return staying(here)
	}
	if body := s.funcs[c.words[0]]; body != nil {
		// A call from within itself would show nothing new.
		delete(s.funcs, c.words[0])
		defer func() { s.funcs[c.words[0]] = body }()
		return s.statement(body, here)
	}
	a := usage{leading: true}.parse(c.args())
	switch c.words[0] {
	case "cd", "pushd":
		return s.changeDir(c.dir, cmp.Or(a.first(), s.vars["HOME"]))
	case "popd":
		return staying(places{unknown})
	case "read", "readarray", "mapfile", "getopts", "unset":
		for _, name := range c.args() {
			delete(s.locals, name)
		}
	case "printf":
		delete(s.locals, cmp.Or(usage{valued: "-v", leading: true}.parse(c.args()).values("-v")...))
	case "exit":
		return outcome{}
	case "eval":
		return s.script(strings.Join(a.operands, " "), c.dir)
	case "trap":
		s.script(a.first(), c.dir)
	case "command", "builtin":
		if !a.has("-v -V") {
			return s.run(c.with(a.operands))
		}
	case "mkdir":
		// Git does not see an empty directory, so making one changes no code.
		for _, name := range a.operands {
			s.made = append(s.made, path.Clean(join(c.dir, name)))
		}
		return outcome{ok: here}
	default:
		s.program(c)
	}
	return staying(here)
}

func (s *shell) changeDir(from, name string) outcome {
	to := join(from, name)
	if !known(to) || name == "-" {
		return staying(places{unknown})
	}
	// Unlike the system, cd takes ".." before it follows links.
	to = path.Clean(to)
	if s.isDir(to) {
		return outcome{ok: places{to}}
	}
	return outcome{ok: places{to}, failed: places{from}}
}

func (s *shell) isDir(name string) bool {
	_, isDir := s.lookUp(name)
	return isDir || slices.Contains(s.made, path.Clean(name))
}

// program judges a command that is run from a file.
func (s *shell) program(c command) {
	if len(c.words) == 0 {
		return
	}
	// A package runner takes a version after the name.
	name, _, _ := strings.Cut(c.name(), "@")
	switch _, wraps := wrappers[name]; {
	case !known(c.name()):
		s.report(deny(spellOut, "the line runs a command that cannot be known in advance"))
	case wraps:
		s.wrapper(name, c)
	case among(name, "sh bash zsh dash ksh ash"):
		s.subshell(c)
	case name == "xargs":
		s.xargs(c)
	case name == "find":
		s.find(c)
	case name == "git":
		s.git(c)
	case name == "remit":
		s.remit(c)
	case !among(name, readers):
		s.unseen = append(s.unseen, c.dir)
		s.writer(c)
	}
}

// readers are the commonest programs that write only to their streams.
const readers = ": [ basename cat cmp cut date diff dirname du echo false grep head jq ls nl pwd " +
	"realpath rg sleep stat tail test tr true wc which"

// subshell follows the script of another shell, unless that is in a file.
func (s *shell) subshell(c command) {
	args := slices.Clone(c.args())
	for i, arg := range args {
		if len(arg) == 2 && arg[0] == '+' {
			args[i] = "-" + arg[1:]
		}
	}
	switch a := (usage{valued: "-o -O --rcfile --init-file", leading: true}).parse(args); {
	case a.has("-n --version --help"):
	case a.has("-c"):
		s.child(a.first(), c.dir)
	case a.has("-s") || a.first() == "" || a.first() == "-":
		script := s.input(c)
		if script == "" {
			s.unseen = append(s.unseen, c.dir)
		}
		s.child(script, c.dir)
	default:
		s.unseen = append(s.unseen, c.dir)
	}
}

// child follows a script in a new shell, which may not inherit the line's variables.
func (s *shell) child(text, dir string) {
	locals := s.locals
	s.locals = map[string]string{}
	s.script(text, dir)
	s.locals = locals
}

// wrappers are the programs that run the rest of their line.
var wrappers = map[string]struct {
	valued string
	// own counts the operands that come before the command.
	own   int
	chdir string
	// verbs lists the subcommands that run a command, if only some do.
	verbs string
	// script lists the options that hand the command to a shell.
	script string
}{
	"busybox":    {},
	"caffeinate": {valued: "-t -w"},
	"doas":       {valued: "-u -C"},
	"exec":       {valued: "-a"},
	"flock":      {valued: "-w -E --timeout", own: 1},
	"ionice":     {valued: "-c -n"},
	"nice":       {valued: "-n --adjustment"},
	"nohup":      {},
	"setsid":     {},
	"stdbuf":     {valued: "-i -o -e"},
	"sudo":       {valued: "-u -g -h -p -C -D -T -U --user --group --chdir", chdir: "-D --chdir"},
	"time":       {valued: "-f -o --format --output"},
	"timeout":    {valued: "-k -s --kill-after --signal", own: 1},
	"env":        {valued: "-u -C -S --unset --chdir --split-string", chdir: "-C --chdir"},

	"bun":    {verbs: "x", valued: "-p --package"},
	"bundle": {verbs: "exec"},
	"bunx":   {valued: "-p --package"},
	"npm":    {verbs: "exec x", valued: "-w --package --prefix --workspace", script: "-c --call"},
	"npx":    {valued: "-p -w --package --prefix --workspace", script: "-c --call"},
	"pipenv": {verbs: "run"},
	"pipx":   {verbs: "run", valued: "--python --spec"},
	"pnpm":   {verbs: "exec dlx", valued: "-C -F --dir --filter --package", chdir: "-C --dir", script: "-c --shell-mode"},
	"poetry": {verbs: "run", valued: "-C -P --directory --project", chdir: "-C --directory"},
	"uv":     {verbs: "run", valued: uvValued, chdir: "--directory"},
	"uvx":    {valued: uvValued, chdir: "--directory"},
	"yarn":   {verbs: "exec dlx", valued: "-p --cwd --package", chdir: "--cwd"},
}

const uvValued = "-p -w --directory --env-file --extra --from --group --package --project --python --with --with-requirements"

// wrapper follows the command that c, one of the [wrappers] by that name, runs.
func (s *shell) wrapper(name string, c command) {
	w := wrappers[name]
	u := usage{valued: w.valued, leading: true}
	a := u.parse(c.args())
	if w.verbs != "" {
		if !among(a.first(), w.verbs) {
			s.unseen = append(s.unseen, c.dir)
			return
		}
		// Options may stand on either side of the verb.
		a = u.parse(slices.Concat(c.args()[:len(c.args())-len(a.operands)], a.from(1)))
	}
	c.dir = a.dir(c.dir, w.chdir)
	words := a.from(w.own)
	if a.has(w.script) {
		s.child(strings.Join(append(a.values(w.script), words...), " "), c.dir)
		return
	}
	if name == "env" {
		words = append(strings.Fields(strings.Join(a.values("-S --split-string"), " ")), words...)
	}
	for len(words) > 0 && (words[0] == "-" || strings.Contains(words[0], "=")) {
		variable, value, _ := strings.Cut(words[0], "=")
		s.assign(variable, value, c.dir)
		words = words[1:]
	}
	s.program(c.with(words))
}

func (s *shell) xargs(c command) {
	a := usage{
		valued:   "-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-chars --max-procs",
		attached: "eil", leading: true,
	}.parse(c.args())
	if len(a.operands) == 0 {
		return
	}
	words := slices.Concat(a.operands, []string{unknown})
	for _, mark := range a.values("-I -J -i --replace") {
		words = replaceAll(a.operands, cmp.Or(mark, "{}"), unknown)
	}
	s.program(c.with(words))
}

// find takes each starting point for all that may be found below it.
func (s *shell) find(c command) {
	args := c.args()
	for len(args) > 0 && among(args[0], "-H -L -P -E") {
		args = args[1:]
	}
	starts, expression := cutAt(args, func(arg string) bool { return strings.HasPrefix(arg, "-") || among(arg, "( !") })
	if len(starts) == 0 {
		starts = []string{"."}
	}
	for _, start := range starts {
		start = join(c.dir, start)
		for i, primary := range expression {
			switch rest := expression[i+1:]; {
			case primary == "-delete":
				s.report(s.write("find -delete", start))
			case among(primary, "-fprint -fprint0 -fprintf -fls") && len(rest) > 0:
				s.report(s.write("find "+primary, join(c.dir, rest[0])))
			case among(primary, "-exec -ok"):
				s.program(c.with(findCommand(rest, start)))
			case among(primary, "-execdir -okdir"):
				s.program(command{words: findCommand(rest, start), dir: start})
			}
		}
	}
}

// findCommand returns the command that begins words, for the files under start.
func findCommand(words []string, start string) []string {
	words, _ = cutAt(words, func(word string) bool { return word == ";" || word == "+" })
	words = replaceAll(words, "{}", start+"/{}")
	for i, word := range words {
		if word == start+"/{}" {
			words[i] = start
		}
	}
	return words
}

// cutAt splits words before the first that ends accepts.
func cutAt(words []string, ends func(string) bool) (before, rest []string) {
	if i := slices.IndexFunc(words, ends); i >= 0 {
		return words[:i], words[i:]
	}
	return words, nil
}

func replaceAll(words []string, old, replacement string) []string {
	return lists.Map(words, func(word string) string { return strings.ReplaceAll(word, old, replacement) })
}

func (s *shell) remit(c command) {
	a := usage{valued: "-C -o --directory --holder --lease --output"}.parse(c.args())
	s.report(ownerOnly(a))
	if a.first() == "report" {
		for _, file := range a.values("-o --output") {
			s.report(s.write("remit report", join(a.dir(c.dir, "-C --directory"), file)))
		}
	}
}

// ownerOnly judges the arguments of remit itself.
func ownerOnly(a arguments) *Denial {
	for _, flag := range []string{"--owner", "--waive", "--unaccepted", "--extend", "--reload"} {
		if a.has(flag) {
			return deny(askOwner, "remit %s is the owner's decision", flag)
		}
	}
	switch verb := a.first(); {
	case among(verb, "discard shell land"):
		return deny(askOwner, "remit %s is the owner's decision", verb)
	case among(verb, "connect init") && a.has("--write"):
		return deny(askOwner, "remit %s --write changes the owner's configuration", verb)
	case !known(verb):
		return deny(spellOut, "the line runs a remit command that cannot be known in advance")
	}
	return nil
}
