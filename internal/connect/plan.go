package connect

import (
	"fmt"
	"slices"
	"strings"
)

// A plan holds the edits for one client, and what its user must know.
type plan struct {
	Request
	edits []edit
	notes []string
	// found is filled in as the edits run.
	found findings
}

// findings say what a client's files held before they were edited.
type findings struct {
	// command is that of Remit's server, or empty if there was no entry.
	command    string
	unapproved bool
	// disabling names the user's own settings that switch the server or the guard off.
	disabling []string
	// unpassed names the needed variables that the server did not get.
	unpassed []string
	// guarded is true if any part of the guard was there, and unguarded names the missing parts.
	guarded   bool
	unguarded []string
	hooks     []foundHook
}

func newPlan(req Request) *plan {
	p := &plan{Request: req, notes: req.Program.notes()}
	switch req.Client {
	case Claude:
		p.claude()
	case Codex:
		p.codex()
	case Cursor:
		p.cursor()
	case OpenCode:
		p.openCode()
	}
	return p
}

func (p *plan) editJSON(file string, change func(*jsonDocument)) {
	p.edits = append(p.edits, jsonEdit(file, change))
}

func (p *plan) note(text string) { p.notes = append(p.notes, text) }

// serverLine returns the command line to register, given the line that the file has now. An entry that
// already runs the server keeps its arguments, and with them its set of tools.
func (p *plan) serverLine(line []string) (command string, args []string) {
	if len(line) > 0 {
		p.found.command = line[0]
	}
	switch {
	case slices.Contains(line, "mcp") && p.Program.runs(line[0]):
		return p.Program.command(), line[1:]
	case strings.Contains(strings.Join(line, " "), name+" mcp"): // through a wrapper, such as env
		return line[0], line[1:]
	}
	return p.Program.command(), []string{"mcp", "--brief"}
}

// stdioServer is where Claude Code and Cursor have the server's entry.
const stdioServer = "/mcpServers/" + name

func (p *plan) registerStdioServer(d *jsonDocument) {
	line := append([]string{d.text(stdioServer + "/command")}, decode[[]string](d, stdioServer+"/args")...)
	command, args := p.serverLine(line)
	d.set(stdioServer+"/type", text("stdio"))
	d.set(stdioServer+"/command", text(command))
	d.set(stdioServer+"/args", texts(args...))
}

func keepOutOfGit(file string) string {
	return fmt.Sprintf("Teammates inherit the guard if %s is committed: "+
		"list it in .git/info/exclude or, if git tracks it, leave this change uncommitted.", file)
}
