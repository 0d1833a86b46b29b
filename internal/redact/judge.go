package redact

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// word splits SNAKE_CASE, kebab-case and camelCase alike.
	word = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
	// secretWord also matches names that are run together, like PGPASSWORD.
	secretWord = regexp.MustCompile(`^(?:(?:API|ACCESS|SECRET|PRIVATE)?KEYS?|\w*(?:TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE)|PASS|CREDENTIALS?|AUTH|AUTHORIZATION|PAT)$`)
	// settingWords end the names of settings about a credential.
	settingWords = []string{
		"FILE", "PATH", "DIR", "SOCK", "SOCKET", "URL", "URI", "ENDPOINT", "HOST", "DOMAIN", "NAME", "USER", "USERNAME",
		"TYPE", "METHOD", "MODE", "PROVIDER", "HELPER", "COMMAND", "STORE", "BACKEND", "ALGORITHM",
		"ENABLED", "TIMEOUT", "TTL", "EXPIRY", "EXPIRATION", "LIMIT", "LENGTH", "PREFIX", "BINDINGS",
	}
)

// secretName reports whether name suggests that its value is a credential.
func secretName(name string) bool {
	words := word.FindAllString(name, -1)
	for i, w := range words {
		words[i] = strings.ToUpper(w)
	}
	// PWD alone is the working directory.
	secret := slices.ContainsFunc(words, secretWord.MatchString) || len(words) > 1 && words[len(words)-1] == "PWD"
	// GIT_CONFIG_KEY_0 holds the name of a git setting.
	public := slices.Contains(words, "PUBLIC") || strings.HasPrefix(name, "GIT_CONFIG_KEY_")
	return secret && !public && !slices.Contains(settingWords, words[len(words)-1])
}

var (
	pathStart = regexp.MustCompile(`^(?:~|\.{0,2})/`)
	// base64Key matches a random key that happens to begin with a slash.
	base64Key = regexp.MustCompile(`^[[:alnum:]+/]{20,}=*$`)

	plainValue = regexp.MustCompile(`^(?:` + strings.Join([]string{
		`[A-Za-z]?[a-z]{1,15}(?:[_-][a-z]{1,15}){0,2}(?:[_-]\d{1,2})?|[A-Z]{1,16}`, // a word or a short name
		`[-+v]?[\d.]{1,16}`,                              // a number or a version
		`[a-z]{2}_[A-Z]{2}\.[\w-]+`,                      // a locale
		`(?:[a-z\d-]+\.)+[a-z]{2,12}|[a-z\d.-]+:\d{1,5}`, // a host
		`[a-z.][a-z\d_.-]{0,20}(?:/[a-z\d_.-]{1,20})+/?`, // a relative path
		`[a-z][a-z\d+.:-]*://[^/\s]*(?:/[^/\s]{0,23})*`,  // a URL, unless a token is its path
	}, "|") + `)$`)
)

func isPath(value string) bool {
	random := base64Key.MatchString(value) && strings.ContainsAny(value, "0123456789+=") &&
		value != strings.ToLower(value) && strings.Count(value, "/") <= len(value)/10
	return pathStart.MatchString(value) && !random
}

// harmless reports whether value is plainly no credential, once it is known
// to hold no URL with a password.
func harmless(value string) bool { return isPath(value) || plainValue.MatchString(value) }
