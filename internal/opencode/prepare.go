package opencode

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/environ"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/lazy"
)

// A Worker is an OpenCode of either version, with a user's account.
type Worker struct {
	Tools   Tools
	Account Account
	// Cache is a directory that all turns share. A turn can write only to its "worker" subdirectory.
	Cache string
}

// A Turn describes one run of OpenCode. Its paths are absolute.
type Turn struct {
	Agent   job.Agent
	Model   job.Model
	Variant job.Variant
	// If Route is set, the turn reaches its provider through Gate. Otherwise it is given the provider's login.
	Route *Route
	Gate  Gate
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
	// Images are attached to the prompt of a new session, and can be read later on.
	Images []job.Document
	// Handouts is a fresh directory for the instructions, and HandoutsAt is where the process sees it.
	// The model is told HandoutsAt and Temp, so a provider can cache the prompt only if they do not vary.
	Handouts, HandoutsAt string
	// Temp is the temporary directory that the process shares with its shell, as both see it.
	Temp string
	// Readable lists directories outside the workspace that the read tools may open.
	Readable []string
	// Tracked lists the files of the base that may be read though [Guarded] matches them.
	Tracked []change.Path

	// Scratch is a fresh private directory for this turn.
	Scratch string
	// State keeps the session database from turn to turn.
	State string
}

// Guidance is a file of instructions, such as AGENTS.md.
type Guidance struct {
	Name string
	Text []byte
}

