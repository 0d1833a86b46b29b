package opencode

import (
	"cmp"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"

	"remit/internal/redact"
)

var (
	credentialField    = regexp.MustCompile(`(?i)(key|key_?id|token|secret|password|credentials?|auth|authorization|cookie)$`)
	credentialVariable = regexp.MustCompile(`_(KEY|APIKEY|KEY_ID|TOKEN|SECRET|PAT)$|_BEARER_TOKEN_`)
)

// placeholders fill the key field for servers that need no key. They are
// ordinary words too, which must not be hidden or hold up a change.
var placeholders = []string{
	"", "dummy", "empty", "lm-studio", "lmstudio", "local", "none", "not-needed", "ollama", "placeholder", "public", "test", "unused",
}

func isCredentialVariable(name string) bool { return credentialVariable.MatchString(name) }

// Secrets returns the credentials in the user's settings, logins, environment
// and cloud SDK files, for any provider.
//
// Each call reads the logins again, because OpenCode rotates tokens while it
// runs; those seen at loading are kept too.
func (a Account) Secrets() []string {
	logins, _ := a.readLogins() // a rewrite in progress leaves the known ones
	secrets := slices.Concat(a.secrets, loginSecrets(logins))
	for name, value := range a.env {
		if isCredentialVariable(name) || strings.HasSuffix(name, "_BASE_URL") {
			secrets = append(secrets, redact.FromEnviron([]string{name + "=" + value})...)
		}
	}
	for name, usual := range credentialFiles {
		if text, err := os.ReadFile(cmp.Or(a.env[name], within(a.env["HOME"], usual))); err == nil {
			secrets = append(secrets, redact.FromFile(text)...)
		}
	}
	for _, config := range a.settings.Providers {
		// OpenCode takes a provider's only variable for its key, whatever the name.
		if names := decode[[]string](config["env"]); len(names) == 1 {
			secrets = append(secrets, a.env[names[0]])
		}
	}
	secrets = slices.DeleteFunc(secrets, func(s string) bool { return slices.Contains(placeholders, strings.ToLower(s)) })
	slices.Sort(secrets)
	return slices.Compact(secrets)
}

func loginSecrets(logins map[string]login) []string {
	var secrets []string
	for _, l := range logins {
		secrets = append(secrets, l.Token, l.Access, l.Refresh)
		if l.Type != "wellknown" { // whose key is the name of a variable
			secrets = append(secrets, l.Key)
		}
	}
	return secrets
}

// configSecrets returns the credentials in the value of a field, at any depth.
func configSecrets(field string, value json.RawMessage) []string {
	text := decode[string](value)
	secrets := redact.FromEnviron([]string{"URL=" + text})
	if text != "" && credentialField.MatchString(field) {
		secrets = append(secrets, text)
		if _, token, ok := strings.Cut(text, " "); ok && strings.HasSuffix(strings.ToLower(field), "authorization") {
			secrets = append(secrets, token)
		}
	}
	for name, member := range decode[object](value) {
		secrets = append(secrets, configSecrets(name, member)...)
	}
	for _, element := range decode[[]json.RawMessage](value) {
		secrets = append(secrets, configSecrets(field, element)...)
	}
	return secrets
}
