package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
)

// end gives the agent's default reply.
func (t turn) end() error {
	if t.Agent == "reviewer" {
		return t.approve("")
	}
	return t.deliver("")
}

func (t turn) deliver(overlay string) error {
	return t.reply("remit-delivery", fields{"status": "completed", "summary": "done"}, overlay)
}

func (t turn) ask(text string, options []string) error {
	question := fields{"text": text}
	if len(options) > 0 {
		question["options"] = options
	}
	return t.reply("remit-question", question, "")
}

func (t turn) approve(overlay string) error {
	prior := []fields{}
	for _, id := range findingIDs(t.Prompt) {
		prior = append(prior, fields{"id": id, "status": "resolved"})
	}
	return t.reply("remit-verdict", fields{"verdict": "approve", "summary": "approved", "prior_findings": prior}, overlay)
}

func (t turn) reject(title, severity string) error {
	findings := []fields{{"severity": severity, "title": title, "detail": title}}
	return t.reply("remit-verdict", fields{"verdict": "request_changes", "summary": "changes requested", "findings": findings}, "")
}

// reply ends the turn with a fenced block, after laying JSON text over it.
func (t turn) reply(fence string, block fields, overlay string) error {
	block["job"], block["turn"] = t.Job, t.Turn
	if err := json.Unmarshal([]byte(cmp.Or(overlay, "{}")), &block); err != nil {
		return fmt.Errorf("read %q: %w", overlay, err)
	}
	maps.DeleteFunc(block, func(_ string, value any) bool { return value == nil })
	return t.say(fmt.Sprintf("```%s\n%s\n```", fence, encode(block)))
}

func (t turn) say(text string) error {
	t.startStep()
	t.emit("text", "part", fields{"type": "text", "text": text})
	t.finishStep("stop", stepCost)
	if t.dir == "" { // there is no script to tell
		return nil
	}
	return os.WriteFile(t.file("finished"), nil, 0o600)
}
