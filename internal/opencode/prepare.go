package opencode

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"remit/internal/environ"
	"remit/internal/job"
	"remit/internal/lists"
)

// A Turn describes one run of OpenCode. Its paths are absolute.
type Turn struct {
	Agent job.Agent
	Model job.Model
	// Session is the session to resume, if any. Workspace and State must be
	// the same as when it began.
	Session string
	// Workspace is the working directory, as the process sees it.
	Workspace string
	// Writes lets a reviewer edit files and run commands, as a builder always may.
	Writes bool
	// Shell is run as "Shell -c COMMAND" for those commands. It must be
	// a file that the process can see: otherwise OpenCode silently uses bash.
	Shell    string
	Guidance []Guidance
	// Brief, if any, is the last of the instructions.
	Brief string
	// Handouts is a fresh directory for the instructions, which the process sees at
	// HandoutsAt. Temp is the temporary directory that it shares with its shell, as both
	// see it. The model is told these paths, and a provider caches only what is the same.
	Handouts, HandoutsAt, Temp string
	// Readable lists directories outside the workspace that the read tools may open.
	Readable []string

	// Scratch is a fresh private directory for this turn.
	Scratch string
	// State keeps the session database from turn to turn.
	State string
	// Cache is shared by all turns. They can write to only one part of it.
	Cache string
}

// Guidance is a file of a repository's own instructions, such as AGENTS.md.
type Guidance struct {
	Name string
	Text []byte
}

// A Launch is how to start a turn. The prompt goes to the standard input,
// which must then be closed.
type Launch struct {
	// Env holds credentials. It lacks PATH and the locale, proxy and CA variables.
	Argv, Env []string
	// Read and Write are what the process needs at their own paths, apart from
	// the turn's Workspace, Shell, Handouts and Temp.
	Read, Write []string
}

// switches keep OpenCode from loading or fetching anything on its own. Its
// built-in plugins stay on: they implement the OAuth logins.
var switches = []string{
	"OPENCODE_PURE=1",
	"OPENCODE_DISABLE_AUTOUPDATE=1",
	"OPENCODE_DISABLE_CLAUDE_CODE=1",
	"OPENCODE_DISABLE_EXTERNAL_SKILLS=1",
	"OPENCODE_DISABLE_LSP_DOWNLOAD=1",
	"OPENCODE_DISABLE_MODELS_FETCH=1",
	"OPENCODE_DISABLE_PROJECT_CONFIG=1",
}

// Prepare lays out the turn's directories and returns how to start it. A
// builder is given the Ponytail text, verified now. No credential is written.
func (t Tools) Prepare(a Account, turn Turn) (Launch, error) {
	if err := a.permits(turn.Model); err != nil {
		return Launch{}, err
	}
	if err := turn.validate(); err != nil {
		return Launch{}, fmt.Errorf("prepare a turn: %w", err)
	}
	guidance := turn.Guidance
	if turn.Agent == job.Builder {
		text, err := t.Instructions()
		if err != nil {
			return Launch{}, err
		}
		guidance = slices.Concat([]Guidance{{Name: "ponytail.md", Text: text}}, guidance)
	}
	if turn.Brief != "" {
		guidance = append(slices.Clip(guidance), Guidance{Name: "brief.md", Text: []byte(turn.Brief)})
	}

	provider := a.provider(turn.Model, turn.Cache)
	places, instructions, err := turn.layOut(guidance, provider.catalogue(turn.Model))
	if err != nil {
		return Launch{}, fmt.Errorf("prepare a turn: %w", err)
	}
	launch := Launch{
		Argv:  t.argv(turn),
		Read:  append([]string{t.installation()}, turn.Readable...),
		Write: []string{turn.Scratch, turn.State, places["XDG_CACHE_HOME"]},
	}

	env := a.variables(provider)
	for _, name := range slices.Sorted(maps.Keys(credentialFiles)) {
		if path, err := realPath(env[name]); env[name] != "" && err == nil {
			env[name] = path
			launch.Read = append(launch.Read, path)
		}
	}
	// OpenCode's file tools follow a builder's links to whatever it can reach,
	// so it is given auth.json, with the other logins, only if it must write there.
	if login, ok := a.logins[provider.id]; ok && (login.Type != "oauth" || a.env[authContent] != "") {
		env[authContent] = string(encode(object{provider.id: login.text}))
	} else if path, err := realPath(a.authFile()); ok && err == nil {
		// A copy would strand a refreshed token, and so log the user out.
		if err := os.Symlink(path, filepath.Join(places["XDG_DATA_HOME"], "opencode", "auth.json")); err != nil {
			return Launch{}, fmt.Errorf("prepare a turn: %w", err)
		}
		launch.Write = append(launch.Write, path)
	}
	maps.Copy(env, places)
	maps.Copy(env, environ.Map(switches))
	env[configContent] = a.config(turn, instructions)
	launch.Env = environ.List(env)
	return launch, nil
}

