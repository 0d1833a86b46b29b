package opencode

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/lazy"
	"remit/internal/lists"
)

// A dialect is what differs between the versions of OpenCode.
type dialect interface {
	// complete adds the arguments, the agent and the login to a turn.
	complete(*preparation)
	// listModels returns the arguments that make OpenCode print a provider's models, and a parser for the output.
	listModels(provider string) (args []string, read func([]byte) definition)
	// sharesFiles reports whether this version uses the user's auth.json and models.json.
	sharesFiles() bool
}

// dialectOf returns nil for a version that Remit does not know.
func dialectOf(version string) dialect {
	major, _, _ := strings.Cut(version, ".")
	return map[string]dialect{"1": version1{}, "2": version2{}}[major]
}

func (w Worker) dialect() dialect { return dialectOf(cmp.Or(w.Tools.Version, Version)) }

type version1 struct{}

func (version1) sharesFiles() bool { return true }

func (version1) complete(p *preparation) {
	turn := p.turn
	p.argv = []string{
		p.Tools.Executable, "run", "--format", "json", "--dir", turn.Workspace, "--agent", string(turn.Agent),
		"--model", string(turn.Model),
		"--title", "remit", // or else the model is asked for one
		"--print-logs", "--log-level", "ERROR", // some causes appear only in the log
	}
	if turn.Variant != "" {
		p.argv = append(p.argv, "--variant", string(turn.Variant))
	}
	p.env["OPENCODE_DB"] = filepath.Join(turn.State, "opencode.db")
	if p.login != nil {
		p.env[authContent] = string(encode(map[string]*login{p.offer.provider.id: p.login}))
	}
	agent := object{"mode": encode("primary"), "permission": inOrder(turn.permissions("bash"))}
	p.config.set(encode(agent), "agent", string(turn.Agent))
}

// inOrder encodes permissions as an object of objects that keeps their order.
func inOrder(all []permission) json.RawMessage {
	var tools []string
	for _, tool := range slices.Compact(lists.Map(all, func(p permission) string { return p.Tool })) {
		own := lists.Filter(all, func(p permission) bool { return p.Tool == tool })
		rules := encode(own[0].Effect)
		if len(own) > 1 {
			members := lists.Map(own, func(p permission) string {
				return string(encode(p.Pattern)) + ":" + string(encode(p.Effect))
			})
			rules = json.RawMessage("{" + strings.Join(members, ",") + "}")
		}
		tools = append(tools, string(encode(tool))+":"+string(rules))
	}
	return json.RawMessage("{" + strings.Join(tools, ",") + "}")
}

var printedModel = lazy.Regexp(`(?ms)^\{$.*?^\}$`)

func (version1) listModels(provider string) ([]string, func([]byte) definition) {
	return []string{"models", provider, "--verbose"}, func(out []byte) (d definition) {
		for _, text := range printedModel().FindAll(out, -1) {
			printed := decode[struct {
				ID           string
				API          struct{ NPM, URL string }
				Cost         *price
				Variants     json.RawMessage
				Capabilities struct{ Input struct{ Image bool } }
			}](text)
			model := modelDefinition{Cost: printed.Cost, Variants: printed.Variants}
			model.Provider = address{sdkName(printed.API.NPM), printed.API.URL}
			model.Modalities.Input = []string{"text"}
			if printed.Capabilities.Input.Image {
				model.Modalities.Input = []string{"text", "image"}
			}
			d.add(printed.ID, model)
		}
		return d
	}
}

func (d *definition) add(name string, model modelDefinition) {
	if d.Models == nil {
		d.Models = map[string]modelDefinition{}
	}
	d.Models[name] = model
}

type version2 struct{}

func (version2) sharesFiles() bool { return false }

// extraPlugins are the built-in plugins that a turn switches off. Each either has tools
// that no permission can hide, or looks for servers on this machine.
var extraPlugins = []string{
	"tools", "tool.skill", "tool.subagent", "tool.question", "tool.webfetch", "tool.websearch", "browser",
	"provider.ollama", "provider.lmstudio", "provider.vllm",
}

func (version2) complete(p *preparation) {
	turn, id := p.turn, p.offer.provider.id
	// Without --standalone the turn would run in the user's own service, which Remit can neither confine nor stop.
	p.argv = []string{
		p.Tools.Executable, "run", "--standalone", "--format", "json", "--agent", string(turn.Agent),
		"--model", strings.TrimSuffix(string(turn.Model)+"#"+string(turn.Variant), "#"), "--title", "remit", "--print-logs",
	}
	p.SummarisesSilently = true
	// Version 2 gets a file of its own, because it would irreversibly migrate the database of version 1.
	p.env["OPENCODE_DB"] = filepath.Join(turn.State, "opencode2.db")
	p.env["OPENCODE_LOG_LEVEL"] = "ERROR"
	p.env["OPENCODE_DISABLE_FILEWATCHER"] = "1"
	p.env["OPENCODE_DISABLE_FFF"] = "1"

	if p.login != nil && p.login.Type == apiKey && p.provider.at("options", "apiKey") == nil {
		p.config.set(encode(p.login.Key), "provider", id, "options", "apiKey")
	}
	if turn.Route != nil && p.offer.npm == openaiSDK {
		p.config.set(encode("http"), "provider", id, "options", "transport") // It would try a WebSocket first.
	}
	if p.login != nil && p.login.Type == oauth && id == chatGPT {
		p.config.set(json.RawMessage(`{"input":0,"output":0}`), "provider", id, "models", p.offer.name, "cost")
	}
	unused := lists.Filter(extraPlugins, func(name string) bool { return name != "provider."+id })
	p.config["plugins"] = encode(lists.Map(unused, func(name string) string { return "-opencode." + name }))
	p.config.set(encode(true), "experimental", "todo")
	agent := object{"mode": encode("primary"), "permissions": encode(turn.permissions("shell"))}
	p.config.set(encode(agent), "agents", string(turn.Agent))
}

// plainPackage matches the SDKs that only version 2 has, and that send a key in a header to their baseURL.
var plainPackage = lazy.Regexp(`^"@opencode/ai/providers/(alibaba|baseten|deepseek|fireworks|meta|minimax|moonshot|venice|zai)\b`)

func (version2) listModels(provider string) ([]string, func([]byte) definition) {
	return []string{"api", "--standalone", "GET", "/api/model"}, func(out []byte) (d definition) {
		for _, printed := range decode[struct{ Data []object }](bytes.TrimSpace(out)).Data {
			if decode[string](printed["providerID"]) == provider {
				model := decode[modelDefinition](encode(modelToVersion1(printed)))
				model.Provider.API = decode[string](printed.at("settings", "baseURL"))
				if plainPackage().Match(printed["package"]) {
					model.Provider.NPM = compatibleSDK // This SDK has no default address.
				}
				d.add(decode[string](printed["id"]), model)
			}
		}
		return d
	}
}
