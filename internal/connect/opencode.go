package connect

import (
	"os"
	"path/filepath"
	"slices"
)

const openCodeServer = "/mcp/" + name

func openCodeConfig(root string) string {
	// If both files exist, opencode.jsonc overrides the other.
	if _, err := os.Lstat(filepath.Join(root, "opencode.jsonc")); err == nil {
		return "opencode.jsonc"
	}
	return "opencode.json"
}

func (p *plan) openCode() {
	file := openCodeConfig(p.Root)
	p.editJSON(file, func(d *jsonDocument) {
		d.set(openCodeServer+"/type", text("local"))
		command, args := p.serverLine(decode[[]string](d, openCodeServer+"/command"))
		d.set(openCodeServer+"/command", texts(slices.Concat([]string{command}, args)...))
		d.setDefault(openCodeServer+"/timeout", number(callSeconds*1000))

		expandOpenCodeRules(d, "/permission")
		const tools = name + "_*"
		// Without a rule for all tools, OpenCode allows them.
		p.found.unapproved = d.find("/permission/"+tools) == nil &&
			!slices.Contains([]string{"", "allow"}, d.text("/permission/*"))
		d.setDefault("/permission/"+tools, text("allow"))
		d.moveBehind("/permission", tools, "*")

		p.found.guarded = d.text("/permission/bash/"+openCodeDenials[0]) == "deny" &&
			d.text("/permission/edit") == "deny"
		if p.Guard {
			denyOpenCodeWrites(d)
		}
	})
	p.note("Restart OpenCode.")
	if p.Guard {
		p.note("OpenCode's permissions close its edit tools and a few commands. " +
			"Its shell can still write, as with a redirect; [guard] does not apply.")
		p.note("OpenCode has no personal project file. " + keepOutOfGit(file) +
			` To share the file, leave --guard out and set OPENCODE_PERMISSION='{"edit":"deny"}'.`)
	}
}

// openCodeDenials are the commands to deny, as far as OpenCode's patterns can express them. None has a
// "/" or a "~", which a JSON pointer would have to escape.
var openCodeDenials = []string{
	"git commit*", "git push*", "git apply*", "sed -i*", "perl -i*", "perl -pi*", "tee *",
	"*remit discard*", "*remit *--owner*", "*remit *--waive*", "*remit *--unaccepted*", "*remit *--extend*",
	"*remit *--write*", "*remit *--reload*", "*remit shell*", "*remit land*",
}

func denyOpenCodeWrites(d *jsonDocument) {
	// If the user already denies edits with some exceptions, those stay.
	if d.text("/permission/edit/*") != "deny" {
		d.set("/permission/edit", text("deny"))
	}
	if d.text("/permission/bash") != "deny" {
		expandOpenCodeRules(d, "/permission/bash")
		for _, pattern := range openCodeDenials {
			d.set("/permission/bash/"+pattern, text("deny"))
		}
	}
	// The last rule that matches wins.
	if d.text("/permission/*") != "deny" {
		d.moveBehind("/permission", "edit", "*")
		d.moveBehind("/permission", "bash", "*")
	}
}

// expandOpenCodeRules rewrites the shorthand "ACTION" as {"*": "ACTION"}, so that rules can be added.
func expandOpenCodeRules(d *jsonDocument, at string) {
	if action := d.text(at); action != "" {
		d.set(at, "{}")
		d.set(at+"/*", text(action))
	}
}
