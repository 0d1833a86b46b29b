package connect

func (p *plan) cursor() {
	const hooksFile, permissionsFile = ".cursor/hooks.json", ".cursor/permissions.json"
	p.editJSON(".cursor/mcp.json", func(d *jsonDocument) {
		p.registerStdioServer(d)
		for _, variable := range p.Variables.Needed {
			if at := stdioServer + "/env/" + variable; d.find(at) == nil {
				p.found.unpassed = append(p.found.unpassed, variable)
				d.set(at, text("${env:"+variable+"}"))
			}
		}
	})
	// https://cursor.com/docs/reference/permissions
	p.editJSON(permissionsFile, func(d *jsonDocument) {
		p.found.unapproved = d.include("/mcpAllowlist", name+":*")
	})
	p.note("Enable the remit server in Cursor's MCP settings.")
	p.note("In this project, " + permissionsFile + " takes the place of the MCP allowlist in Cursor's settings.")
	if !p.Guard {
		return
	}
	p.editJSON(hooksFile, func(d *jsonDocument) {
		d.setDefault("/version", number(1))
		d.set(p.cursorHook(d, "preToolUse")+"/failClosed", "true")
		// Cursor's hook for a failed tool cannot send the agent a message, so it is not installed:
		// https://cursor.com/docs/hooks
		p.cursorHook(d, "postToolUse")
	})
	p.note("Cursor has no personal file for a project's hooks. " + keepOutOfGit(hooksFile))
}

// cursorHook installs the guard, and returns the hook's JSON pointer.
func (p *plan) cursorHook(d *jsonDocument, on event) string {
	hooks, line := "/hooks/"+string(on), p.Program.hook()+" --client cursor"
	if hook := p.updateHook(d, hooks, foundHook{event: on}, line); hook != "" {
		return hook
	}
	p.lacksHook(on)
	// It has no matcher: the names of Cursor's tools vary with the model.
	hook := d.add(hooks, "{}")
	d.set(hook+"/command", text(line))
	return hook
}