// A Launch is how to start a turn. The prompt goes to the standard input,
// which must then be closed.
type Launch struct {
	// Env may hold credentials. It lacks PATH and the locale, proxy and CA variables.
	Argv, Env []string
	// Read and Write are what the process needs at their own paths, apart from
	// the turn's Workspace, Shell, Handouts and Temp.
	Read, Write []string
	// Reminder is a file that does not exist yet. Whatever is written there joins the instructions.
	Reminder string
	// SummarisesSilently is true if no event says when a session has been summarised.
	SummarisesSilently bool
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
func (w Worker) Prepare(turn Turn) (Launch, error) {
	if err := w.Account.permits(turn.Model); err != nil {
		return Launch{}, err
	}
	if err := turn.validate(); err != nil {
		return Launch{}, fmt.Errorf("prepare a turn: %w", err)
	}
	if turn.Agent == job.Builder {
		text, err := w.Tools.Instructions()
		if err != nil {
			return Launch{}, err
		}
		turn.Guidance = slices.Concat([]Guidance{{Name: "ponytail.md", Text: text}}, turn.Guidance)
	}
	p := preparation{Worker: w, turn: turn, offer: w.offer(turn.Model), env: environ.Map(switches)}
	p.Read = append([]string{w.Tools.installation()}, turn.Readable...)
	if err := p.layOut(); err != nil {
		return Launch{}, fmt.Errorf("prepare a turn: %w", err)
	}
	if turn.Route != nil {
		p.useGate()
	} else if err := p.handLoginOver(); err != nil {
		return Launch{}, err
	}
	if len(turn.Images) > 0 && p.offer.inputs == nil {
		// OpenCode would assume that the model cannot read images. Only the provider knows, so let it decide.
		p.provider.set(json.RawMessage(`{"input":["text","image"],"output":["text"]}`), "models", p.offer.name, "modalities")
	}
	p.configure()
	w.dialect().complete(&p)
	p.env[configContent] = literal.Replace(string(encode(p.config)))
	last := p.attachments
	if turn.Session != "" {
		last = []string{"--session", turn.Session}
	}
	p.Env = environ.List(p.env)
	p.Argv = slices.Concat(p.argv, last)
	return p.Launch, nil
}

// A preparation is one call of [Worker.Prepare].
type preparation struct {
	Worker
	Launch
	turn  Turn
	offer offer

	env environment
	// argv has neither the session nor the attachments.
	argv, attachments, instructions []string
	// config is the turn's whole configuration, and provider is the part of it for the turn's provider.
	provider, config object
	// login, if set, is given to OpenCode as the provider's login.
	login *login
}

func (turn Turn) validate() error {
	if !slices.Contains([]job.Agent{job.Builder, job.Reviewer, job.Researcher}, turn.Agent) {
		return fmt.Errorf("unknown agent %q", turn.Agent)
	}
	if turn.Session != "" && !sessionID().MatchString(turn.Session) {
		return fmt.Errorf("malformed session id %q", turn.Session)
	}
	dirs := []string{turn.Workspace, turn.Scratch, turn.State, turn.Handouts, turn.HandoutsAt, turn.Temp}
	for _, dir := range append(dirs, turn.Readable...) {
		if !filepath.IsAbs(dir) {
			return fmt.Errorf("directory %q is not absolute", dir)
		}
	}
	return nil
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

// stubPluginPackage makes OpenCode believe that its plugin package is installed in the
// config directory. Otherwise it would fetch that package at every start.
func stubPluginPackage(configHome string) error {
	const lock = `{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}`
	dir := filepath.Join(configHome, "opencode")
	if err := os.MkdirAll(filepath.Join(dir, "node_modules"), 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "package-lock.json"), []byte(lock), 0o600)
}

// OpenCode reads the base name of an instruction file as a glob.
var unsafeInName = lazy.Regexp(`[^\w.-]+`)

// layOut makes the turn's private directories, with the handouts and any catalogue in them.
func (p *preparation) layOut() error {
	turn := p.turn
	in := func(name string) string { return filepath.Join(turn.Scratch, name) }
	places := environment{
		"HOME":            in("home"),
		"XDG_CONFIG_HOME": in("config"),
		"XDG_DATA_HOME":   in("data"),
		"XDG_STATE_HOME":  in("state"),
		"XDG_CACHE_HOME":  filepath.Join(p.Cache, "worker"),
		// Bun unpacks native libraries here and loads them, so the shell must not reach it.
		"BUN_TMPDIR": in("tmp"),
	}
	for _, dir := range slices.AppendSeq([]string{turn.State, in("data/opencode"), turn.Handouts}, maps.Values(places)) {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	maps.Copy(p.env, places)
	p.Write = []string{turn.Scratch, turn.State, places["XDG_CACHE_HOME"]}
	p.env["PWD"] = turn.Workspace // OpenCode trusts it over the real directory
	p.env["TMPDIR"] = turn.Temp

	err := errors.Join(stubPluginPackage(in("config")), p.handOut())
	if catalogue := p.offer.catalogue(); catalogue != nil {
		p.env["OPENCODE_MODELS_PATH"] = in("models.json")
		err = errors.Join(err, os.WriteFile(in("models.json"), catalogue, 0o600))
	}
	return err
}

// handOut writes the instructions and the images.
func (p *preparation) handOut() (err error) {
	turn := p.turn
	write := func(name string, data []byte) string {
		name = fmt.Sprintf("%.100s", unsafeInName().ReplaceAllString(name, "_"))
		err = errors.Join(err, os.WriteFile(filepath.Join(turn.Handouts, name), data, 0o600))
		return filepath.Join(turn.HandoutsAt, name)
	}
	for i, image := range turn.Images {
		// OpenCode tells the format by the file's extension.
		path := write(fmt.Sprintf("image-%d.%s", i+1, ImageType(image.Image)), image.Image)
		p.attachments = append(p.attachments, "--file", path)
		turn.Brief += fmt.Sprintf("\nThe image %q is %s. Read that file to see it again.\n", image.Name, path)
	}
	if turn.Brief != "" {
		turn.Guidance = append(slices.Clip(turn.Guidance), Guidance{Name: "brief.md", Text: []byte(turn.Brief)})
	}
	for i, g := range turn.Guidance {
		p.instructions = append(p.instructions, write(fmt.Sprintf("%d-%s", i+1, g.Name), g.Text))
	}
	const reminder = "turn.md"
	p.Reminder = filepath.Join(turn.Handouts, reminder)
	p.instructions = append(p.instructions, filepath.Join(turn.HandoutsAt, reminder))
	return err
}

// ImageType returns the format of an image that models take, such as "png", or "" if data is none.
func ImageType(data []byte) string {
	format := strings.TrimPrefix(http.DetectContentType(data), "image/")
	if slices.Contains([]string{"png", "jpeg", "gif", "webp"}, format) {
		return format
	}
	return ""
}

// useGate gives the turn nothing but the gateway's address and its placeholder.
func (p *preparation) useGate() {
	r, gate := p.turn.Route.route, p.turn.Gate
	p.provider = p.offer.blockVia(r, gate)
	// Otherwise OpenCode would send even its requests for the gateway to the user's proxy.
	p.env["NO_PROXY"], p.env["no_proxy"] = "127.0.0.1", "127.0.0.1"
	if r.login != nil {
		const never = 1 << 52
		p.login = &login{
			Type: oauth, Access: gate.Placeholder, Refresh: gate.Placeholder, Expires: never,
			EnterpriseURL: r.login.EnterpriseURL,
		}
	}
}

// handLoginOver gives the turn the user's settings, variables, files and login for its provider.
func (p *preparation) handLoginOver() error {
	a, id := p.Account, p.offer.provider.id
	p.provider = objectOf(encode(p.offer.block))
	vars := a.variables(p.offer.provider)
	for _, name := range slices.Sorted(maps.Keys(credentialFiles)) {
		if path, err := realPath(vars[name]); vars[name] != "" && err == nil {
			vars[name] = path
			p.Read = append(p.Read, path)
		}
	}
	maps.Copy(vars, p.env)
	p.env = vars

	l, found := a.logins[id]
	path, authErr := realPath(a.authFile())
	switch {
	case !found:
	case l.Type == oauth && !p.canShare(l):
		const unshareable = "your login to %s cannot be handed to OpenCode %s, which could not store a renewed one"
		return fault.New(fault.InvalidConfig, unshareable, id, p.Tools.Version).
			WithHint("use the gateway, if it serves that provider, or an API key")
	case l.Type != oauth || a.env[authContent] != "":
		p.login = &l
	case authErr == nil:
		// This exposes the user's other logins, because OpenCode's file tools follow any link that
		// a builder makes. So auth.json itself is shared only here, where a token renewed in a
		// copy would be lost and log the user out.
		p.Write = append(p.Write, path)
		return os.Symlink(path, filepath.Join(p.env["XDG_DATA_HOME"], "opencode", "auth.json"))
	}
	return nil
}

// canShare reports whether a worker that renews an OAuth login could store it where the user keeps it.
func (w Worker) canShare(l login) bool { return l.row == "" && w.dialect().sharesFiles() }

// literal keeps OpenCode from expanding references in what is already a final
// value. In JSON these sequences can occur only inside a string.
var literal = strings.NewReplacer("{env:", `\u007benv:`, "{file:", `\u007bfile:`)

// configure begins the turn's configuration with what both versions read.
func (p *preparation) configure() {
	off := encode(false) // These are on unless they are turned off.
	p.config = object{
		"model": encode(p.turn.Model), "enabled_providers": encode([]string{p.offer.provider.id}),
		"instructions": encode(p.instructions), "default_agent": encode(p.turn.Agent),
		"share": encode("disabled"), "autoupdate": off, "snapshot": off, "lsp": off, "formatter": off,
	}
	if p.turn.Shell != "" {
		p.config["shell"] = encode(p.turn.Shell)
	}
	if len(p.provider) > 0 || p.offer.block != nil {
		p.config.set(encode(p.provider), "provider", p.offer.provider.id)
	}
}
