// Package lint recognises checks that only run linters, and edits that switch a linter off for a whole
// file. It does no I/O.
package lint

import (
	"path"
	"slices"
	"strings"

	"remit/internal/contract"
	"remit/internal/lazy"
	"remit/internal/lists"
)

// A phrases lists commands by their first words.
type phrases []string

// cut returns the arguments of call, if it begins with one of the phrases.
func (ps phrases) cut(call []string) (args []string, ok bool) {
	for _, p := range ps {
		words := strings.Fields(p)
		if n := len(words); n <= len(call) && path.Base(call[0]) == words[0] && slices.Equal(call[1:n], words[1:]) {
			return call[n:], true
		}
	}
	return nil, false
}

func (ps phrases) has(call []string) bool {
	_, ok := ps.cut(call)
	return ok
}

var (
	linters = phrases{
		"go vet", "go fmt", "gofmt", "gofumpt", "goimports", "golangci-lint", "staticcheck", "revive", "errcheck",
		"ruff", "flake8", "pylint", "pyflakes", "pycodestyle", "mypy", "pyright", "basedpyright", "ty check",
		"black", "isort", "bandit", "eslint", "oxlint", "prettier", "biome", "stylelint", "standard", "xo",
		"deno lint", "deno fmt", "deno check", "cargo clippy", "cargo fmt", "cargo check", "rustfmt",
		"shellcheck", "shfmt", "rubocop", "standardrb", "clang-format", "clang-tidy", "ktlint", "swiftlint",
		"phpcs", "phpstan", "hadolint", "yamllint", "actionlint", "markdownlint", "codespell", "terraform fmt",
	}
	// compilers only check types if they are told to write nothing.
	compilers = phrases{"tsc", "vue-tsc"}
	// wrappers run the rest of their words as a command.
	wrappers = phrases{
		"env", "exec", "time", "xargs", "sh", "bash", "npx", "bunx", "npm exec", "pnpm exec", "pnpm dlx",
		"yarn exec", "yarn dlx", "uvx", "uv run", "uv tool run", "poetry run", "pipenv run", "pdm run",
		"pipx run", "python", "python3", "node", "go tool", "go run", "bundle exec",
	}
	// scripters run one script of package.json, or else a program of a dependency.
	scripters = phrases{"npm", "pnpm", "yarn", "bun"}
	// makers run each target that they are given.
	makers = phrases{"make", "just", "task", "rake", "tox", "nox"}
	// neutral commands neither test nor build.
	neutral = phrases{"cd", "set", "export", "echo", "printf", "test", "[", "true", "exit", "git diff", "git ls-files"}

	// valued lists the options of wrappers, scripters and makers whose value is a word of its own.
	valued = []string{
		"-C", "-f", "--directory", "--dir", "--cwd", "--prefix", "--project", "--filter", "--workspace",
		"--with", "--from", "--group", "--extra", "--python", "--package",
	}

	lintWords = []string{"lint", "linter", "fmt", "format", "formatting", "vet", "typecheck", "style"}
	// otherWords in a name suggest that it does more than lint.
	otherWords = []string{"build", "compile", "generate", "install"}
	testWords  = []string{"test", "tests", "spec", "specs", "e2e", "coverage"}
	runners    = []string{
		"pytest", "unittest", "jest", "vitest", "mocha", "ava", "playwright", "cypress",
		"rspec", "nextest", "gotestsum", "ginkgo", "phpunit", "ctest", "bats",
	}

	letters  = lazy.Regexp(`[A-Z]?[a-z][a-z0-9]*|[A-Z]+`)
	variable = lazy.Regexp(`\$\{?[A-Za-z_]\w*`)
)

// Only reports whether c surely runs no test and builds nothing that a later check
// may need: it lints, checks types or checks formatting.
func Only(c contract.Check) bool {
	calls := lists.Filter(c.Run.Calls(), func(call []string) bool { return !neutral.has(call) })
	// Calls leaves variables unexpanded, and one of them may hold a whole command.
	variables := variable().FindAllString(string(c.Run), -1)
	if slices.ContainsFunc(calls, mayTest) || slices.ContainsFunc(variables, namesTests) {
		return false
	}
	return namesLint(c.Name) || len(calls) > 0 && len(variables) == 0 && lists.All(calls, lints)
}

// mayTest reports whether call mentions tests, other than as the files that a linter reads.
func mayTest(call []string) bool {
	if slices.ContainsFunc(call, func(word string) bool { return slices.Contains(runners, word) }) {
		return true
	}
	return !isLinter(unwrap(call)) && slices.ContainsFunc(call, namesTests)
}

func lints(call []string) bool {
	call = unwrap(call)
	if args, ok := makers.cut(call); ok {
		targets := strings.Split(strings.Join(operands(args), ","), ",")
		return lists.All(targets, namesLint)
	}
	return isLinter(call) || len(call) > 0 && namesLint(path.Base(call[0]))
}

func isLinter(call []string) bool {
	return linters.has(call) || compilers.has(call) && slices.Contains(call, "--noEmit")
}

// unwrap returns the command, or the script of package.json, that call runs in the end.
func unwrap(call []string) []string {
	if args, ok := wrappers.cut(call); ok {
		return unwrap(skipOptions(args))
	}
	if args, ok := scripters.cut(call); ok {
		args = skipOptions(args)
		if script, ok := (phrases{"run", "run-script"}).cut(args); ok {
			args = skipOptions(script)
		}
		return unwrap(args)
	}
	if len(call) == 0 {
		return nil
	}
	// npx and go run take a version after the program's name.
	program, _, _ := strings.Cut(path.Base(call[0]), "@")
	return append([]string{program}, call[1:]...)
}

// skipOptions returns args from the first that is neither an option nor an assignment.
func skipOptions(args []string) []string {
	for len(args) > 0 && (strings.HasPrefix(args[0], "-") || strings.Contains(args[0], "=")) {
		if len(args) > 1 && slices.Contains(valued, args[0]) {
			args = args[1:]
		}
		args = args[1:]
	}
	return args
}

func operands(args []string) (words []string) {
	for args = skipOptions(args); len(args) > 0; args = skipOptions(args[1:]) {
		words = append(words, args[0])
	}
	return words
}

// namesLint reports whether the name of a check, a target or a script suggests that it only lints.
func namesLint(name string) bool {
	lints := mentions(name, lintWords) || linters.has([]string{name}) ||
		mentions(name, []string{"type", "types"}) && mentions(name, []string{"check"})
	return lints && !namesTests(name) && !mentions(name, otherWords)
}

func namesTests(name string) bool { return mentions(name, testWords) || mentions(name, runners) }

// mentions reports whether one of words is a part of name, as "lint" is of "ci:lint-go" and of "lintAll".
func mentions(name string, words []string) bool {
	return slices.ContainsFunc(letters().FindAllString(name, -1), func(part string) bool {
		return slices.Contains(words, strings.ToLower(part))
	})
}
