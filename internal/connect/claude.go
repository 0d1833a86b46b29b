package connect

import "slices"

func (p *plan) claude() {
	const personal = ".claude/settings.local.json"
	p.editJSON(".mcp.json", p.registerStdioServer)
	p.editJSON(personal, func(d *jsonDocument) {
		declined := d.exclude("/disabledMcpjsonServers", name)
		pending := d.include("/enabledMcpjsonServers", name)
		asks := d.include("/permissions/allow", "mcp__"+name)
		p.found.unapproved = declined || pending || asks
		if slices.Contains(decode[[]string](d, "/permissions/deny"), "mcp__"+name) {
			p.found.disabling = append(p.found.disabling, "permissions.deny in "+personal)
		}
		if decode[bool](d, "/disableAllHooks") && p.Guard {
			p.found.disabling = append(p.found.disabling, "disableAllHooks in "+personal)
		}
		if p.Guard {
			p.groupedHook(d, beforeTool, "Bash|Monitor|Edit|Write|MultiEdit|NotebookEdit")
			p.groupedHook(d, afterTool, "Bash")
			p.groupedHook(d, afterFailure, "Bash")
		}
	})
	p.note("Restart Claude Code.")
	p.note(personal + " holds your personal settings: unless git ignores it, list it in .git/info/exclude.")
}
