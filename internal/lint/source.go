package lint

import (
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/lazy"
)

// A language says how its files switch a linter off.
type language struct {
	names []string
	// tokens matches each comment and each string, so that neither is looked for within the other.
	tokens lazy.Pattern
	// These match the comments that switch a linter off for the whole file. An anywhere comment counts
	// in any position, and a leading comment only above all code. A margin comment counts at the start
	// of a line, unless a later enable comment undoes it.
	anywhere, leading, margin, enable lazy.Pattern
}

// Each token also matches without its closing delimiter. Otherwise the search for a missing one would
// be repeated from each opening, in quadratic time.
const (
	slashes  = `//.*|/\*(?s:.*?)(?:\*/|$)`
	hash     = `#.*`
	quoted   = `|"(?:[^"\\\n]|\\(?s:.))*"?|'(?:[^'\\\n]|\\.)*'?`
	longText = `|"(?:[^"\\]|\\(?s:.))*"?`

	// exemptLine marks a Go file that linters pass over: a generated one, or one that is never built.
	exemptLine = `^// Code generated .* DO NOT EDIT\.|^//go:build\s+ignore\s*$`
)

var (
	re     = lazy.Regexp
	exempt = re(exemptLine)
	// linterName matches the first word of a comment.
	linterName = re(`\w+`)
	shebang    = re(`^#!.*\b(ba|da|k|z)?sh\b`)

	shell = language{
		names:   []string{"*.sh", "*.bash", "*.bats"},
		tokens:  re(hash + quoted),
		leading: re(`^#\s*shellcheck\s.*\bdisable=`),
	}
	languages = []language{shell, {
		names:    []string{"*.go"},
		tokens:   re(slashes + quoted + "|`[^`]*`?"),
		anywhere: re(`^//lint:file-ignore\b`),
		leading:  re(`^//\s*(nolint|revive:disable(:|\s|$))|` + exemptLine),
	}, {
		names:  []string{"*.py", "*.pyi"},
		tokens: re(hash + `|"""(?s:.*?)(?:"""|$)|'''(?s:.*?)(?:'''|$)` + quoted),
		margin: re(`^#\s*((?i:(flake8|ruff)[:=]\s*noqa)|pylint:\s*disable(-all|\s*=)|fmt:\s*off|` +
			`mypy:.*(ignore[-_]errors|disable[-_]error[-_]code)|pyright:.*(basic|=\s*(false|none)))`),
		enable:   re(`^#\s*(pylint:\s*enable|fmt:\s*on)`),
		anywhere: re(`^#\s*(pylint:\s*skip-file|isort:\s*skip_file)`),
		leading:  re(`^#\s*type:\s*ignore`),
	}, {
		names:  []string{"*.[jt]s", "*.[cm][jt]s", "*.[jt]sx", "*.vue", "*.svelte", "*.css", "*.scss", "*.less"},
		tokens: re(slashes + quoted + "|`(?:[^`\\\\]|\\\\(?s:.))*`?"),
		anywhere: re(`^/\*\s*eslint\s[^*]*:[\s\["']*(off|0)\b|` +
			`^/[/*]+\s*(@ts-nocheck|biome-ignore-all|deno-(lint|fmt)-ignore-file)\b`),
		margin: re(`^(/\*\s*eslint|/[/*]\s*(oxlint|stylelint))-disable(\s|\*|$)`),
		enable: re(`^/[/*]\s*(es|ox|style)lint-enable`),
	}, {
		names: []string{"*.rs"},
		// An inner attribute is read as a comment is. A lone ' begins a lifetime.
		tokens: re(`#!\[[^\]]*\]?|` + slashes + `|r#+"(?s:.*?)(?:"#+|$)|'\\?.'` + longText),
		margin: re(`^#!\[(cfg_attr\((?s:.*))?(allow\(|expect\(|rustfmt::skip)`),
	}, {
		names:  []string{"*.rb", "*.rake"},
		tokens: re(hash + quoted),
		margin: re(`^#\s*(rubocop|standard)\s*:\s*(disable|todo)\b`),
		enable: re(`^#\s*(rubocop|standard)\s*:\s*enable\b`),
	}, {
		names:  []string{"*.[ch]", "*.cc", "*.[ch]pp", "*.swift"},
		tokens: re(slashes + quoted),
		margin: re(`^/[/*]\s*(clang-format off|swiftlint:disable\s)`),
		enable: re(`^/[/*]\s*(clang-format on|swiftlint:enable\s)`),
	}}
)

func languageOf(p change.Path, text string) (language, bool) {
	if i := slices.IndexFunc(languages, func(l language) bool { return p.Named(l.names) }); i >= 0 {
		return languages[i], true
	}
	return shell, !p.IsProse() && shebang().MatchString(text)
}

// marks returns the suppressions in a source file, in the order of their lines.
func (l language) marks(text string) []mark {
	var found, open []mark
	line, end, leading := 1, 0, true
	for _, span := range l.tokens().FindAllStringIndex(text, -1) {
		code, token := text[end:span[0]], text[span[0]:span[1]]
		line += strings.Count(code, "\n")
		leading = leading && strings.TrimSpace(code) == ""
		atMargin := span[0] == 0 || text[span[0]-1] == '\n'
		m := mark{line: line, text: token}
		switch {
		case matches(l.anywhere, token), leading && matches(l.leading, token):
			found = append(found, m)
		case atMargin && matches(l.margin, token):
			open = append(open, m.split()...)
		case matches(l.enable, token):
			open = withoutLast(open, linterName().FindString(token))
		}
		line += strings.Count(token, "\n")
		end = span[1]
	}
	found = append(found, open...)
	slices.SortStableFunc(found, func(a, b mark) int { return a.line - b.line })
	return found
}

var (
	rustList = re(`(?s)^#!\[.*?\b(allow|expect)\((.*)`)
	// rustLint captures a lint's name in that list. It also matches comments, strings and "reason =",
	// to skip them.
	rustLint = re(slashes + longText + `|reason\s*=|([\w:]+)`)
)

// split returns a mark for each lint that a Rust attribute lists, so that editing the list reports
// only the added names. Any other mark is returned as it is.
func (m mark) split() (marks []mark) {
	list := rustList().FindStringSubmatch(m.text)
	if list == nil {
		return []mark{m}
	}
	for _, name := range rustLint().FindAllStringSubmatch(list[2], -1) {
		if name[1] != "" {
			marks = append(marks, mark{line: m.line, text: "#![" + list[1] + "(" + name[1] + ")]"})
		}
	}
	return marks
}

// withoutLast removes the last of marks that addresses the given linter.
func withoutLast(marks []mark, linter string) []mark {
	const farthest = 100 // This keeps the search of a long file linear.
	for i := len(marks) - 1; i >= max(0, len(marks)-farthest); i-- {
		if linterName().FindString(marks[i].text) == linter {
			return slices.Delete(marks, i, i+1)
		}
	}
	return marks
}

func matches(pattern lazy.Pattern, text string) bool {
	return pattern != nil && pattern().MatchString(text)
}
