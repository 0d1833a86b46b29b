package opencode

import (
	"cmp"
	"slices"
	"strings"

	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/lazy"
)

// The model's own name may hold more slashes, and a local server's even spaces.
var modelName = lazy.Regexp(`^\w[\w.-]*/[^\s\p{C}]\P{C}*$`)

const chooseModel = "pass --model provider/model, set opencode.model in the user config, " +
	"or pick a model in OpenCode (opencode models lists them)"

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
	m := cmp.Or(cmp.Or(preferred...), a.agent().Model, a.settings.Model)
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
	case !a.settings.allows(ProviderOf(m)), a.forbids(ProviderOf(m)):
		return fault.New(fault.InvalidConfig, "provider %s is disabled in your OpenCode settings", ProviderOf(m)).
			WithHint("choose another model, or change enabled_providers and disabled_providers there")
	}
	return nil
}

func (a Account) forbids(provider string) (denied bool) {
	for _, layer := range a.layers {
		denied = forbids(layer, provider, denied)
	}
	return denied
}

// choices are what the user has last picked in OpenCode.
type choices struct {
	Recent  []struct{ ProviderID, ModelID string }
	Variant map[job.Model]job.Variant
}

// choices reads the user's latest picks. As in OpenCode, a damaged file counts as an empty one.
func (a Account) choices() choices {
	src, _ := readSource(a.env.xdgFile("XDG_STATE_HOME", ".local/state", "model.json"))
	return decode[choices](src.text)
}

// recentModel returns "" if the list of recent models has no usable entry.
func (a Account) recentModel() job.Model {
	for _, recent := range a.choices().Recent {
		m := job.Model(recent.ProviderID + "/" + recent.ModelID)
		if a.permits(m) == nil && (Worker{Account: a}).HasLogin(m) {
			return m
		}
	}
	return ""
}

// VariantOf returns the reasoning effort that the user's OpenCode has for m, if any.
func (a Account) VariantOf(m job.Model) job.Variant {
	variants := []job.Variant{decode[job.Variant](a.merged.at(variantsKey, string(m))), a.choices().Variant[m]}
	if agent := a.agent(); agent.Model == "" || agent.Model == m {
		variants = slices.Insert(variants, 0, agent.Variant)
	}
	if v, err := job.ParseVariant(string(cmp.Or(variants...))); err == nil && v != "default" {
		return v
	}
	return ""
}

// Priced reports whether OpenCode is known to report what m costs, so that a cost cap can be
// enforced. The price comes from the user's settings or the catalogue; most subscriptions have none.
func (w Worker) Priced(m job.Model) bool {
	provider := ProviderOf(m)
	return (w.Account.logins[provider].Type != oauth || provider == copilot) && w.offer(m).cost != nil
}

// HasLogin reports whether there is anything to reach m's provider with: a
// login, a key, or a server of the user's own. It does not try them.
func (w Worker) HasLogin(m job.Model) bool {
	if _, ok := w.Account.logins[ProviderOf(m)]; ok {
		return true
	}
	o := w.offer(m)
	options := o.configured.Options
	if options.APIKey != nil && *options.APIKey != "" || options.AuthToken != "" {
		return true
	}
	for name := range w.Account.variables(o.provider) {
		if _, isFile := credentialFiles[name]; isFile || credentialVariable().MatchString(name) {
			return true
		}
	}
	// An empty key is a reference to an unset variable: the server wants one.
	return options.APIKey == nil && o.ownServer() || o.free()
}
