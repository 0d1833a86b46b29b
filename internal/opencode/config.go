package opencode

import (
	"encoding/json"
	"maps"
	"strings"

	"remit/internal/job"
)

// turnConfig is the whole of OpenCode's configuration for one turn. The
// features without omitempty are on unless they are turned off.
type turnConfig struct {
	Model        job.Model                 `json:"model"`
	Enabled      []string                  `json:"enabled_providers"`
	Providers    map[string]object         `json:"provider,omitempty"`
	Instructions []string                  `json:"instructions,omitempty"`
	Shell        string                    `json:"shell,omitempty"`
	DefaultAgent job.Agent                 `json:"default_agent"`
	Agents       map[job.Agent]agentConfig `json:"agent"`
	Share        string                    `json:"share"`
	Autoupdate   bool                      `json:"autoupdate"`
	Snapshot     bool                      `json:"snapshot"`
	LSP          bool                      `json:"lsp"`
	Formatter    bool                      `json:"formatter"`
}

type agentConfig struct {
	Mode       string          `json:"mode"`
	Permission json.RawMessage `json:"permission"`
}

// literal keeps OpenCode from expanding references in what is already a final
// value. In JSON these sequences can occur only inside a string.
var literal = strings.NewReplacer("{env:", `\u007benv:`, "{file:", `\u007bfile:`)

// config returns the text of the turn's configuration, credentials included.
func (a Account) config(turn Turn, instructions []string) string {
	id := ProviderOf(turn.Model)
	config := turnConfig{
		Model:        turn.Model,
		Enabled:      []string{id},
		Instructions: instructions,
		Shell:        turn.Shell,
		DefaultAgent: turn.Agent,
		Agents:       map[job.Agent]agentConfig{turn.Agent: {Mode: "primary", Permission: turn.permissions()}},
		Share:        "disabled",
	}
	if provider := maps.Clone(a.settings.Providers[id]); provider != nil {
		// The text must fit in one variable, which a long list of models may not.
		models := decode[object](provider["models"])
		maps.DeleteFunc(models, func(name string, _ json.RawMessage) bool { return name != modelID(turn.Model) })
		if models != nil {
			provider["models"] = encode(models)
		}
		config.Providers = map[string]object{id: provider}
	}
	return literal.Replace(string(encode(config)))
}
