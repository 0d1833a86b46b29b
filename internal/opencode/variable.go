package opencode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/lazy"
	"remit/internal/lists"
)

// stringOrReference matches a JSON string, or a reference to a variable outside one.
var stringOrReference = lazy.Regexp(`"(?:[^"\\\n]|\\.)*"|` + envReference().String())

// asWritten returns the user's settings for m's provider, with the references to variables still in their strings.
func (a Account) asWritten(m job.Model) definition {
	merged := json.RawMessage("{}")
	for _, s := range slices.Concat(a.sources, a.managed) {
		s.text = stringOrReference().ReplaceAllFunc(s.text, func(text []byte) []byte {
			if text[0] == '"' {
				return text
			}
			return a.env.expand(text)
		})
		if layer, err := s.parseVerbatim(); err == nil {
			merged = merge(merged, layer)
		}
	}
	return decode[settings](merged).definitionOf(m)
}

// referencesIn names the variables that texts refer to with {env:NAME}.
func referencesIn(texts ...string) []string {
	matches := envReference().FindAllStringSubmatch(strings.Join(texts, "\n"), -1)
	return lists.Map(matches, func(match []string) string { return match[1] })
}

// variables names the environment variables that supply a model's key, headers and address.
type variables struct{ key, headers, address []string }

func (w Worker) variablesOf(m job.Model, o offer) (v variables) {
	written := w.Account.asWritten(m)
	options, model := written.Options, written.Models[o.name]
	v.key = referencesIn(*cmp.Or(options.APIKey, new("")), options.AuthToken)
	for _, headers := range []map[string]string{options.Headers, model.Headers} {
		v.headers = append(v.headers, referencesIn(slices.Sorted(maps.Values(headers))...)...)
	}
	v.address = referencesIn(cmp.Or(options.BaseURL, options.Endpoint, model.Provider.API, written.API))
	for _, match := range variableInURL().FindAllStringSubmatch(cmp.Or(o.baseURL, o.api), -1) {
		if w.Account.env[match[1]] != "" { // An unset one may get its value from a login or an option.
			v.address = append(v.address, match[1])
		}
	}
	if name := sdks[o.npm].urlVariable; w.Account.env[name] != "" && cmp.Or(o.baseURL, o.apiOver(sdks[o.npm])) == "" {
		v.address = append(v.address, name)
	}
	return v
}

// unset returns the names that are not set at all. A variable that is set to "" may be empty on purpose.
func (e environment) unset(names ...string) []string {
	return lists.Filter(names, func(name string) bool { _, set := e[name]; return !set })
}

// setVariablesHint tells the user how to set the named variables for Remit.
func setVariablesHint(names []string) string {
	return fmt.Sprintf("set %s where Remit starts; an MCP client may not pass it on, and remit connect CLIENT --write adds it",
		strings.Join(names, " and "))
}

func unsetError(provider string, names []string) *fault.Error {
	return fault.New(fault.InvalidConfig, "your OpenCode settings for %s use the variable %s, which is not set", provider, names[0]).
		WithHint("%s", setVariablesHint(names))
}

// CheckVariables returns an error if m cannot be called because its provider's settings refer to an unset variable.
// A server on plain HTTP may need no key, so it is given the chance to answer: see [Worker.NameVariables].
func (w Worker) CheckVariables(m job.Model) error {
	written := w.Account.asWritten(m)
	if referencesIn(string(encode(written))) == nil {
		return nil // Most starts end here, without reading the catalogue.
	}
	o, env := w.offer(m), w.Account.env
	v, options := w.variablesOf(m, o), o.configured.Options
	_, sendsKey := sdks[o.npm]
	hasOther := options.AuthToken != "" || len(options.Headers)+len(o.headers) > 0 ||
		o.npm == bedrockSDK || slices.Contains(tokenMinters, o.provider.id) || o.free()
	l := w.Account.logins[o.provider.id]
	key, _ := w.key(o, l)
	var names []string
	address, known := w.Address(m)
	switch {
	case !sendsKey, l.Type == oauth:
	case !known:
		names = env.unset(referencesIn(written.Options.BaseURL, written.API)...)
	case address.Scheme == "https" && key == "" && !hasOther:
		names = env.unset(v.key...)
	}
	if len(names) == 0 {
		return nil
	}
	return unsetError(o.provider.id, names)
}

