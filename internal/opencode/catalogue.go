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
	// configured is the user's definition, and listed that of a catalogue.
	configured, listed definition
	// block is the user's settings for it, with no other model than the one in question.
	block object
	// listing is its whole entry in the user's catalogue, if that is where listed is from.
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

// hides reports whether d's lists of models leave one out.
func (d definition) hides(name string) bool {
	return slices.Contains(d.Blacklist, name) || d.Whitelist != nil && !slices.Contains(d.Whitelist, name)
}

// An offer is one model of a provider, as OpenCode makes it of the user's settings and the catalogue.
type offer struct {
	provider
	// name is the user's for it, and id the provider's own.
	name, id        string
	isListed, isOwn bool
	npm             sdkName
	// baseURL is the user's, and outranks api. Without either the SDK has its own.
	baseURL, api   string
	region, status string
	cost           *price
	headers        map[string]string
	// inputs is nil unless it is known what the model can read.
	inputs []string
}

// offer looks m up. An empty cache only makes it slower.
func (w Worker) offer(m job.Model) offer {
	name := modelID(m)
	o := offer{name: name, provider: provider{id: ProviderOf(m), block: w.Account.block(m)}}
	o.configured = decode[definition](encode(o.block))
	own, isOwn := o.configured.Models[name]
	o.id, o.isOwn, o.baseURL = cmp.Or(own.ID, name), isOwn, o.configured.Options.BaseURL
	o.region = cmp.Or(o.configured.Options.Region, w.Account.env["AWS_REGION"], "us-east-1")
	if w.dialect().sharesFiles() {
		o.listing = w.fetchedListing(o.provider.id)
		o.listed = decode[definition](o.listing)
	}
	listed, isListed := o.listed.find(o.id)
	if !isListed && !o.definedInFull() && (!isOwn || o.listed.Models == nil) {
		if builtIn := w.builtInListing(o.provider.id); builtIn.Models != nil {
			builtIn.Env = o.listed.Env
			o.listed, o.listing = builtIn, nil
			listed, isListed = builtIn.find(o.id)
		}
	}
	o.npm, o.api = cmp.Or(listed.Provider.NPM, o.listed.NPM), cmp.Or(listed.Provider.API, o.listed.API)
	if isOwn { // The user's npm and api are only for the models that they name.
		o.npm, o.api = cmp.Or(own.Provider.NPM, o.configured.NPM, o.npm, compatibleSDK), cmp.Or(own.Provider.API, o.configured.API, o.api)
	}
	o.isListed, o.status, o.cost, o.headers = isListed, cmp.Or(own.Status, listed.Status), cmp.Or(own.Cost, listed.Cost), own.Headers
	if o.inputs = own.Modalities.Input; o.inputs == nil {
		o.inputs = listed.Modalities.Input
	}
	return o
}

// block returns the user's settings for m's provider without its other models, since
// they must fit in one variable. It is nil if they have none.
func (a Account) block(m job.Model) object {
	block, name := decode[object](encode(a.settings.Providers[ProviderOf(m)])), modelID(m)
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

// free reports whether it is one of the models that OpenCode hosts without a login.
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

// fetchedListing cuts one provider from the catalogue that the user's OpenCode has fetched,
// which is megabytes long. Without a readable one, no provider is listed.
func (w Worker) fetchedListing(id string) json.RawMessage {
	env := w.Account.env
	path := cmp.Or(env["OPENCODE_MODELS_PATH"], env.xdgFile("XDG_CACHE_HOME", ".cache", "models.json"))
	entry, _ := memo(within(w.Cache, "catalogue"), path, id, func() ([]byte, error) {
		catalogue, err := os.ReadFile(path)
		return encode(decode[object](catalogue)[id]), err
	})
	return entry
}

// builtInListing asks OpenCode what it knows of a provider by itself, which takes seconds, once.
func (w Worker) builtInListing(id string) definition {
	if w.Tools.Executable == "" {
		return definition{}
	}
	entry, _ := memo(within(w.Cache, "catalogue"), w.Tools.Executable, id, func() ([]byte, error) {
		config := object{"enabled_providers": encode([]string{id})}
		config.set(encode("none"), "provider", id, "options", "apiKey")
		args, read := w.dialect().listModels(id)
		out, err := ask(context.Background(), w.Tools.Executable, args, configContent+"="+string(encode(config)))
		if err != nil && !strings.Contains(err.Error(), "Provider not found") {
			return nil, err
		}
		return encode(read(out).withCommonAddress()), nil
	})
	return decode[definition](entry)
}

// withCommonAddress gives d the SDK and the address that all its models have, for a model that it does not list.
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
