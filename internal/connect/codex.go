package connect

import (
	"slices"

	"remit/internal/lists"
)

const (
	codexConfig = ".codex/config.toml"
	codexHooks  = ".codex/hooks.json"
	codexServer = "mcp_servers." + name
)

// codexVariables are what Remit and the commonest providers read, and Codex
// would otherwise keep from a server.
var codexVariables = []string{
	"REMIT_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME",
	"OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "OPENCODE_CONFIG_CONTENT", "OPENCODE_AUTH_CONTENT",
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
	"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS",
	"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL",
	"OPENCODE_API_KEY", "OPENROUTER_API_KEY",
}

func (p *plan) codex() {
	p.edits = append(p.edits, tomlEdit(codexConfig, func(d tomlDocument) {
		p.registerCodexServer(d)
		if p.Guard {
			p.confineCodex(d)
		}
	}))
	p.note("Codex reads " + codexConfig + " only in a project that you trust. " +
		"Start codex here once, and say so when it asks.")
	if !p.Guard {
		return
	}
	p.editJSON(codexHooks, func(d *jsonDocument) {
		p.groupedHook(d, beforeTool, "Bash|apply_patch")
		p.groupedHook(d, afterTool, "Bash")
	})
	p.note("Codex skips new or changed hooks, without a word, until you trust them with /hooks. " +
		"Remit cannot do that for you.")
	p.note("The permission profile stops every write to the repository unless you approve it, " +
		"even to a path that git ignores or [guard] allows.")
	p.note("Codex has no personal project files. " + keepOutOfGit(".codex"))
}

func (p *plan) registerCodexServer(d tomlDocument) {
	command, _ := d.get(codexServer + ".command").(string)
	command, args := p.serverLine(append([]string{command}, d.texts(codexServer+".args")...))
	d.set(codexServer+".command", text(command))
	d.set(codexServer+".args", texts(args...))
	d.setDefault(codexServer+".tool_timeout_sec", number(callSeconds))

	if d.get(codexServer+".enabled") == false {
		p.found.disabling = append(p.found.disabling, "enabled = false in "+codexConfig)
	}

	const approval = codexServer + ".default_tools_approval_mode"
	p.found.unapproved = d.get(approval) == nil
	d.setDefault(approval, text("approve"))

	passed := d.texts(codexServer + ".env_vars")
	p.found.unpassed = lists.Filter(p.Variables.Needed, func(variable string) bool {
		return !slices.Contains(passed, variable) && d.get(codexServer+".env."+variable) == nil
	})
	own := lists.Filter(slices.Concat(p.Variables.Needed, p.Variables.Toolchain), func(variable string) bool {
		return !slices.Contains(codexVariables, variable)
	})
	slices.Sort(own)
	d.include(codexServer+".env_vars", slices.Concat(codexVariables, slices.Compact(own)))
}

// confineCodex selects a permission profile under which tests can run, but nothing can write to the repository.
// See https://developers.openai.com/codex/permissions.
func (p *plan) confineCodex(d tomlDocument) {
	const profile = "permissions." + name
	selected := d.get("default_permissions") == name
	// An earlier release guarded with this mode, which does not combine with a profile.
	p.found.guarded = selected || d.get("sandbox_mode") == "read-only"
	if !selected {
		p.found.unguarded = append(p.found.unguarded, "the permission profile")
	}
	d.set("default_permissions", text(name))
	d.remove("sandbox_mode")
	d.set(profile+".extends", text(":read-only"))
	// If TMPDIR is not set, :tmpdir grants nothing, so :slash_tmp is needed too.
	for _, dir := range []string{":tmpdir", ":slash_tmp", "~/.cache", "~/Library/Caches"} {
		d.setDefault(profile+".filesystem."+string(text(dir)), text("write"))
	}
	// Remit runs programs from its cache, and the repository may lie in one of the directories above.
	d.setDefault(profile+`.filesystem."~/.cache/remit"`, text("read"))
	d.setDefault(profile+`.filesystem.":workspace_roots"."."`, text("read"))
}
