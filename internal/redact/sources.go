package redact

import (
	"encoding/base64"
	"net/url"
	"os"
	"slices"
	"strings"

	"remit/internal/lazy"
	"remit/internal/lists"
)

// A Source is a variable or a file, with the credentials that it holds.
type Source struct {
	// Name is safe to show, such as "the variable NPM_TOKEN".
	Name    string
	Secrets []string
}

// Variable returns a source for the named environment variable.
func Variable(name string, secrets ...string) Source { return Source{"the variable " + name, secrets} }

// File returns a source for the file at path.
func File(path string, secrets ...string) Source { return Source{"the file " + path, secrets} }

// Secrets returns the secrets of all sources that are worth looking for, sorted and without repeats.
func Secrets(sources []Source) []string {
	var secrets []string
	for _, s := range sources {
		secrets = append(secrets, s.Secrets...)
	}
	return distinct(secrets)
}

// Variables returns a source for each variable of environ that holds a credential. All variables
// are judged as by [FromEnviron], and the named ones also as by [FromVariables].
func Variables(environ, named []string) []Source {
	var sources []Source
	for i, entry := range environ {
		name, _, _ := strings.Cut(entry, "=")
		if secrets := append(FromEnviron(environ[i:i+1]), FromVariables(environ[i:i+1], named)...); len(secrets) > 0 {
			sources = append(sources, Variable(name, secrets...))
		}
	}
	return sources
}

// FromEnviron returns the credentials in an environment: the values of
// secret-like names, unless they are paths, and the passwords in any URL.
func FromEnviron(environ []string) []string {
	var secrets []string
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		secrets = append(secrets, fromSetting(name, value)...)
	}
	return distinct(secrets)
}

// FromVariables returns the credentials in the named variables, which a user chose to pass on. Unlike
// [FromEnviron], it treats any value as a credential, unless the name is not secret-like and the value is
// plainly harmless: a lone word, a number, a path, a host, or a URL without a password.
func FromVariables(environ, names []string) []string {
	var secrets []string
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if !slices.Contains(names, name) {
			continue
		}
		found := fromSetting(name, value)
		if len(found) > 0 || !harmless(value) && !namesField(name, value) {
			secrets = append(append(secrets, value), found...)
		}
	}
	return distinct(secrets)
}

