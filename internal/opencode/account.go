package opencode

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"remit/internal/environ"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/redact"
)

// An Account is the part of the user's own OpenCode setup, of either version, that Remit
// borrows: providers, models, logins and instructions. [Account.LeftOut] names the rest.
type Account struct {
	env environment
	// sources are the user's settings files, lowest priority first. managed are an
	// administrator's, and outrank them.
	sources, managed []source
	// complete is true once the settings that come with a login have been fetched.
	complete bool

	settings settings
	// layers has each source as it was parsed, and merged is the result of merging them in order.
	layers  []object
	merged  object
	logins  map[string]login
	secrets []redact.Source // as found when the account was loaded
}

// settings are the fields of OpenCode's configuration without which no model can be chosen.
type settings struct {
	Model     job.Model         `json:"model"`
	Providers map[string]object `json:"provider"`
	Enabled   []string          `json:"enabled_providers"`
	Disabled  []string          `json:"disabled_providers"`
}

// LoadAccount reads the account of the user whose environment is given. It merges the same
// sources as OpenCode, in the same order, except for a repository's own and for those that
// [Account.Complete] fetches. An error names the file and line, never their content.
func LoadAccount(env []string) (a Account, err error) {
	a.env = environ.Map(env)
	if a.logins, err = a.readLogins(); err != nil {
		return Account{}, err
	}
	for _, l := range a.logins {
		if l.Type == wellKnown && l.Key != "" {
			a.env[l.Key] = l.Token
		}
	}
	if a.sources, err = readSources(a.env.configFiles()); err != nil {
		return Account{}, err
	}
	a.sources = append(a.sources, source{name: configContent, text: []byte(a.env[configContent])})
	// If the user cannot read these files, their own OpenCode does without them too.
	a.managed, _ = readSources(managedFiles())
	return a.withSettings(nil)
}

func readSources(paths []string) (sources []source, err error) {
	for _, path := range paths {
		src, err := readSource(path)
		if err != nil {
			return nil, err
		}
		if len(src.text) > 0 {
			sources = append(sources, src)
		}
	}
	return sources, nil
}

// withSettings returns a with its settings parsed and merged: first remote, then the
// user's sources, then the managed ones.
func (a Account) withSettings(remote []source) (Account, error) {
	a.layers, a.settings = nil, settings{}
	a.secrets = []redact.Source{a.loginSource(a.logins)}
	merged := json.RawMessage("{}")
	for _, source := range slices.Concat(remote, a.sources, a.managed) {
		layer, err := source.parse(a.env)
		if err != nil {
			return Account{}, err
		}
		a.secrets = append(a.secrets, source.holding(configSecrets("", layer)))
		a.layers = append(a.layers, decode[object](layer))
		merged = merge(merged, layer)
	}
	if err := json.Unmarshal(merged, &a.settings); err != nil {
		return Account{}, fault.New(fault.InvalidConfig, "OpenCode's configuration files contradict each other: %w", err).
			WithHint(fixConfig)
	}
	a.merged = decode[object](merged)
	return a, nil
}

// manages reports whether an administrator has settings for a provider. OpenCode reads
// such settings by itself, so Remit cannot override them.
func (a Account) manages(provider string) bool {
	managed := a.layers[len(a.layers)-len(a.managed):]
	return slices.ContainsFunc(managed, func(o object) bool { return o.at("provider", provider) != nil })
}

// Files lists the files that may hold the account's credentials,
// which a sandbox must hide wherever they are.
func (a Account) Files() []string {
	files := append(a.env.configFiles(), a.authFile(), a.database(), a.database()+"-wal")
	for name := range credentialFiles {
		files = append(files, a.env[name])
	}
	return slices.DeleteFunc(files, func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || !info.Mode().IsRegular() || !filepath.IsAbs(path)
	})
}

// allows reports whether s lets a provider be used.
func (s settings) allows(provider string) bool {
	return !slices.Contains(s.Disabled, provider) && (s.Enabled == nil || slices.Contains(s.Enabled, provider))
}

// An agent holds the model and the variant that the user has set for their default OpenCode agent.
type agent struct {
	Model   job.Model
	Variant job.Variant
}

func (a Account) agent() agent {
	return decode[agent](a.merged.at("agent", cmp.Or(decode[string](a.merged["default_agent"]), "build")))
}
