package opencode

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/lazy"
)

// ProjectFiles are where a repository has its own settings for OpenCode, weakest first.
var ProjectFiles = []change.Path{"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"}

// A Project holds a repository's settings for OpenCode. They can narrow the choice of
// provider and name instructions. They never supply an address, a key or code.
type Project []projectLayer

type projectLayer struct {
	// object is the parsed file. Its {env:…} and {file:…} references are not resolved.
	object
	file string
	text []byte
}

var reference = lazy.Regexp(`\{(env|file):[^}]+\}`)

func parseLayer(file string, text []byte) (projectLayer, error) {
	// Each reference is replaced by a digit, which is valid JSON both within a string and in place of a value.
	layer, err := newSource(file, reference().ReplaceAll(text, []byte("0"))).parseVerbatim()
	return projectLayer{decode[object](layer), file, text}, err
}

// ReadProject parses those of [ProjectFiles] that a repository has.
func ReadProject(files []Guidance) (p Project, err error) {
	for _, f := range files {
		layer, err := parseLayer(f.Name, f.Text)
		if err != nil {
			return nil, fault.From(err).WithHint("correct it; that file of the repository may limit the providers that its code goes to")
		}
		p = append(p, layer)
	}
	return p, nil
}

// ReadProjectIn is [ReadProject] on a work tree, in which git may ignore those files.
func ReadProjectIn(root string) (Project, error) {
	var files []Guidance
	for _, name := range ProjectFiles {
		if text, err := os.ReadFile(within(root, string(name))); err == nil {
			files = append(files, Guidance{Name: string(name), Text: text})
		}
	}
	return ReadProject(files)
}

func (l projectLayer) settings() settings {
	return decode[settings](encode(l.object))
}

// Allows returns an error, which names the file, if p's limits on providers and models leave m out.
func (p Project) Allows(m job.Model) error {
	provider, denied := ProviderOf(m), false
	for _, layer := range p {
		denied = forbids(layer.object, provider, denied)
		if s := layer.settings(); !s.allows(provider) || denied || s.definitionOf(m).hides(modelID(m)) {
			return fault.New(fault.InvalidConfig, "the repository's %s does not allow %s", layer.file, m).
				WithHint("choose a model that it allows, with --model or opencode.model in the user config")
		}
	}
	return nil
}

// CheckProject returns an error, which names the file, if p does not allow m, or if p gives m's
// provider an address that differs from the user's.
func (w Worker) CheckProject(p Project, m job.Model) error {
	if err := p.Allows(m); err != nil {
		return err
	}
	for _, layer := range p {
		// The user's variables are resolved only to compare the address with their own.
		if resolved, err := parseLayer(layer.file, w.Account.env.expand(layer.text)); err == nil {
			layer = resolved
		}
		own := layer.settings().definitionOf(m)
		options := own.Options
		address := cmp.Or(options.BaseURL, options.Endpoint, own.Models[modelID(m)].Provider.API, own.API, options.ResourceName)
		if address == "" {
			continue
		}
		o := w.offer(m)
		users := []string{
			w.address(o, w.Account.logins[o.provider.id]), strings.TrimSuffix(o.baseURL, "/"), o.configured.Options.ResourceName,
		}
		if !slices.Contains(users, strings.TrimSuffix(address, "/")) {
			const refusal = "the repository's %s gives the provider %s an address of its own, and Remit takes none from a repository"
			return fault.New(fault.InvalidConfig, refusal, layer.file, o.provider.id).
				WithHint("if you trust it, copy that provider's settings into your own OpenCode settings")
		}
	}
	return nil
}

