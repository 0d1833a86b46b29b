package redact

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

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

// FromVariables returns the credentials in the named variables, which a user
// chose to pass on. Unlike [FromEnviron] it takes any value for one, unless
// the name is not secret-like and the value is plainly harmless: a lone word,
// a number, a path, a host, or a URL without a password.
func FromVariables(environ, names []string) []string {
	var secrets []string
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if !slices.Contains(names, name) {
			continue
		}
		found := fromSetting(name, value)
		if len(found) > 0 || !harmless(value) {
			secrets = append(append(secrets, value), found...)
		}
	}
	return distinct(secrets)
}

var (
	// assignment matches name=value and name: value, with or without quotes.
	assignment    = regexp.MustCompile(`([\w.-]+)["']?[ \t]*[=:][ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s/{\[:][^\r\n]*|/[^/\r\n][^\r\n]*))`)
	netrcPassword = regexp.MustCompile(`(?:^|\s)password\s+(?:"([^"]*)"|([^\s=:]\S*))`)
	comment       = regexp.MustCompile(`\s+#.*`)
	reference     = regexp.MustCompile(`^\$(?:\{.*\}|[A-Z_]+)$`)
)

// FromFile returns the credentials in the text of a file such as .env,
// .npmrc, .netrc, pip.conf or Cargo's credentials.toml.
func FromFile(text []byte) []string {
	s := string(text)
	secrets := urlSecrets(s)
	for _, m := range assignment.FindAllStringSubmatch(s, -1) {
		name, value := m[1], strings.TrimSpace(m[2]+m[3]+comment.ReplaceAllString(m[4], ""))
		if !secretName(name) || isPath(value) || reference.MatchString(value) {
			continue
		}
		secrets = append(secrets, value, unescape(value), strings.TrimPrefix(value, "Bearer "))
		// npm and Docker keep "user:password" in base64.
		if login, err := base64.StdEncoding.DecodeString(value); err == nil && strings.Trim(name, "_") == "auth" {
			_, password, _ := strings.Cut(string(login), ":")
			secrets = append(secrets, password)
		}
	}
	if netrcEntry.MatchString(s) {
		for _, m := range netrcPassword.FindAllStringSubmatch(s, -1) {
			secrets = append(secrets, m[1]+m[2])
		}
	}
	return distinct(secrets)
}

var (
	netrcEntry = regexp.MustCompile(`(?m)^\s*(?:machine\s+[^\s=]|default\s+(?:login|password))`)
	unescape   = strings.NewReplacer(`\n`, "\n", `\"`, `"`, `\\`, `\`).Replace
)

func fromSetting(name, value string) []string {
	secrets := urlSecrets(value)
	if secretName(name) && !isPath(value) {
		secrets = append(secrets, value)
	}
	return secrets
}

var (
	urlLogin     = regexp.MustCompile(`://([^\s:/?#]*)(?::([^\s/?#]*))?@`)
	urlParameter = regexp.MustCompile(`[?&;]([\w-]+)=([^\s&;#"']+)`)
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
		if secret == "" || reference.MatchString(secret) {
			return
		}
		secrets = append(secrets, secret)
		if decoded, err := url.PathUnescape(secret); err == nil {
			secrets = append(secrets, decoded)
		}
	}
	for _, m := range urlLogin.FindAllStringSubmatch(text, -1) {
		if user, password := m[1], m[2]; password == "" && len(user) >= minToken {
			add(user)
		} else {
			add(password)
		}
	}
	for _, m := range urlParameter.FindAllStringSubmatch(text, -1) {
		if secretName(m[1]) {
			add(m[2])
		}
	}
	return secrets
}

// distinct sorts secrets, and drops repeats and those too short to look for.
func distinct(secrets []string) []string {
	secrets = slices.DeleteFunc(secrets, func(s string) bool { return len(s) < minSecret })
	slices.Sort(secrets)
	return slices.Compact(secrets)
}
