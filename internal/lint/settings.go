package lint

import (
	"slices"
	"strings"

	"remit/internal/change"
)

var (
	ignoreFiles = []string{
		".eslintignore", ".prettierignore", ".stylelintignore", ".markdownlintignore", ".semgrepignore",
	}
	settingsFiles = []string{
		".golangci.*", "staticcheck.conf", "revive.toml", "ruff.toml", ".ruff.toml", ".flake8", "pylintrc", ".pylintrc",
		"mypy.ini", ".mypy.ini", "pyrightconfig.json", ".isort.cfg", ".eslintrc", ".eslintrc.*", "eslint.config.*",
		".oxlintrc.json", ".prettierrc", ".prettierrc.*", "prettier.config.*", "biome.json", "biome.jsonc",
		".stylelintrc", ".stylelintrc.*", "stylelint.config.*", "clippy.toml", ".clippy.toml", "rustfmt.toml",
		".rustfmt.toml", ".shellcheckrc", ".rubocop.yml", ".rubocop_todo.yml", ".standard.yml", ".clang-tidy",
		".swiftlint.yml", ".yamllint", ".yamllint.*", ".markdownlint.*", ".hadolint.y*ml",
	}
	// sharedFiles hold linters' settings among others.
	sharedFiles = []string{"pyproject.toml", "setup.cfg", "tox.ini", "Cargo.toml", "package.json"}

	linterSection = re(`^ (tool\.)?(ruff|flake8|pylint|pycodestyle|mypy|(based)?pyright|black|isort|` +
		`(workspace\.)?lints|eslintConfig|eslintIgnore|prettier|stylelint|xo|standard)\b`)
	header = re(`^\[+([\w.,*"' :-]+)\]+$`)
	keyed  = re(`^[-{\s]*["']?([\w@/.*-]+)["']?\s*[:=(]`)
	// excluding matches the names of settings that list what is not checked.
	excluding = re(`(?i)(^|[ .]|(extend|file|global|eslint)[_-]?)(ignore|exclu[ds]|disable|skip|suppress)`)
	// off matches a line that switches something off by its value.
	off = re(`(?i)[:=][\s\[]*["']?(off|allow)["']?\s*([,\]}]|$)|\b(default|typeCheckingMode)\W+none\b|` +
		`\b(enabled?|recommended|strict\w*|(report|warn_|disallow_|check_)\w+)["']?\s*[:=]\s*["']?(false|none)\b`)
	// offRule matches the same among the rules of ESLint and stylelint.
	offRule = re(`:[\s\[]*(0|null)\s*([,\]}]|$)`)
	// empty matches a line that only opens or closes a list, or that declines to exclude.
	empty = re(`(?i)^[\[\]{}(),;\s]*$|[:=(][\s\[\]{}(),|>]*$|[:=]\s*false,?$`)
)

// Configures reports whether p's name marks it as a linter's settings or its ignore file.
func Configures(p change.Path) bool { return p.Named(ignoreFiles) || p.Named(settingsFiles) }

// entries returns what an ignore file leaves out.
func entries(text string) (found []mark) {
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' && line[0] != '!' {
			found = append(found, mark{line: i + 1, text: line})
		}
	}
	return found
}

// A scope is a section or a setting, which holds the lines that are indented further.
type scope struct {
	indent int
	// path lists the names of the enclosing scopes and then this one's, each after a space.
	path string
}

// maxPath bounds a scope's path, so that deep nesting costs no more than its length.
const maxPath = 200

// settings returns the lines that ignore, exclude or switch off something. In a shared file, it looks
// only at linters' sections. It goes by headings and indentation, and so reads TOML, INI, YAML, JSON
// and JavaScript alike.
func settings(text string, shared bool) (found []mark) {
	scopes := []scope{{indent: -1}}
	for i, raw := range strings.Split(text, "\n") {
		line := uncommented(raw)
		if line == "" {
			continue
		}
		if section := header().FindStringSubmatch(line); section != nil && raw[0] == '[' {
			scopes = []scope{{-1, " " + section[1]}}
			continue
		}
		indent := len(raw) - len(strings.TrimLeft(raw, " \t"))
		if strings.HasPrefix(line, "- ") {
			// The items of a YAML list need not be indented.
			indent++
		}
		scopes = slices.DeleteFunc(scopes, func(s scope) bool { return s.indent >= indent })
		path := scopes[len(scopes)-1].path
		if key := keyed().FindStringSubmatch(line); key != nil {
			path += " " + key[1]
			scopes = append(scopes, scope{indent, path[:min(len(path), maxPath)]})
		}
		if (!shared || linterSection().MatchString(path)) && silences(path, line) {
			found = append(found, mark{i + 1, line, path})
		}
	}
	return found
}

func silences(path, line string) bool {
	return off().MatchString(line) ||
		strings.Contains(path, " rules") && offRule().MatchString(line) ||
		excluding().MatchString(path) && !empty().MatchString(line)
}

var comment = re(`^\s*(#|;|//).*|\s(#|//)\s.*`)

func uncommented(line string) string { return strings.TrimSpace(comment().ReplaceAllString(line, "")) }