var versionInPath = lazy.Regexp(`/v\d`)

// NameVariables adds to f, the failure of a turn on m, any variable that may explain it. It quotes no value.
func (w Worker) NameVariables(m job.Model, f Failure) Failure {
	o, env := w.offer(m), w.Account.env
	v := w.variablesOf(m, o)
	kind := f.Fault.Kind
	noSuchPath := f.Fault.Status == http.StatusNotFound || f.Fault.Status == http.StatusMethodNotAllowed
	misdirected := noSuchPath || kind == job.Unreachable
	unsetKey, unsetAddress := env.unset(slices.Concat(v.key, v.headers)...), env.unset(v.address...)
	switch {
	case kind == job.BadLogin && len(unsetKey) > 0:
		cause := unsetError(o.provider.id, unsetKey)
		f.Cause, f.Hint = f.Cause+"; "+cause.Message, cause.Hint
	case (kind == job.BadLogin || misdirected) && len(unsetAddress) > 0:
		cause := unsetError(o.provider.id, unsetAddress)
		f.Cause, f.Hint = f.Cause+"; "+cause.Message, cause.Hint+"; or else "+f.Hint
	case misdirected && len(v.address) > 0:
		names := strings.Join(v.address, " and ")
		address, known := w.Address(m)
		lacksVersion := known && noSuchPath && !versionInPath().MatchString(address.Path)
		f.Cause, f.Hint = f.Cause+"; its address comes from "+names, o.addressHint(names, lacksVersion, f.Hint)
	case (kind == job.BadLogin || f.noLogin) && !w.HasLogin(m):
		names := slices.Concat(o.configured.Env, o.listed.Env, o.keyVariables())
		if i := slices.IndexFunc(names, credentialVariable().MatchString); i >= 0 {
			f.Hint += "; if the key is in a variable, " + setVariablesHint(names[i:i+1])
		}
	}
	return f
}

// addressHint returns the hint for an address that comes from variables and seems wrong.
// otherwise is the hint in case the address is right after all.
func (o offer) addressHint(variables string, lacksVersion bool, otherwise string) string {
	option := fmt.Sprintf("provider.%s.options.baseURL in your OpenCode settings", o.provider.id)
	switch {
	case lacksVersion && o.npm == anthropicSDK:
		// Adding it to the variable would break Claude Code.
		const hint = "%s lacks the /v1 that Claude Code adds and OpenCode does not: set %s to that address with /v1 at its end"
		return fmt.Sprintf(hint, variables, option)
	case lacksVersion:
		variables += ", which may lack a version such as /v1 at its end"
	}
	return fmt.Sprintf("correct %s, or set %s; or else %s", variables, option, otherwise)
}

// VariableNames returns, in no order, the variables on which the account depends. These are
// the variables that its settings refer to or declare, whether set or not, and those that are
// set for a configured provider or for the provider of one of models.
func (a Account) VariableNames(models ...job.Model) (names []string) {
	for _, src := range slices.Concat(a.sources, a.managed) {
		for _, reference := range envReference().FindAllSubmatch(src.text, -1) {
			names = append(names, string(reference[1]))
		}
	}
	for _, id := range slices.AppendSeq(lists.Map(models, ProviderOf), maps.Keys(a.settings.Providers)) {
		if id == "" {
			continue
		}
		p := provider{id: id, configured: decode[definition](encode(a.settings.Providers[id]))}
		p.listed = decode[definition](Worker{Account: a}.fetchedListing(id))
		names = append(names, p.configured.Env...)
		for name, value := range a.env {
			if value != "" && p.reads(name) {
				names = append(names, name)
			}
		}
	}
	return names
}
