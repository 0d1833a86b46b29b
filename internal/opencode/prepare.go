package opencode

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/environ"
	"remit/internal/job"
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
	// Shell is run as "Shell -c COMMAND" for the builder's commands. It must be
	// a file that the process can see: otherwise OpenCode silently uses bash.
	Shell    string
	Guidance []Guidance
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
	// the turn's Workspace and Shell.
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
	for _, dir := range append([]string{turn.Workspace, turn.Scratch, turn.State, turn.Cache}, turn.Readable...) {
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
	root, _, ok := strings.Cut(t.Executable, modules+"/")
	if !ok {
		return t.Executable
	}
	f, err := os.Open(t.Executable)
	if err != nil {
		return t.Executable
	}
	defer f.Close()
	var magic [2]byte
	if _, err := f.ReadAt(magic[:], 0); err != nil || string(magic[:]) != "#!" {
		return t.Executable
	}
	return root + modules
}
