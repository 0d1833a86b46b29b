package guard

import (
	"cmp"
	"slices"
	"strings"

	"remit/internal/lists"
)

// wrappers are the programs that run the rest of their line.
var wrappers = map[string]struct {
	// valued lists the options that take a value.
	valued string
	// own counts the operands that come before the command.
	own int
	// chdir lists the options that change the command's directory.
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

const uvValued = "-p -w --directory --env-file --extra --from --group --package --project --python " +
	"--with --with-requirements"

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

// find judges the actions of a find command. Each starting point stands for all the files below it.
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

// findCommand returns the command of an -exec action, which is at the start of words, with start in
// place of "{}".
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

// cutAt splits words before the first word for which ends is true.
func cutAt(words []string, ends func(string) bool) (before, rest []string) {
	if i := slices.IndexFunc(words, ends); i >= 0 {
		return words[:i], words[i:]
	}
	return words, nil
}

func replaceAll(words []string, old, replacement string) []string {
	return lists.Map(words, func(word string) string { return strings.ReplaceAll(word, old, replacement) })
}
