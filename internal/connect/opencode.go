package connect

import (
	"os"
	"path/filepath"
	"slices"
)

const openCodeServer = "/mcp/" + name

func openCodeConfig(root string) string {
	// Where both exist, this one has the last word.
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
		p.found.unapproved = d.find("/permission/"+tools) == nil && !slices.Contains([]string{"", "allow"}, d.text("/permission/*"))
		d.setDefault("/permission/"+tools, text("allow"))
		d.moveBehind("/permission", tools, "*")

		p.found.guarded = d.text("/permission/bash/"+openCodeDenials[0]) == "deny" && d.text("/permission/edit") == "deny"
		if p.Guard {
			denyOpenCodeWrites(d)
		}
	})
	p.note("Restart OpenCode.")
	if p.Guard {
		p.note("OpenCode's permissions close its edit tools and a few commands. Its shell can still write, as with a redirect; [guard] does not apply.")
		p.note("OpenCode has no personal project file. " + keepOutOfGit(file) +
			` To share the file, leave --guard out and set OPENCODE_PERMISSION='{"edit":"deny"}'.`)
	}
}

// openCodeDenials are the lines that OpenCode's own patterns can tell apart.
// None has a "/" or a "~", which a JSON pointer would have to escape.
var openCodeDenials = []string{
	"git commit*", "git push*", "git apply*", "sed -i*", "perl -i*", "perl -pi*", "tee *",
	"*remit discard*", "*remit *--owner*", "*remit *--waive*", "*remit *--unaccepted*", "*remit *--extend*", "*remit *--write*",
	"*remit *--reload*", "*remit shell*", "*remit land*",
}

func denyOpenCodeWrites(d *jsonDocument) {
	// Exceptions to a denial are the user's own.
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

// expandOpenCodeRules turns a single action into the object of rules for which it is short.
func expandOpenCodeRules(d *jsonDocument, at string) {
	if action := d.text(at); action != "" {
		d.set(at, "{}")
		d.set(at+"/*", text(action))
	}
}