var (
	// assignment matches up to the value in name=value and name: value.
	assignment = lazy.Regexp(`([\w.-]+)["']?[ \t]*[=:][ \t]*`)
	assigned   = lazy.Regexp(`^(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s{\[][^\r\n]*?)(?:[ \t]+#|[\r\n]|$))`)
	// reference matches a value that only names a variable.
	reference     = lazy.Regexp(`^\$(?:\{.*\}|[A-Z_]+)$`)
	netrcEntry    = lazy.Regexp(`(?m)^\s*(?:machine\s+[^\s=]|default\s+(?:login|password))`)
	netrcPassword = lazy.Regexp(`(?:^|\s)password\s+(?:"([^"]*)"|(\S+))`)

	unescape = strings.NewReplacer(`\n`, "\n", `\"`, `"`, `\\`, `\`).Replace
)

// FromFile returns the credentials in the text of a file such as .env,
// .npmrc, .netrc, pip.conf or Cargo's credentials.toml.
func FromFile(text []byte) []string {
	s := string(text)
	secrets := urlSecrets(s)
	for _, at := range assignment().FindAllStringSubmatchIndex(s, -1) {
		if name, rest := s[at[2]:at[3]], s[at[1]:]; secretName(name) {
			secrets = append(secrets, fromAssignment(name, rest)...)
		}
	}
	if netrcEntry().MatchString(s) {
		for _, m := range netrcPassword().FindAllStringSubmatch(s, -1) {
			secrets = append(secrets, m[1]+m[2])
		}
	}
	return distinct(secrets)
}

// FromPath is [FromFile] for the file at path. A directory has none, and neither
// has a file that cannot be read or is too large to be settings.
func FromPath(path string) []string {
	const maxSettings = 1 << 20
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxSettings {
		return nil
	}
	text, _ := os.ReadFile(path)
	return FromFile(text)
}

// fromAssignment returns the value at the start of rest, and any credential that is encoded within it.
func fromAssignment(name, rest string) []string {
	m := assigned().FindStringSubmatch(rest)
	if m == nil {
		return nil
	}
	value := strings.TrimSpace(m[1] + m[2] + m[3])
	if isPath(value) || reference().MatchString(value) || namesField(name, value) {
		return nil
	}
	secrets := []string{value, unescape(value), strings.TrimPrefix(value, "Bearer ")}
	// npm and Docker keep "user:password" in base64.
	if login, err := base64.StdEncoding.DecodeString(value); err == nil && strings.Trim(name, "_") == "auth" {
		_, password, _ := strings.Cut(string(login), ":")
		secrets = append(secrets, password)
	}
	return secrets
}

func fromSetting(name, value string) []string {
	secrets := urlSecrets(value)
	if secretName(name) && !isPath(value) && !namesField(name, value) {
		secrets = append(secrets, value)
	}
	return secrets
}

var (
	urlLogin     = lazy.Regexp(`://([^\s:/?#]*)(?::([^\s/?#]*))?@`)
	urlParameter = lazy.Regexp(`[?&;]([\w-]+)=([^\s&;#"']+)`)
)

// urlSecrets returns the passwords of the URLs in text, as written and decoded.
func urlSecrets(text string) []string {
	// A token may stand in for the user's name, and is longer than one.
	const minToken = 20
	if !strings.Contains(text, "://") {
		return nil
	}
	var secrets []string
	add := func(secret string) {
		if secret == "" || reference().MatchString(secret) {
			return
		}
		secrets = append(secrets, secret)
		if decoded, err := url.PathUnescape(secret); err == nil {
			secrets = append(secrets, decoded)
		}
	}
	for _, m := range urlLogin().FindAllStringSubmatch(text, -1) {
		switch user, password := m[1], m[2]; {
		case len(user) >= minToken && (password == "" || password == "x-oauth-basic"):
			add(user)
		case password == user:
			// Hiding a stock login such as postgres:postgres would hide the word everywhere.
		default:
			add(password)
		}
	}
	for _, m := range urlParameter().FindAllStringSubmatch(text, -1) {
		if secretName(m[1]) {
			add(m[2])
		}
	}
	return secrets
}

// distinct sorts secrets, and drops repeats and those not worth looking for.
func distinct(secrets []string) []string {
	secrets = slices.DeleteFunc(secrets, func(s string) bool { return len(s) < minSecret || isPlaceholder(s) })
	slices.Sort(secrets)
	return slices.Compact(secrets)
}

var (
	// word splits SNAKE_CASE, kebab-case and camelCase alike.
	word = lazy.Regexp(`[A-Z]?[a-z]+|[A-Z]+`)
	// secretWord also matches names that are run together, like PGPASSWORD.
	secretWord = lazy.Regexp(`^(?:(?:API|ACCESS|SECRET|PRIVATE)?KEYS?|` +
		`\w*(?:TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE)|PASS|CREDENTIALS?|AUTH|AUTHORIZATION|PAT)$`)
	// settingWords end the names of settings about a credential.
	settingWords = []string{
		"FILE", "PATH", "DIR", "SOCK", "SOCKET", "URL", "URI", "ENDPOINT", "HOST", "DOMAIN", "NAME", "USER", "USERNAME",
		"TYPE", "METHOD", "MODE", "PROVIDER", "HELPER", "COMMAND", "STORE", "BACKEND", "ALGORITHM",
		"ENABLED", "TIMEOUT", "TTL", "EXPIRY", "EXPIRATION", "LIMIT", "LENGTH", "PREFIX", "BINDINGS",
	}
)

// secretName reports whether name suggests that its value is a credential.
func secretName(name string) bool {
	words := lists.Map(word().FindAllString(name, -1), strings.ToUpper)
	// PWD alone is the working directory.
	secret := slices.ContainsFunc(words, secretWord().MatchString) || len(words) > 1 && words[len(words)-1] == "PWD"
	// GIT_CONFIG_KEY_0 holds the name of a git setting.
	public := slices.Contains(words, "PUBLIC") || strings.HasPrefix(name, "GIT_CONFIG_KEY_")
	return secret && !public && !slices.Contains(settingWords, words[len(words)-1])
}

// guardedKey matches the name of a key that is known to guard something.
var guardedKey = lazy.Regexp(`(?i)(?:^|API|ACCESS|SECRET|PRIVATE|SIGNING|CRYPTION|MASTER)[_.-]?KEY`)

// namesField reports whether a setting is like SORT_KEY=created_at: its value
// is made of words, and its name is secret-like only for the word KEY.
func namesField(name, value string) bool {
	keyless := strings.NewReplacer("KEY", "", "Key", "", "key", "").Replace(name)
	return secretName(name) && !secretName(keyless) && !guardedKey().MatchString(name) && wordsOf(value) != nil
}

var (
	pathStart = lazy.Regexp(`^(?:~|\.{0,2})/`)
	// base64Key matches a random key that happens to begin with a slash.
	base64Key = lazy.Regexp(`^[[:alnum:]+/]{20,}=*$`)

	plainValue = lazy.Regexp(`^(?:` + strings.Join([]string{
		`[A-Za-z]?[a-z]{1,15}(?:[_-][a-z]{1,15}){0,2}(?:[_-]\d{1,2})?|[A-Z]{1,16}`, // a word or a short name
		`[-+v]?[\d.]{1,16}`,                              // a number or a version
		`[a-z]{2}_[A-Z]{2}\.[\w-]+`,                      // a locale
		`(?:[a-z\d-]+\.)+[a-z]{2,12}|[a-z\d.-]+:\d{1,5}`, // a host
		`[a-z.][a-z\d_.-]{0,20}(?:/[a-z\d_.-]{1,20})+/?`, // a relative path
		`[a-z][a-z\d+.:-]*://[^/\s]*(?:/[^/\s]{0,23})*`,  // a URL, unless a token is its path
	}, "|") + `)$`)
)

func isPath(value string) bool {
	random := base64Key().MatchString(value) && strings.ContainsAny(value, "0123456789+=") &&
		value != strings.ToLower(value) && strings.Count(value, "/") <= len(value)/10
	return pathStart().MatchString(value) && !random
}

// harmless reports whether value is plainly no credential, once it is known
// to hold no URL with a password.
func harmless(value string) bool { return isPath(value) || plainValue().MatchString(value) }
