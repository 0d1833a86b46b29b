package connect

// An event is a client's name for the moment at which it runs a hook.
type event string

// The events of Claude Code, of which Codex has the first two.
const (
	beforeTool   event = "PreToolUse"
	afterTool    event = "PostToolUse"
	afterFailure event = "PostToolUseFailure"
)

// A foundHook is one of Remit's, as a client's file had it.
type foundHook struct {
	event event
	// group and index say where among the event's hooks it is.
	group, index int
	line         string
}

// groupedHook installs the guard for the tools that matcher names, in the format of Claude Code and Codex.
func (p *plan) groupedHook(d *jsonDocument, on event, matcher string) {
	// Both let a call run after any failure of a hook but status 2.
	line := p.Program.hook() + " || exit 2"
	groups := "/hooks/" + string(on)
	for i, group := range d.items(groups) {
		if d.find(group+"/hooks") != nil && p.updateHook(d, group+"/hooks", foundHook{event: on, group: i}, line) != "" {
			return
		}
	}
	p.lacksHook(on)
	group := d.add(groups, "{}")
	d.set(group+"/matcher", text(matcher))
	hook := d.add(group+"/hooks", "{}")
	d.set(hook+"/type", text("command"))
	d.set(hook+"/command", text(line))
}

// updateHook gives Remit's hook the current line, and returns a pointer to it,
// or "" if it is not among hooks.
func (p *plan) updateHook(d *jsonDocument, hooks string, found foundHook, line string) string {
	for i, hook := range d.items(hooks) {
		found.index, found.line = i, d.text(hook+"/command")
		if p.Program.isHook(found.line) {
			p.found.guarded, p.found.hooks = true, append(p.found.hooks, found)
			d.set(hook+"/command", text(line))
			return hook
		}
	}
	return ""
}

func (p *plan) lacksHook(on event) {
	p.found.unguarded = append(p.found.unguarded, "the "+string(on)+" hook")
}
