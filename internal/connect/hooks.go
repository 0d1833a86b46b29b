package connect

// An event is a client's name for the moment at which it runs a hook.
type event string

// The events of Claude Code, of which Codex has the first two.
const (
	beforeTool   event = "PreToolUse"
	afterTool    event = "PostToolUse"
	afterFailure event = "PostToolUseFailure"
)

// A foundHook is a hook of Remit's that a client's file held before it was edited.
type foundHook struct {
	event event
	// group and index say where among the event's hooks it is.
	group, index int
	line         string
}

// groupedHook installs the guard for the tools that matcher names, in the format of Claude Code and Codex.
func (p *plan) groupedHook(d *jsonDocument, on event, matcher string) {
	// Both clients let the call run if a hook fails with any status but 2.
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

// updateHook sets the command of Remit's hook in the list at hooks to line, and returns the hook's
// JSON pointer. It returns "" if the list has no such hook.
func (p *plan) updateHook(d *jsonDocument, hooks string, found foundHook, line string) string {
	for i, hook := range d.items(hooks) {
		found.index, found.line = i, d.text(hook+"/command")
		if p.Program.isHook(found.line) {
			p.found.guarded = true
			p.found.hooks = append(p.found.hooks, found)
			d.set(hook+"/command", text(line))
			return hook
		}
	}
	return ""
}

func (p *plan) lacksHook(on event) {
	p.found.unguarded = append(p.found.unguarded, "the "+string(on)+" hook")
}
