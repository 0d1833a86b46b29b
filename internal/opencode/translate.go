package opencode

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"remit/internal/job"
	"remit/internal/lists"
)

// Keys that Remit adds to settings for what OpenCode 1 cannot say.
const (
	variantsKey = "remit_variants" // by model
	rulesKey    = "remit_provider_rules"
	accessKey   = "remit_access" // a model's own baseURL and apiKey
)

// toVersion1 rewrites the OpenCode 2 settings in text into the form of version 1, which both versions read. A file
// may mix the two forms. One without version 2 settings is returned unchanged, so errors keep their line numbers.
func toVersion1(text json.RawMessage) json.RawMessage {
	o := decode[object](text)
	model, variant := modelOf(o["model"])
	rules := slices.Concat(decode[[]providerRule](o["policies"]), decode[[]providerRule](o.at("experimental", "policies")))
	plainModel := model == decode[job.Model](o["model"])
	if plainModel && rules == nil && o["providers"] == nil && o["agents"] == nil {
		return text
	}
	if model != "" {
		o["model"] = encode(model)
	}
	if variant != "" {
		o.set(encode(variant), variantsKey, string(model))
	}
	if rules != nil {
		o[rulesKey] = encode(rules)
	}
	for name, settings := range decode[map[string]object](o["agents"]) {
		o.set(merge(o.at("agent", name), encode(object{})), "agent", name)
		if model, variant := modelOf(settings["model"]); model != "" {
			o.set(encode(model), "agent", name, "model")
			o.set(encode(variant), "agent", name, "variant")
		}
	}
	for id, p := range decode[map[string]object](o["providers"]) {
		o.set(merge(o.at("provider", id), encode(providerToVersion1(p))), "provider", id)
	}
	delete(o, "providers")
	return encode(o)
}

// modelOf reads "provider/model#variant", or an object with those parts.
func modelOf(value json.RawMessage) (job.Model, job.Variant) {
	parts := decode[struct{ ProviderID, Model, ModelID, Variant string }](value)
	if parts.ProviderID != "" {
		return job.Model(parts.ProviderID + "/" + cmp.Or(parts.Model, parts.ModelID)), job.Variant(parts.Variant)
	}
	return decode[job.Model](value).Split()
}

// A providerRule is a policy of OpenCode 2. The last one that matches decides.
type providerRule struct{ Action, Resource, Effect string }

// forbids reports whether a provider is denied after the policies of one layer of
// settings. denied is the answer of the layers below.
func forbids(layer object, provider string, denied bool) bool {
	for _, rule := range decode[[]providerRule](layer[rulesKey]) {
		action, _ := path.Match(rule.Action, "provider.use")
		resource, _ := path.Match(rule.Resource, provider)
		if action && resource {
			denied = rule.Effect == "deny"
		}
	}
	return denied
}

func providerToVersion1(p object) object {
	v1 := object{"options": encode(objectOf(p["settings"]))}
	v1.set(p["name"], "name")
	v1.set(p["env"], "env")
	v1.set(packageToVersion1(p["package"]), "npm")
	v1.set(p["headers"], "options", "headers")
	v1.set(p["body"], "options", "body")
	for name, m := range decode[map[string]object](p["models"]) {
		v1.set(encode(modelToVersion1(m)), "models", name)
	}
	return v1
}

func modelToVersion1(m object) object {
	v1 := object{}
	for _, same := range []string{"name", "family", "headers"} {
		v1.set(m[same], same)
	}
	v1.set(m["modelID"], "id")
	v1.set(packageToVersion1(m["package"]), "provider", "npm")
	v1.set(m.at("capabilities", "tools"), "tool_call")
	options := optionsOf(m)
	for _, name := range []string{"baseURL", "apiKey"} {
		v1.set(options[name], accessKey, name)
		delete(options, name)
	}
	if len(options) > 0 {
		v1["options"] = encode(options)
	}
	if m["limit"] != nil { // Version 1 needs both fields, and takes 0 for unknown.
		v1["limit"] = merge(json.RawMessage(`{"context":0,"output":0}`), m["limit"])
	}
	if input := m.at("capabilities", "input"); input != nil {
		v1["modalities"] = encode(object{"input": input, "output": encode([]string{"text"})})
	}
	if decode[bool](m["disabled"]) {
		v1["status"] = encode(deprecated)
	}
	for _, variant := range decode[[]object](m["variants"]) {
		v1.set(encode(optionsOf(variant)), "variants", decode[string](variant["id"]))
	}
	tiers := append(decode[[]object](m["cost"]), decode[object](m["cost"]))
	for _, cost := range lists.Filter(tiers, func(cost object) bool { return cost != nil && cost["tier"] == nil }) {
		v1["cost"] = json.RawMessage(`{"input":0,"output":0}`)
		for key, value := range map[string]json.RawMessage{
			"input": cost["input"], "output": cost["output"],
			"cache_read": cost.at("cache", "read"), "cache_write": cost.at("cache", "write"),
		} {
			if value != nil {
				v1.set(value, "cost", key)
			}
		}
	}
	return v1
}

func optionsOf(o object) object {
	options := objectOf(o["settings"])
	maps.Copy(options, decode[object](o["body"]))
	return options
}

// renamedPackages maps a package of version 2 to its name in version 1, unless that is
// simply "@ai-sdk/" plus the same name.
var renamedPackages = map[string]sdkName{
	"openrouter": "@openrouter/ai-sdk-provider", "azure/responses": azureSDK, "azure/chat": azureSDK,
	"google-vertex/messages": "@ai-sdk/google-vertex/anthropic", "openai/responses": openaiSDK,
	"openai/chat": compatibleSDK, "anthropic-compatible": anthropicSDK,
}

func packageToVersion1(value json.RawMessage) json.RawMessage {
	name := decode[string](value)
	if own, ok := strings.CutPrefix(name, "@opencode/ai/providers/"); ok {
		return encode(cmp.Or(renamedPackages[own], sdkName("@ai-sdk/"+own)))
	}
	if name == "" {
		return nil
	}
	return encode(strings.TrimPrefix(name, "aisdk:"))
}
