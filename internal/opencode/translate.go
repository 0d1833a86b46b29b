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

// inFirstForm returns settings with those of OpenCode 2 as version 1 has them, which both
// versions read. A file may mix the two. One that has none of them keeps its text, and so its lines.
func inFirstForm(text json.RawMessage) json.RawMessage {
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
		o.set(merge(o.at("provider", id), encode(providerInFirstForm(p))), "provider", id)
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

// forbids reports whether the policies in a layer of settings deny a provider, given what those below it say.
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

func providerInFirstForm(p object) object {
	first := object{"options": encode(objectOf(p["settings"]))}
	first.set(p["name"], "name")
	first.set(p["env"], "env")
	first.set(packageInFirstForm(p["package"]), "npm")
	first.set(p["headers"], "options", "headers")
	first.set(p["body"], "options", "body")
	for name, m := range decode[map[string]object](p["models"]) {
		first.set(encode(modelInFirstForm(m)), "models", name)
	}
	return first
}

func modelInFirstForm(m object) object {
	first := object{}
	for _, same := range []string{"name", "family", "headers"} {
		first.set(m[same], same)
	}
	first.set(m["modelID"], "id")
	first.set(packageInFirstForm(m["package"]), "provider", "npm")
	first.set(m.at("capabilities", "tools"), "tool_call")
	options := optionsOf(m)
	for _, name := range []string{"baseURL", "apiKey"} {
		first.set(options[name], accessKey, name)
		delete(options, name)
	}
	if len(options) > 0 {
		first["options"] = encode(options)
	}
	if m["limit"] != nil { // Version 1 wants both, and takes 0 for unknown.
		first["limit"] = merge(json.RawMessage(`{"context":0,"output":0}`), m["limit"])
	}
	if input := m.at("capabilities", "input"); input != nil {
		first["modalities"] = encode(object{"input": input, "output": encode([]string{"text"})})
	}
	if decode[bool](m["disabled"]) {
		first["status"] = encode(deprecated)
	}
	for _, variant := range decode[[]object](m["variants"]) {
		first.set(encode(optionsOf(variant)), "variants", decode[string](variant["id"]))
	}
	tiers := append(decode[[]object](m["cost"]), decode[object](m["cost"]))
	for _, cost := range lists.Filter(tiers, func(cost object) bool { return cost != nil && cost["tier"] == nil }) {
		first["cost"] = json.RawMessage(`{"input":0,"output":0}`)
		for key, value := range map[string]json.RawMessage{
			"input": cost["input"], "output": cost["output"], "cache_read": cost.at("cache", "read"), "cache_write": cost.at("cache", "write"),
		} {
			if value != nil {
				first.set(value, "cost", key)
			}
		}
	}
	return first
}

func optionsOf(o object) object {
	options := objectOf(o["settings"])
	maps.Copy(options, decode[object](o["body"]))
	return options
}

// renamedPackages are those of version 2 whose name in version 1 is not "@ai-sdk/" and the same.
var renamedPackages = map[string]sdkName{
	"openrouter": "@openrouter/ai-sdk-provider", "azure/responses": azureSDK, "azure/chat": azureSDK,
	"google-vertex/messages": "@ai-sdk/google-vertex/anthropic", "openai/responses": openaiSDK,
	"openai/chat": compatibleSDK, "anthropic-compatible": anthropicSDK,
}

func packageInFirstForm(value json.RawMessage) json.RawMessage {
	name := decode[string](value)
	if own, ok := strings.CutPrefix(name, "@opencode/ai/providers/"); ok {
		return encode(cmp.Or(renamedPackages[own], sdkName("@ai-sdk/"+own)))
	}
	if name == "" {
		return nil
	}
	return encode(strings.TrimPrefix(name, "aisdk:"))
}
