package connect

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// callSeconds outlasts the longest job_wait.
const callSeconds = 3660

// setup returns the edits for the client, and what its user must know.
func (req Request) setup() ([]edit, []string) {
	switch req.Client {
	case Claude:
		return req.claude()
	case Codex:
		return req.codex()
	case Cursor:
		return req.cursor()
	default:
		return req.openCode()
	}
}

func (req Request) claude() ([]edit, []string) {
	const personal = ".claude/settings.local.json"
	edits := []edit{jsonEdit(".mcp.json", req.stdioServer)}
	notes := []string{"Restart Claude Code, and approve the project's remit server when it asks."}
	if !req.Guard {
		return edits, notes
	}
	// Claude Code lets a call run after any failure of a hook but status 2.
	line := req.Program.hook() + " || exit 2"
	edits = append(edits, jsonEdit(personal, func(root object) {
		groups := root.object("hooks").list("PreToolUse")
		for _, group := range groups.objects() {
			if group.has("hooks") && req.updateHook(group.list("hooks"), line) != nil {
				return
			}
		}
		group := groups.addObject()
		group.set("matcher", text("Bash|Monitor|Edit|Write|MultiEdit|NotebookEdit"))
		hook := group.list("hooks").addObject()
		hook.set("type", text("command"))
		hook.set("command", text(line))
	}))
	return edits, append(notes, "The hook is in your personal settings. "+keepOutOfGit(personal))
}

func (req Request) cursor() ([]edit, []string) {
	const hooksFile = ".cursor/hooks.json"
	edits := []edit{jsonEdit(".cursor/mcp.json", req.stdioServer)}
	notes := []string{"Enable the remit server in Cursor's MCP settings."}
	if !req.Guard {
		return edits, notes
	}
	line := req.Program.hook() + " --client cursor"
	edits = append(edits, jsonEdit(hooksFile, func(root object) {
		root.setDefault("version", number(1))
		hooks := root.object("hooks").list("preToolUse")
		hook := req.updateHook(hooks, line)
		if hook == nil {
			// It has no matcher: the names of Cursor's tools vary with the model.
			hook = new(hooks.addObject())
			hook.set("command", text(line))
		}
		hook.set("failClosed", "true")
	}))
	return edits, append(notes, "Cursor has no personal file for a project's hooks. "+keepOutOfGit(hooksFile))
}

// stdioServer registers the server in the format of Claude Code and Cursor.
func (req Request) stdioServer(root object) {
	server := root.object("mcpServers").object(name)
	ours := req.Program.runs(server.text("command")) && slices.Contains(server.texts("args"), "mcp")
	server.set("type", text("stdio"))
	server.set("command", text(req.Program.command()))
	if !ours {
		server.set("args", texts("mcp"))
	}
}

// updateHook gives Remit's hook, if it is among hooks, the current line, and returns it.
func (req Request) updateHook(hooks list, line string) *object {
	for _, hook := range hooks.objects() {
		if req.Program.isHook(hook.text("command")) {
			hook.set("command", text(line))
			return &hook
		}
	}
	return nil
}

// codexVariables are what Remit and the commonest providers read, and Codex
// would otherwise keep from a server.
var codexVariables = []string{
	"REMIT_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME",
	"OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "OPENCODE_CONFIG_CONTENT", "OPENCODE_AUTH_CONTENT",
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS",
	"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENCODE_API_KEY", "OPENROUTER_API_KEY",
}

func (req Request) codex() ([]edit, []string) {
	const file = ".codex/config.toml"
	notes := []string{
		"Codex reads " + file + " only in a project that you trust.",
		"Codex passes the server few variables besides those in env_vars. Add any that your provider, your toolchain or your profile needs.",
	}
	if req.Guard {
		notes = append(notes,
			`sandbox_mode = "read-only" stops every write, by the shell too, unless you approve it; [guard] does not apply.`,
			"Codex has no personal project file. "+keepOutOfGit(file)+" To share the file, leave --guard out and start codex --sandbox read-only.")
	}
	return []edit{tomlEdit(file, func(d *tomlDocument) {
		if req.Guard {
			d.set(key{"sandbox_mode"}, text("read-only"))
		}
		at := func(field string) key { return key{"mcp_servers", name, field} }
		ours := req.Program.runs(d.text(at("command"))) && slices.Contains(d.texts(at("args")), "mcp")
		d.set(at("command"), text(req.Program.command()))
		if !ours {
			d.set(at("args"), texts("mcp"))
		}
		d.setDefault(at("tool_timeout_sec"), number(callSeconds))
		d.include(at("env_vars"), codexVariables)
	})}, notes
}

// openCodeDenials are the lines that OpenCode's own patterns can tell apart.
var openCodeDenials = []string{
	"git commit*", "git push*", "git apply*", "sed -i*", "perl -i*", "perl -pi*", "tee *",
	"*remit discard*", "*remit *--owner*", "*remit *--waive*", "*remit *--unaccepted*", "*remit *--extend*", "*remit *--write*",
}

func (req Request) openCode() ([]edit, []string) {
	file := "opencode.json"
	// Where both exist, this one has the last word.
	if _, err := os.Lstat(filepath.Join(req.Root, "opencode.jsonc")); err == nil {
		file = "opencode.jsonc"
	}
	notes := []string{"Restart OpenCode."}
	if req.Guard {
		notes = append(notes,
			"OpenCode's permissions close its edit tools and a few commands. Its shell can still write, as with a redirect; [guard] does not apply.",
			"OpenCode has no personal project file. "+keepOutOfGit(file)+` To share the file, leave --guard out and set OPENCODE_PERMISSION='{"edit":"deny"}'.`)
	}
	return []edit{jsonEdit(file, func(root object) {
		server := root.object("mcp").object(name)
		server.set("type", text("local"))
		command := server.texts("command")
		if !slices.Contains(command, "mcp") || !req.Program.runs(command[0]) {
			command = []string{"", "mcp"}
		}
		server.set("command", texts(append([]string{req.Program.command()}, command[1:]...)...))
		server.setDefault("timeout", number(callSeconds*1000))
		if req.Guard {
			denyOpenCodeWrites(root)
		}
	})}, notes
}

func denyOpenCodeWrites(root object) {
	permission := openCodeRules(root, "permission")
	// Exceptions to a denial are the user's own.
	if !permission.hasObject("edit") || permission.object("edit").text("*") != "deny" {
		permission.set("edit", text("deny"))
	}
	if permission.text("bash") != "deny" {
		bash := openCodeRules(permission, "bash")
		for _, pattern := range openCodeDenials {
			bash.set(pattern, text("deny"))
		}
	}
	// The last rule that matches wins.
	if permission.text("*") != "deny" {
		permission.moveBehind("edit", "*")
		permission.moveBehind("bash", "*")
	}
}

// openCodeRules returns a member as an object of rules, of which a single action is the short form.
func openCodeRules(parent object, member string) object {
	if action := parent.text(member); action != "" {
		parent.set(member, "{}")
		parent.object(member).set("*", text(action))
	}
	return parent.object(member)
}

func keepOutOfGit(file string) string {
	return fmt.Sprintf("Teammates inherit the guard if %s is committed: list it in .git/info/exclude or, if git tracks it, leave this change uncommitted.", file)
}
