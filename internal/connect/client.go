package connect

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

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
	edits = append(edits, jsonEdit(personal, func(d *jsonDocument) {
		const groups = "/hooks/PreToolUse"
		for _, group := range d.items(groups) {
			if d.find(group+"/hooks") != nil && req.updateHook(d, group+"/hooks", line) != "" {
				return
			}
		}
		group := d.addObject(groups)
		d.set(group+"/matcher", text("Bash|Monitor|Edit|Write|MultiEdit|NotebookEdit"))
		hook := d.addObject(group + "/hooks")
		d.set(hook+"/type", text("command"))
		d.set(hook+"/command", text(line))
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
	edits = append(edits, jsonEdit(hooksFile, func(d *jsonDocument) {
		const hooks = "/hooks/preToolUse"
		d.setDefault("/version", number(1))
		hook := req.updateHook(d, hooks, line)
		if hook == "" {
			// It has no matcher: the names of Cursor's tools vary with the model.
			hook = d.addObject(hooks)
			d.set(hook+"/command", text(line))
		}
		d.set(hook+"/failClosed", "true")
	}))
	return edits, append(notes, "Cursor has no personal file for a project's hooks. "+keepOutOfGit(hooksFile))
}

// stdioServer registers the server in the format of Claude Code and Cursor.
func (req Request) stdioServer(d *jsonDocument) {
	const server = "/mcpServers/" + name
	ours := req.Program.runs(d.text(server+"/command")) && slices.Contains(decode[[]string](d, server+"/args"), "mcp")
	d.set(server+"/type", text("stdio"))
	d.set(server+"/command", text(req.Program.command()))
	if !ours {
		d.set(server+"/args", texts("mcp"))
	}
}

// updateHook gives Remit's hook the current line, and returns a pointer to it,
// or "" if it is not among hooks.
func (req Request) updateHook(d *jsonDocument, hooks, line string) string {
	for _, hook := range d.items(hooks) {
		if req.Program.isHook(d.text(hook + "/command")) {
			d.set(hook+"/command", text(line))
			return hook
		}
	}
	return ""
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
	return []edit{tomlEdit(file, func(d tomlDocument) {
		if req.Guard {
			d.set("sandbox_mode", text("read-only"))
		}
		const server = "mcp_servers." + name
		command, _ := d.get(server + ".command").(string)
		args, _ := d.get(server + ".args").([]any)
		d.set(server+".command", text(req.Program.command()))
		if !req.Program.runs(command) || !slices.Contains(args, "mcp") {
			d.set(server+".args", texts("mcp"))
		}
		d.setDefault(server+".tool_timeout_sec", number(callSeconds))
		d.include(server+".env_vars", codexVariables)
	})}, notes
}

// openCodeDenials are the lines that OpenCode's own patterns can tell apart.
// None has a "/" or a "~", which a JSON pointer would have to escape.
var openCodeDenials = []string{
	"git commit*", "git push*", "git apply*", "sed -i*", "perl -i*", "perl -pi*", "tee *",
	"*remit discard*", "*remit *--owner*", "*remit *--waive*", "*remit *--unaccepted*", "*remit *--extend*", "*remit *--write*",
	"*remit *--reload*", "*remit shell*", "*remit land*",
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
	return []edit{jsonEdit(file, func(d *jsonDocument) {
		const server = "/mcp/" + name
		d.set(server+"/type", text("local"))
		command := decode[[]string](d, server+"/command")
		if !slices.Contains(command, "mcp") || !req.Program.runs(command[0]) {
			command = []string{"", "mcp"}
		}
		command[0] = req.Program.command()
		d.set(server+"/command", texts(command...))
		d.setDefault(server+"/timeout", number(callSeconds*1000))
		if req.Guard {
			denyOpenCodeWrites(d)
		}
	})}, notes
}

func denyOpenCodeWrites(d *jsonDocument) {
	expandOpenCodeRules(d, "/permission")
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

func keepOutOfGit(file string) string {
	return fmt.Sprintf("Teammates inherit the guard if %s is committed: list it in .git/info/exclude or, if git tracks it, leave this change uncommitted.", file)
}

// name is that of the program, and of its server in every client.
const name = "remit"

// A Program is the Remit that a client is to run.
type Program struct {
	// Path is absolute.
	Path string
	// OnPath says that the bare name leads to the same file.
	OnPath bool
}

// ThisProgram returns the running executable.
func ThisProgram() (Program, error) {
	self, err := os.Executable()
	if err != nil {
		return Program{}, fmt.Errorf("find this executable: %w", err)
	}
	// The entry on PATH may be a link, which outlives an upgrade where its target does not.
	if found, err := exec.LookPath(name); err == nil && sameFile(found, self) {
		return Program{Path: found, OnPath: true}, nil
	}
	return Program{Path: self}, nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// command is how a file that the team may share names the program.
func (p Program) command() string {
	if p.OnPath {
		return name
	}
	return p.Path
}

// runs reports whether a command from a client's file is some install of Remit.
func (p Program) runs(command string) bool {
	return command == p.Path || filepath.Base(command) == name
}

var plainWord = regexp.MustCompile(`^[\w./@+-]+$`)

// hook is the shell line that runs the guard. It has the full path, since a
// client started from a desktop has a poor PATH, and a missing guard denies all.
func (p Program) hook() string {
	if plainWord.MatchString(p.Path) {
		return p.Path + " guard"
	}
	return "'" + strings.ReplaceAll(p.Path, "'", `'\''`) + "' guard"
}

var remitHook = regexp.MustCompile(`^('[^']*/remit'|"[^"]*/remit"|(\S*/)?remit) guard( |$)`)

// isHook reports whether a shell line runs the guard of some install of Remit.
func (p Program) isHook(line string) bool {
	return strings.HasPrefix(line, p.hook()) || remitHook.MatchString(line)
}

// goRun matches where "go run" keeps what it builds: a temporary directory, or its cache.
var goRun = regexp.MustCompile(`/go-build\d*/|/[0-9a-f]{64}-d/`)

func (p Program) notes() []string {
	if p.OnPath {
		return []string{"The server's command is plain remit, which your PATH resolves to this executable. The client's PATH must do so too."}
	}
	notes := []string{fmt.Sprintf("The server's command is %s, since remit on your PATH is not this executable. That path works only on this machine.", p.Path)}
	if goRun.MatchString(p.Path) {
		notes = append(notes, `Warning: that is a temporary file of "go run", which will be deleted. Install Remit, and connect again.`)
	}
	return notes
}
