package opencode

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/lazy"
	"remit/internal/lists"
)

// LeftOut names the kinds of settings, the user's or the project's, that Remit never passes to a turn.
func (a Account) LeftOut(p Project) (names []string) {
	layers := append(p.layers(), a.layers...)
	sets := func(keys ...string) bool {
		return slices.ContainsFunc(layers, func(layer object) bool {
			return slices.ContainsFunc(keys, func(key string) bool { return len(layer[key]) > len("{}") })
		})
	}
	hasFiles := func(dirs ...string) bool {
		return slices.ContainsFunc(dirs, func(dir string) bool {
			entries, _ := os.ReadDir(a.env.xdgFile("XDG_CONFIG_HOME", ".config", dir))
			return len(entries) > 0
		})
	}
	servers := serversIn(layers...)
	for _, kind := range []struct {
		name string
		used bool
	}{
		{"plugins", sets("plugin", "plugins") || hasFiles("plugin", "plugins")},
		{"MCP servers (" + lists.Brief(servers) + ")", len(servers) > 0},
		{"custom tools", hasFiles("tool", "tools")},
		{"agents' prompts and tools", sets("agent") || hasFiles("agent", "agents")},
		{"skills", sets("skills") || hasFiles("skill", "skills")},
		{"permissions", sets("permission", "permissions")},
		{"formatters and language servers", sets("formatter", "lsp")},
		{"instructions that are URLs", slices.ContainsFunc(instructionsIn(layers...), isURL)},
	} {
		if kind.used {
			names = append(names, kind.name)
		}
	}
	return names
}

func (a Account) needsPlugin(provider string) bool {
	return a.logins[provider].Type == oauth && !slices.Contains(builtInLogins, provider)
}

// CheckModel returns an error if OpenCode is known not to offer m.
func (w Worker) CheckModel(m job.Model) error {
	const choose = "choose another; opencode models lists them"
	o := w.offer(m)
	switch {
	case o.status == deprecated:
		return fault.New(fault.InvalidConfig, "%s is deprecated, and OpenCode no longer offers it", m).WithHint(choose)
	case o.configured.hides(o.name):
		return fault.New(fault.InvalidConfig, "your OpenCode settings for %s leave %s out", o.provider.id, m).WithHint(choose)
	case !o.isListed && !o.isOwn && o.listed.Models != nil && o.listing == nil:
		return fault.New(fault.InvalidConfig, "OpenCode %s does not offer %s", w.Tools.Version, m).
			WithHint("choose another, or set opencode.path in the user config to your own OpenCode, if that is newer")
	}
	return nil
}

// CheckVariant returns an error if m is known to lack the variant v. OpenCode 1 would
// silently ignore such a variant. OpenCode 2 fails on it, so it is not checked here.
func (w Worker) CheckVariant(m job.Model, v job.Variant) error {
	o := w.offer(m)
	own := o.configured.Models[o.name]
	variants := objectOf(own.Variants)
	if v == "" || v == "default" || variants[string(v)] != nil || own.Reasoning || !w.dialect().sharesFiles() {
		return nil
	}
	if o.isListed {
		builtIn, _ := w.builtInListing(o.provider.id) // Without it, nothing is known to be lacking.
		listed, known := builtIn.find(o.id)
		maps.Copy(variants, decode[object](listed.Variants))
		if !known || variants[string(v)] != nil {
			return nil
		}
	}
	has := cmp.Or(strings.Join(slices.Sorted(maps.Keys(variants)), ", "), "none")
	return fault.New(fault.InvalidConfig, "the variant %q, which %s does not have (it has %s)", v, m, has).
		WithHint("correct --variant, or opencode.variant in the user config")
}

// CheckLogin returns an error if m's provider has no login that could work in a job. route is the
// route that a turn would use, or nil if it would use no gateway. No request is sent.
func (w Worker) CheckLogin(m job.Model, route *Route) error {
	provider := ProviderOf(m)
	l := w.Account.logins[provider]
	refuse := func(why, hint string) error {
		return fault.New(fault.InvalidConfig, "the login to %s %s", provider, why).WithHint("%s", hint)
	}
	const useKey = "log in with an API key, by opencode auth login"
	if err := w.CheckVariables(m); err != nil {
		return err
	}
	switch {
	case !w.HasLogin(m):
		if names := w.Account.env.unset(w.variablesOf(m, w.offer(m)).key...); len(names) > 0 {
			return unsetError(provider, names)
		}
		return fault.New(fault.InvalidConfig, "no login or key was found for %s", provider).
			WithHint("run opencode auth login, or set the provider's API key variable")
	case route != nil: // The gateway holds the login, so the job needs none.
	case w.Account.needsPlugin(provider):
		if _, hasKey := w.key(w.offer(m), l); !hasKey {
			return refuse("takes a plugin, and Remit loads none", useKey)
		}
	case l.Type == oauth && strings.HasPrefix(provider, "azure"):
		return refuse("is by Azure Entra, which takes the az program and ~/.azure; a job has neither", useKey)
	case l.Type == oauth && !w.canShare(l):
		return refuse(fmt.Sprintf("cannot be handed to OpenCode %s", w.Tools.Version),
			"use the gateway, if it serves that provider, or an API key")
	case provider == "amazon-bedrock" && w.usesSSO(m):
		return refuse("is by AWS SSO, whose cache would open all your accounts to a job",
			"use a Bedrock API key, or the variables that aws configure export-credentials --format env prints, without AWS_PROFILE")
	}
	return nil
}

var (
	awsSection = lazy.Regexp(`(?m)^\s*\[(?:profile\s+)?([^\]]+)\]([^\[]*)`)
	awsSSO     = lazy.Regexp(`(?m)^\s*sso_(session|start_url)\s*=`)
)

func (w Worker) usesSSO(m job.Model) bool {
	o := w.offer(m)
	vars := w.Account.variables(o.provider)
	profile := cmp.Or(decode[string](o.block.at("options", "profile")), vars["AWS_PROFILE"])
	if _, hasKey := w.key(o, w.Account.logins[o.provider.id]); hasKey || profile == "" && vars["AWS_ACCESS_KEY_ID"] != "" {
		return false
	}
	config, _ := os.ReadFile(vars["AWS_CONFIG_FILE"]) // Without the file there is no SSO profile.
	return slices.ContainsFunc(awsSection().FindAllSubmatch(config, -1), func(section [][]byte) bool {
		return string(section[1]) == cmp.Or(profile, "default") && awsSSO().Match(section[2])
	})
}

// ReadsImages reports whether m may be able to read images.
func (w Worker) ReadsImages(m job.Model) bool {
	inputs := w.offer(m).inputs
	return inputs == nil || slices.Contains(inputs, "image")
}
