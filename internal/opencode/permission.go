package opencode

import (
	"encoding/json"
	"path/filepath"
	"strings"

	"remit/internal/job"
)

// Nobody is there to answer a question, so no rule ever asks.
var (
	allow = encode("allow")
	deny  = encode("deny")
)

// A rule gives the tools or arguments that match a pattern an action, or
// further rules.
type rule struct {
	pattern string
	action  json.RawMessage
}

// ordered encodes rules as an object that keeps their order, because the last
// one that matches wins.
func ordered(rules ...rule) json.RawMessage {
	members := make([]string, len(rules))
	for i, r := range rules {
		members[i] = string(encode(r.pattern)) + ":" + string(r.action)
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}

// permissions returns what the turn's agent may do: only a builder can edit files
// or run commands. OpenCode itself adds the directory in which it saves long tool output.
func (turn Turn) permissions() json.RawMessage {
	outside := []rule{{"*", deny}}
	for _, dir := range turn.Readable {
		// Patterns have no escape, and "?" is the narrowest match for a star.
		outside = append(outside, rule{filepath.Join(strings.ReplaceAll(dir, "*", "?"), "*"), allow})
	}
	rules := []rule{
		{"*", deny},
		{"read", ordered(rule{"*", allow}, rule{"*.env", deny}, rule{"*.env.*", deny}, rule{"*.env.example", allow})},
		{"glob", allow},
		{"grep", allow},
		{"external_directory", ordered(outside...)},
	}
	if turn.Agent == job.Builder {
		rules = append(rules,
			rule{"edit", ordered(rule{"*", allow}, rule{"../*", deny})},
			rule{"todowrite", allow},
			// These only tell the model early. The sandbox is what stops it.
			rule{"bash", ordered(rule{"*", allow}, rule{"git commit *", deny}, rule{"git push *", deny})},
		)
	}
	return ordered(rules...)
}
