package opencode

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"os"
	"slices"
	"strings"

	"remit/internal/job"
)

// A provider is what is known of one source of models.
type provider struct {
	id string
	// configured is its definition in the user's settings, and listed is its definition in a catalogue.
	configured, listed definition
	// block is the user's settings for the provider, reduced to the one model that is being looked up.
	block object
	// listing is the provider's whole entry in the user's catalogue. It is nil if listed came from elsewhere.
	listing json.RawMessage
}

// A definition holds the fields that Remit reads of a provider, which are the
// same in the user's settings and in the catalogue.
type definition struct {
	NPM     sdkName
	API     string
	Env     []string
	Options struct {
		APIKey                       *string
		AuthToken, BaseURL, Endpoint string
		ResourceName, Region         string
		APIVersion                   string
		UseDeploymentBasedUrls       bool
		Headers                      map[string]string
	}
	Whitelist, Blacklist []string
	Models               map[string]modelDefinition
}

type modelDefinition struct {
	ID           string
	Status       string
	Cost         *price
	Headers      map[string]string
	Provider     address
	Modalities   struct{ Input []string }
	Experimental struct{ Modes object }
	Reasoning    bool
	// Variants may be a list, in version 2.
	Variants json.RawMessage
}

type price struct{ Input, Output float64 }

// An address says with which SDK a model is called, and where.
type address struct {
	NPM sdkName
	API string
}

const deprecated = "deprecated"

// find returns a model by its name, which may end in one of its modes.
func (d definition) find(name string) (modelDefinition, bool) {
	for base, model := range d.Models {
		if mode, ok := strings.CutPrefix(name, base+"-"); ok && model.Experimental.Modes[mode] != nil {
			return model, true
		}
	}
	model, found := d.Models[name]
	return model, found
}

// hides reports whether d's whitelist or blacklist excludes the named model.
func (d definition) hides(name string) bool {
	return slices.Contains(d.Blacklist, name) || d.Whitelist != nil && !slices.Contains(d.Whitelist, name)
}

// An offer describes one model of a provider, as OpenCode derives it from the user's settings and the catalogue.
type offer struct {
	provider
	// name is what the user calls the model, and id is what the provider calls it.
	name, id string
	// isListed is true if a catalogue has the model, and isOwn if the user's settings define it.
	isListed, isOwn bool
	npm             sdkName
	// baseURL is the user's option, and outranks api. If both are empty, the SDK uses its default address.
	baseURL, api   string
	region, status string
	cost           *price
	headers        map[string]string
	// inputs is nil unless it is known what the model can read.
	inputs []string
	// incomplete is set if OpenCode's own catalogue was needed, and OpenCode did not give it.
	incomplete error
}

// offer looks m up in the user's settings and the catalogue. The result does not depend on
// w.Cache, which only saves time.
func (w Worker) offer(m job.Model) offer {
	name := modelID(m)
	o := offer{name: name, provider: provider{id: ProviderOf(m), block: w.Account.settings.block(m)}}
	o.configured = decode[definition](encode(o.block))
	own, isOwn := o.configured.Models[name]
	o.id, o.isOwn = cmp.Or(own.ID, name), isOwn
	o.baseURL = o.configured.Options.BaseURL
	o.region = cmp.Or(o.configured.Options.Region, w.Account.env["AWS_REGION"], "us-east-1")
	if w.dialect().sharesFiles() {
		o.listing = w.fetchedListing(o.provider.id)
		o.listed = decode[definition](o.listing)
	}
	listed, isListed := o.listed.find(o.id)
	if !isListed && !o.definedInFull() && (!isOwn || o.listed.Models == nil) {
		var builtIn definition
		if builtIn, o.incomplete = w.builtInListing(o.provider.id); builtIn.Models != nil {
			builtIn.Env = o.listed.Env
			o.listed, o.listing = builtIn, nil
			listed, isListed = builtIn.find(o.id)
		}
	}
	o.npm, o.api = cmp.Or(listed.Provider.NPM, o.listed.NPM), cmp.Or(listed.Provider.API, o.listed.API)
	if isOwn { // The user's npm and api are only for the models that they name.
		o.npm = cmp.Or(own.Provider.NPM, o.configured.NPM, o.npm, compatibleSDK)
		o.api = cmp.Or(own.Provider.API, o.configured.API, o.api)
	}
	o.isListed = isListed
	o.status = cmp.Or(own.Status, listed.Status)
	o.cost = cmp.Or(own.Cost, listed.Cost)
	o.headers = own.Headers
	o.inputs = own.Modalities.Input
	if o.inputs == nil {
		o.inputs = listed.Modalities.Input
	}
	return o
}