func (turn Turn) validate() error {
	if !slices.Contains([]job.Agent{job.Builder, job.Reviewer, job.Researcher}, turn.Agent) {
		return fmt.Errorf("unknown agent %q", turn.Agent)
	}
	if turn.Session != "" && !sessionID.MatchString(turn.Session) {
		return fmt.Errorf("malformed session id %q", turn.Session)
	}
	dirs := []string{turn.Workspace, turn.Scratch, turn.State, turn.Cache, turn.Handouts, turn.HandoutsAt, turn.Temp}
	for _, dir := range append(dirs, turn.Readable...) {
		if !filepath.IsAbs(dir) {
			return fmt.Errorf("directory %q is not absolute", dir)
		}
	}
	return nil
}

func (t Tools) argv(turn Turn) []string {
	argv := []string{
		t.Executable, "run", "--format", "json", "--dir", turn.Workspace, "--agent", string(turn.Agent),
		"--model", string(turn.Model),
		"--title", "remit", // or else the model is asked for one
		"--print-logs", "--log-level", "ERROR", // some causes appear only in the log
	}
	if turn.Session != "" {
		argv = append(argv, "--session", turn.Session)
	}
	return argv
}

// installation returns the executable or, if that is npm's launcher script,
// the node_modules in which the script finds the native build.
func (t Tools) installation() string {
	const modules = "/node_modules"
	if root, _, ok := strings.Cut(t.Executable, modules+"/"); ok {
		if f, err := os.Open(t.Executable); err == nil {
			defer f.Close()
			if magic, _ := io.ReadAll(io.LimitReader(f, 2)); string(magic) == "#!" {
				return root + modules
			}
		}
	}
	return t.Executable
}

// pluginLock, beside a node_modules, persuades OpenCode that the package it
// would otherwise fetch at every start is there.
const pluginLock = `{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}`

// OpenCode reads the base name of an instruction file as a glob.
var unsafeInName = regexp.MustCompile(`[^\w.-]+`)

// layOut makes the turn's private directories, with the guidance and any
// catalogue in them. It returns the variables that tell OpenCode where things
// are, and the paths of the guidance, in order.
func (turn Turn) layOut(guidance []Guidance, catalogue []byte) (env environment, instructions []string, err error) {
	in := func(name string) string { return filepath.Join(turn.Scratch, name) }
	env = environment{
		"HOME":            in("home"),
		"XDG_CONFIG_HOME": in("config"),
		"XDG_DATA_HOME":   in("data"),
		"XDG_STATE_HOME":  in("state"),
		"XDG_CACHE_HOME":  filepath.Join(turn.Cache, "worker"),
		// Bun unpacks native libraries here and loads them, so the shell must not reach it.
		"BUN_TMPDIR": in("tmp"),
	}
	dirs := []string{turn.State, in("data/opencode"), in("config/opencode/node_modules"), turn.Handouts}
	for _, dir := range slices.AppendSeq(dirs, maps.Values(env)) {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, nil, err
		}
	}
	env["OPENCODE_DB"] = filepath.Join(turn.State, "opencode.db")
	env["PWD"] = turn.Workspace // OpenCode trusts it over the real directory
	env["TMPDIR"] = turn.Temp

	err = os.WriteFile(in("config/opencode/package-lock.json"), []byte(pluginLock), 0o600)
	for i, g := range guidance {
		name := fmt.Sprintf("%d-%.100s", i+1, unsafeInName.ReplaceAllString(g.Name, "_"))
		instructions = append(instructions, filepath.Join(turn.HandoutsAt, name))
		err = errors.Join(err, os.WriteFile(filepath.Join(turn.Handouts, name), g.Text, 0o600))
	}
	if catalogue != nil {
		env["OPENCODE_MODELS_PATH"] = in("models.json")
		err = errors.Join(err, os.WriteFile(in("models.json"), catalogue, 0o600))
	}
	return env, instructions, err
}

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
	members := lists.Map(rules, func(r rule) string { return string(encode(r.pattern)) + ":" + string(r.action) })
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}

// below returns the pattern of all that is in dir.
// Patterns have no escape, and "?" is the narrowest match for a star.
func below(dir string) string { return filepath.Join(strings.ReplaceAll(dir, "*", "?"), "*") }

// permissions returns what the turn's agent may do.
// OpenCode itself adds the directory in which it saves long tool output.
func (turn Turn) permissions() json.RawMessage {
	// OpenCode makes this directory, and its shell tool tells the model to use it.
	temp := filepath.Join(turn.Temp, "opencode")
	outside := []rule{{"*", deny}, {below(temp), allow}}
	for _, dir := range turn.Readable {
		outside = append(outside, rule{below(dir), allow})
	}
	rules := []rule{
		{"*", deny},
		{"read", ordered(rule{"*", allow}, rule{"*.env", deny}, rule{"*.env.*", deny}, rule{"*.env.example", allow})},
		{"glob", allow},
		{"grep", allow},
		{"external_directory", ordered(outside...)},
	}
	if turn.Agent == job.Builder || turn.Writes {
		// An edit is judged by its path from the workspace.
		toTemp, _ := filepath.Rel(turn.Workspace, temp) // Both are absolute.
		rules = append(rules,
			rule{"edit", ordered(rule{"*", allow}, rule{"../*", deny}, rule{below(toTemp), allow})},
			rule{"todowrite", allow},
			// These only tell the model early. The sandbox is what stops it.
			rule{"bash", ordered(rule{"*", allow}, rule{"git commit *", deny}, rule{"git push *", deny})},
		)
	}
	return ordered(rules...)
}
