package opencode

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"remit/internal/environ"
	"remit/internal/fault"
	"remit/internal/job"
)

// An Account is the part of the user's own OpenCode setup that Remit borrows:
// providers, models and logins. Plugins, agents, MCP servers and permissions
// are left behind.
type Account struct {
	env      environment
	settings settings
	logins   map[string]login
	secrets  []string // as found when the account was loaded
}

// settings are the fields of OpenCode's configuration that carry over.
type settings struct {
	Model     job.Model         `json:"model"`
	Providers map[string]object `json:"provider"`
	Enabled   []string          `json:"enabled_providers"`
	Disabled  []string          `json:"disabled_providers"`
}

// A login is a provider's entry in auth.json.
type login struct {
	Type    string `json:"type"`
	Key     string `json:"key"`
	Token   string `json:"token"`
	Access  string `json:"access"`
	Refresh string `json:"refresh"`

	text json.RawMessage // the whole entry
}

// LoadAccount reads the account of the user whose environment is given. It
// merges the same sources as OpenCode, in the same order, except for a
// repository's own. An error names the file and line, never their content.
func LoadAccount(env []string) (Account, error) {
	a := Account{env: environ.Map(env)}
	sources, err := a.env.configSources()
	if err != nil {
		return Account{}, err
	}
	merged := json.RawMessage("{}")
	for _, source := range sources {
		layer, err := source.parse(a.env)
		if err != nil {
			return Account{}, err
		}
		a.secrets = append(a.secrets, configSecrets("", layer)...)
		merged = merge(merged, layer)
	}
	if err := json.Unmarshal(merged, &a.settings); err != nil {
		return Account{}, fault.New(fault.InvalidConfig, "OpenCode's configuration files contradict each other: %w", err).WithHint(fixConfig)
	}
	if a.logins, err = a.readLogins(); err != nil {
		return Account{}, err
	}
	a.secrets = append(a.secrets, loginSecrets(a.logins)...)
	return a, nil
}

// Files lists the files that may hold the account's credentials,
// which a sandbox must hide wherever they are.
func (a Account) Files() []string {
	files := append(a.env.configFiles(), a.authFile())
	for name := range credentialFiles {
		files = append(files, a.env[name])
	}
	return slices.DeleteFunc(files, func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || !info.Mode().IsRegular() || !filepath.IsAbs(path)
	})
}

func (a Account) authFile() string {
	return a.env.xdgFile("XDG_DATA_HOME", ".local/share", "auth.json")
}

func (a Account) readLogins() (map[string]login, error) {
	src := source{name: authContent, text: []byte(a.env[authContent])}
	if len(src.text) == 0 {
		var err error
		if src, err = readSource(a.authFile()); err != nil {
			return nil, err
		}
	}
	// OpenCode rewrites the file in place, so it is empty for a moment.
	if len(bytes.TrimSpace(src.text)) == 0 {
		return nil, nil
	}
	var logins map[string]login
	if err := json.Unmarshal(src.text, &logins); err != nil {
		return nil, src.invalid(err).WithHint("repair it, or remove it and run opencode auth login")
	}
	for provider, text := range decode[object](src.text) {
		l := logins[provider]
		l.text = text
		logins[provider] = l
	}
	return logins, nil
}

func (a Account) enabled(provider string) bool {
	s := a.settings
	return !slices.Contains(s.Disabled, provider) && (s.Enabled == nil || slices.Contains(s.Enabled, provider))
}
