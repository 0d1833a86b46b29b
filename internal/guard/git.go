package guard

import (
	"slices"
	"strings"
)

// An effect is what a git command would change.
type effect struct {
	// records is true if it changes the index or the history.
	records bool
	// rewrites is true if it changes the work tree: at paths if there are any, and otherwise anywhere.
	rewrites bool
	paths    []string
}

// gitReaders are the commonest of git's commands that leave the work tree alone.
const gitReaders = "blame branch diff grep log ls-files rev-parse show status"

func (s *shell) git(c command) {
	global := usage{valued: "-C -c --git-dir --work-tree --namespace --config-env", leading: true}.parse(c.args())
	words := global.operands
	for _, setting := range global.values("-c") {
		alias, ok := strings.CutPrefix(setting, "alias."+global.first()+"=")
		if script, isScript := strings.CutPrefix(alias, "!"); ok && isScript {
			s.script(strings.Join(append([]string{script}, global.from(1)...), " "), global.dir(c.dir, "-C"))
		} else if ok {
			words = append(strings.Fields(alias), global.from(1)...)
		}
	}
	if len(words) == 0 || len(words) > 1 && among(words[1], "-h --help") {
		return
	}
	verb, dir := words[0], global.dir(c.dir, "-C")
	actor := "git " + verb
	switch {
	case !known(verb):
		s.report(deny(spellOut, "the line runs a git command that cannot be known in advance"))
	case among(verb, "push send-pack") || verb == "subtree" && slices.Contains(words, "push"):
		// Wherever it runs, its destination may be the repository or its remote.
		s.report(deny(askOwner, "git push publishes work"))
	}
	if !among(verb, gitReaders) {
		s.unseen = append(s.unseen, dir)
	}
	if verb == "submodule" {
		s.foreach(command{words: words, dir: dir})
	}
	for _, file := range (usage{valued: "--output"}).parse(words[1:]).values("--output") {
		s.report(s.write(actor, join(dir, file)))
	}

	dirs := append([]string{dir}, s.gitDirs...)
	for _, other := range global.values("--git-dir --work-tree") {
		dirs = append(dirs, join(dir, other))
	}
	e := s.effectOf(verb, words[1:], dir)
	// Git itself expands a pathspec with a wildcard or a colon, to files that may be anywhere.
	plain := len(dirs) == 1 && len(e.paths) > 0 && !strings.ContainsAny(strings.Join(e.paths, ""), ":*?[")
	for _, dir := range dirs {
		if e.rewrites && !plain {
			s.report(s.workIn(actor, dir, delegate, never))
		}
		for _, file := range e.paths {
			s.report(s.judge(write{actor: actor, tracks: true}, join(dir, file)))
		}
		if e.records {
			s.report(s.workIn(actor, dir, askOwner, func(repo Repo) bool { return repo.AllowCommit }))
		}
	}
}

// foreach judges the command that "git submodule foreach" would run, as if it ran in c's directory.
func (s *shell) foreach(c command) {
	a := usage{leading: true}.parse(c.args())
	if a.first() != "foreach" {
		return
	}
	a = usage{leading: true}.parse(a.from(1))
	if len(a.operands) == 1 {
		s.child(a.first(), c.dir)
	} else {
		s.program(c.with(a.operands))
	}
}

func (s *shell) effectOf(verb string, args []string, dir string) effect {
	a := usage{}.parse(args)
	switch verb {
	case "commit", "commit-tree", "update-ref", "update-index":
		return effect{records: true}
	case "add", "stage":
		return effect{records: !a.has("-n --dry-run")}
	case "am", "merge", "rebase", "cherry-pick", "revert", "pull", "checkout-index", "read-tree", "filter-branch":
		return effect{rewrites: true}
	case "apply":
		if a.has("--check --stat --numstat --summary") && !a.has("--apply") {
			return effect{}
		}
		return effect{records: a.has("--cached"), rewrites: !a.has("--cached")}
	case "reset":
		return effect{records: true, rewrites: a.has("--hard --merge --keep")}
	case "stash":
		return effect{rewrites: len(args) == 0 || !among(args[0], "list show")}
	case "clean":
		return effect{rewrites: !usage{valued: "-e"}.parse(args).has("-n --dry-run")}
	case "rm", "mv":
		if a.has("--cached") {
			return effect{records: true}
		}
		return effect{records: true, rewrites: true, paths: a.operands}
	case "restore":
		a = usage{valued: "-s --source"}.parse(args)
		if a.has("-S --staged") && !a.has("-W --worktree") {
			return effect{records: true}
		}
		return effect{rewrites: true, paths: a.operands}
	case "switch":
		a = usage{valued: "-c -C --create --force-create"}.parse(args)
		resets := a.has("-C --force-create")
		return effect{records: resets, rewrites: a.has("-f --force --discard-changes") || resets && a.first() != ""}
	case "branch":
		return effect{records: usage{valued: "-u"}.parse(args).has("-D -M -C -f --force")}
	case "checkout":
		return s.effectOfCheckout(args, dir)
	}
	return effect{}
}

// effectOfCheckout tells overwriting files from switching branches, which
// writes no code and loses none.
func (s *shell) effectOfCheckout(args []string, dir string) effect {
	if i := slices.Index(args, "--"); i >= 0 {
		return effect{rewrites: true, paths: args[i+1:]}
	}
	a := usage{valued: "-b -B --orphan"}.parse(args)
	overwrites := a.has("-f -p --force --patch --ours --theirs --pathspec-from-file")
	if overwrites || len(a.operands) > 1 || strings.ContainsAny(a.first(), ":*?["+unknown) {
		return effect{rewrites: true}
	}
	if a.has("-B") {
		return effect{records: true, rewrites: a.first() != ""}
	}
	if exists, _ := s.lookUp(join(dir, a.first())); exists && a.first() != "" {
		return effect{rewrites: true, paths: a.operands}
	}
	return effect{}
}
