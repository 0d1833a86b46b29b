package opencode

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"

	"remit/internal/job"
)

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
	var entry []byte
	if cache == "" {
		entry, _ = cut()
	} else {
		entry, _ = memo(filepath.Join(cache, "catalogue"), path, id, cut)
	}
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