// block returns the settings for m's provider, or nil if s has none. The provider's other models
// are left out, because a turn's whole configuration must fit in one environment variable.
func (s settings) block(m job.Model) object {
	name := modelID(m)
	block := decode[object](encode(s.Providers[ProviderOf(m)]))
	if block["models"] == nil {
		return block
	}
	model := decode[object](block.at("models", name))
	block["models"] = encode(object{})
	if model != nil {
		for option, value := range decode[object](model[accessKey]) {
			block.set(value, "options", option)
		}
		delete(model, accessKey)
		block.set(encode(model), "models", name)
	}
	return block
}

// definitionOf returns what s says about m and its provider.
func (s settings) definitionOf(m job.Model) definition { return decode[definition](encode(s.block(m))) }

// definedInFull reports whether the user's settings say all that it takes to call the model.
func (o offer) definedInFull() bool {
	return o.isOwn && o.configured.NPM != "" && cmp.Or(o.baseURL, o.configured.API) != ""
}

// ownServer reports whether the user has set up a provider at an address of theirs, or on this machine.
func (o offer) ownServer() bool {
	listed, err := url.Parse(o.api)
	local := err == nil && slices.Contains([]string{"127.0.0.1", "localhost", "::1"}, listed.Hostname())
	return cmp.Or(o.baseURL, o.configured.API) != "" || o.block != nil && local
}

// free reports whether o is one of the models that OpenCode hosts without a login.
func (o offer) free() bool { return o.provider.id == "opencode" && o.cost != nil && o.cost.Input == 0 }

// catalogue returns the smallest catalogue with which OpenCode can run the model,
// which saves it seconds and a third of its memory. It returns nil when
// OpenCode must fall back on the one that is built into it.
func (o offer) catalogue() json.RawMessage {
	switch {
	case o.listing != nil && (o.isListed || o.isOwn && o.listed.Models != nil):
		return encode(object{o.provider.id: o.listing})
	case o.definedInFull():
		return encode(object{})
	}
	return nil
}

// fetchedListing returns one provider's entry in the catalogue that the user's OpenCode has fetched. The entry
// is cached, because the catalogue is megabytes long. If it cannot be read, no provider is listed.
func (w Worker) fetchedListing(id string) json.RawMessage {
	env := w.Account.env
	path := cmp.Or(env["OPENCODE_MODELS_PATH"], env.xdgFile("XDG_CACHE_HOME", ".cache", "models.json"))
	entry, _ := memo(within(w.Cache, "catalogue"), path, id, func() ([]byte, error) {
		catalogue, err := os.ReadFile(path)
		return encode(decode[object](catalogue)[id]), err
	})
	return entry
}

// builtInListing returns a provider's entry in the catalogue that is built into OpenCode.
// Asking OpenCode takes seconds, so the answer is cached.
func (w Worker) builtInListing(id string) (definition, error) {
	if w.Tools.Executable == "" {
		return definition{}, nil
	}
	entry, err := memo(within(w.Cache, "catalogue"), w.Tools.Executable, id, func() ([]byte, error) {
		config := object{"enabled_providers": encode([]string{id})}
		config.set(encode("none"), "provider", id, "options", "apiKey")
		args, read := w.dialect().listModels(id)
		out, err := ask(context.Background(), w.Tools.Executable, args, configContent+"="+string(encode(config)))
		if err != nil && !strings.Contains(err.Error(), "Provider not found") {
			return nil, err
		}
		return encode(read(out).withCommonAddress()), nil
	})
	return decode[definition](entry), err
}

// withCommonAddress returns d with the SDK and the address that all its models share. They
// serve as the default for a model that d does not list.
func (d definition) withCommonAddress() definition {
	addresses := map[address]bool{}
	for _, model := range d.Models {
		addresses[model.Provider] = true
		d.NPM, d.API = model.Provider.NPM, model.Provider.API
	}
	if len(addresses) > 1 {
		d.NPM, d.API = unknownSDK, ""
	}
	return d
}