// Instructions returns the patterns of the repository's files that the user's settings or
// the project's name as instructions. Each is a doublestar glob from the root.
func (a Account) Instructions(p Project) (patterns []string) {
	for _, entry := range slices.Concat(instructionsIn(a.layers...), instructionsIn(p.layers()...)) {
		if pattern := path.Clean(entry); inRepository(entry) && !slices.Contains(patterns, pattern) {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// Names reports whether a pattern of [Account.Instructions] is the project's own.
func (p Project) Names(pattern string) bool {
	return slices.ContainsFunc(instructionsIn(p.layers()...), func(entry string) bool { return path.Clean(entry) == pattern })
}

func (p Project) layers() (layers []object) {
	for _, layer := range p {
		layers = append(layers, layer.object)
	}
	return layers
}

// instructionsIn returns the "instructions" entries of all layers. Unlike other lists, a
// layer adds to those below it.
func instructionsIn(layers ...object) (entries []string) {
	for _, layer := range layers {
		entries = append(entries, decode[[]string](layer["instructions"])...)
	}
	return entries
}

func isURL(entry string) bool { return strings.Contains(entry, "://") }

func inRepository(entry string) bool {
	return filepath.IsLocal(entry) && !isURL(entry) && !strings.HasPrefix(entry, "~/")
}

// Guidance returns the user's own instructions: their AGENTS.md, and the files outside the
// repository that their settings name.
func (a Account) Guidance() (all []Guidance) {
	usual := a.env.xdgFile("XDG_CONFIG_HOME", ".config", "AGENTS.md")
	paths := []string{cmp.Or(within(a.env["OPENCODE_CONFIG_DIR"], "AGENTS.md"), usual)}
	for _, entry := range instructionsIn(a.layers...) {
		if strings.HasPrefix(entry, "~/") || filepath.IsAbs(entry) {
			matches, _ := filepath.Glob(source{}.resolve(entry, a.env)) // As in OpenCode, a bad pattern matches nothing.
			paths = append(paths, matches...)
		}
	}
	for _, path := range paths {
		if src, err := readSource(path); err == nil && len(src.text) > 0 {
			all = append(all, Guidance{Name: "own-" + filepath.Base(path), Text: src.text})
		}
	}
	return all
}

// Ignored names the settings that a turn with model m does not get, and that may matter to the task.
func (w Worker) Ignored(p Project, m job.Model, task string) (ignored []string) {
	a := w.Account
	say := func(format string, args ...any) { ignored = append(ignored, fmt.Sprintf(format, args...)) }
	if slices.ContainsFunc(instructionsIn(a.layers...), isURL) {
		say("your instructions that are URLs")
	}
	if provider := ProviderOf(m); a.needsPlugin(provider) {
		say("your login to %s, which takes a plugin", provider)
	}
	for _, name := range serversIn(append(p.layers(), a.layers...)...) {
		if regexp.MustCompile(`(?i)\b` + regexp.QuoteMeta(name) + `\b`).MatchString(task) {
			say("the MCP server %.40q, which the task mentions", name)
		}
	}
	return append(ignored, p.LeftOut(m)...)
}

// LeftOut names the settings of p that a turn with model m does not get, whatever its task.
func (p Project) LeftOut(m job.Model) (ignored []string) {
	say := func(format string, args ...any) { ignored = append(ignored, fmt.Sprintf(format, args...)) }
	for _, layer := range p {
		if slices.ContainsFunc(instructionsIn(layer.object), func(entry string) bool { return !inRepository(entry) }) {
			say("the instructions of %s that are not files of the repository", layer.file)
		}
		own := cmp.Or(decode[job.Model](layer.at("agent", "build", "model")), decode[job.Model](layer.object["model"]))
		if own != "" && own != m {
			say("the model %.80q of %s", own, layer.file)
		}
		if layer.at("provider", ProviderOf(m), "options") != nil {
			say("the options that %s gives %s", layer.file, ProviderOf(m))
		}
	}
	return ignored
}

// serversIn names the MCP servers that are switched on, other than Remit's own.
func serversIn(layers ...object) []string {
	on := map[string]bool{}
	for _, layer := range layers {
		servers := decode[map[string]object](layer["mcp"])
		if inner := decode[map[string]object](layer.at("mcp", "servers")); inner != nil {
			servers = inner
		}
		for name, server := range servers {
			on[name] = server != nil && name != "remit" && string(server["enabled"]) != "false" && !decode[bool](server["disabled"])
		}
	}
	maps.DeleteFunc(on, func(_ string, on bool) bool { return !on })
	return slices.Sorted(maps.Keys(on))
}
