package opencode

import (
	"cmp"
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"sync"

	"remit/internal/fault"
	"remit/internal/job"
)

// The model's own name may hold more slashes, and a local server's even spaces.
var modelName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\w[\w.-]*/[^\s\p{C}]\P{C}*$`) })

const chooseModel = "pass --model provider/model, set opencode.model in the user config, or pick a model in OpenCode (opencode models lists them)"

// ProviderOf returns the part of m before its first slash.
func ProviderOf(m job.Model) string {
	provider, _, _ := strings.Cut(string(m), "/")
	return provider
}

// modelID returns the name that its provider has for m.
func modelID(m job.Model) string {
	_, id, _ := strings.Cut(string(m), "/")
	return id
}

// ChooseModel returns the first preferred model that is not empty, else the
// one in the user's OpenCode settings, else the usable one that they picked
// last in OpenCode. Unlike OpenCode, it never picks for them.
func (a Account) ChooseModel(preferred ...job.Model) (job.Model, error) {
	m := cmp.Or(cmp.Or(preferred...), a.settings.Model)
	if m == "" {
		m = a.recentModel()
	}
	if err := a.permits(m); err != nil {
		return "", err
	}
	return m, nil
}

func (a Account) permits(m job.Model) error {
	switch {
	case m == "":
		return fault.New(fault.InvalidConfig, "no model is chosen").WithHint(chooseModel)
	case !modelName().MatchString(string(m)):
		return fault.New(fault.InvalidConfig, "model %q is not of the form provider/model", m).WithHint(chooseModel)
	case !a.enabled(ProviderOf(m)):
		return fault.New(fault.InvalidConfig, "provider %s is disabled in your OpenCode settings", ProviderOf(m)).
			WithHint("choose another model, or change enabled_providers and disabled_providers there")
	}
	return nil
}

// recentModel returns "" if the list of recent models has no usable entry.
// As in OpenCode, a damaged list counts as an empty one.
func (a Account) recentModel() job.Model {
	type history struct {
		Recent []struct{ ProviderID, ModelID string }
	}
	src, _ := readSource(a.env.xdgFile("XDG_STATE_HOME", ".local/state", "model.json"))
	for _, recent := range decode[history](src.text).Recent {
		if m := job.Model(recent.ProviderID + "/" + recent.ModelID); a.permits(m) == nil && a.HasLogin(m, "") {
			return m
		}
	}
	return ""
}

// Priced reports whether OpenCode is known to report what m costs, so that a
// cost cap can be enforced. The price comes from the user's settings or from
// the catalogue that their OpenCode has fetched; a subscription has none.
func (a Account) Priced(m job.Model, cache string) bool {
	if a.logins[ProviderOf(m)].Type == "oauth" {
		return false
	}
	p := a.provider(m, cache)
	return p.configured.Models[modelID(m)].Cost != nil || p.listed.Models[p.listedID(m)].Cost != nil
}

// HasLogin reports whether there is anything to reach m's provider with: a
// login, a key, or a server of the user's own. It does not try them.
func (a Account) HasLogin(m job.Model, cache string) bool {
	if _, ok := a.logins[ProviderOf(m)]; ok {
		return true
	}
	p := a.provider(m, cache)
	options := p.configured.Options
	if options.APIKey != nil && *options.APIKey != "" {
		return true
	}
	for name := range a.variables(p) {
		if _, isFile := credentialFiles[name]; isFile || credentialVariable.MatchString(name) {
			return true
		}
	}
	// An empty key is a reference to an unset variable: the server wants one.
	ownServer := options.APIKey == nil && (options.BaseURL != "" || p.configured.API != "")
	return ownServer || p.free(m)
}

// A provider is what is known of one source of models.
type provider struct {
	id         string
	configured definition      // by the user
	listed     definition      // by OpenCode's catalogue
	listing    json.RawMessage // the catalogue's whole entry
}

// A definition holds the fields that Remit reads of a provider, which are the
// same in the user's settings and in the catalogue.
type definition struct {
	NPM     string
	API     string
	Env     []string
	Options struct {
		APIKey  *string
		BaseURL string
	}
	Models map[string]struct {
		ID   string
		Cost *struct{ Input, Output float64 }
	}
}

// provider looks up m's provider. An empty cache only makes it slower.
func (a Account) provider(m job.Model, cache string) provider {
	p := provider{id: ProviderOf(m), listing: a.listing(ProviderOf(m), cache)}
	p.configured = decode[definition](encode(a.settings.Providers[p.id]))
	p.listed = decode[definition](p.listing)
	return p
}

// listing cuts one provider from the user's catalogue, which is megabytes
// long. Without a readable catalogue, no provider is listed.
func (a Account) listing(id, cache string) json.RawMessage {
	path := cmp.Or(a.env["OPENCODE_MODELS_PATH"], a.env.xdgFile("XDG_CACHE_HOME", ".cache", "models.json"))
	cut := func() ([]byte, error) {
		catalogue, err := os.ReadFile(path)
		return encode(decode[object](catalogue)[id]), err
	}
	entry, _ := memo(within(cache, "catalogue"), path, id, cut)
	return entry
}

// listedID is m's name in the catalogue; the user's settings may alias it.
func (p provider) listedID(m job.Model) string {
	return cmp.Or(p.configured.Models[modelID(m)].ID, modelID(m))
}

// free reports whether m is one of the models that OpenCode hosts without a login.
func (p provider) free(m job.Model) bool {
	cost := p.listed.Models[p.listedID(m)].Cost
	return p.id == "opencode" && cost != nil && cost.Input == 0
}

// catalogue returns the smallest catalogue with which OpenCode can run m,
// which saves it seconds and a third of its memory. It returns nil when
// OpenCode must fall back on the one that is built into it.
func (p provider) catalogue(m job.Model) json.RawMessage {
	_, listed := p.listed.Models[modelID(m)]
	_, configured := p.configured.Models[modelID(m)]
	switch {
	case listed, configured && p.listed.Models != nil:
		return encode(object{p.id: p.listing})
	case configured && p.configured.NPM != "" && cmp.Or(p.configured.Options.BaseURL, p.configured.API) != "":
		return encode(object{})
	}
	return nil
}
