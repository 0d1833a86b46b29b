package opencode

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"remit/internal/environ"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/redact"
)

// An Account is the part of the user's own OpenCode setup that Remit borrows:
// providers, models and logins. Plugins, agents, MCP servers and permissions
// are left behind.
type Account struct {
	env      environment
	settings settings
	logins   map[string]login
	secrets  []redact.Source // as found when the account was loaded
}

// settings are the fields of OpenCode's configuration that carry over.
type settings struct {
	Model     job.Model         `json:"model"`
	Providers map[string]object `json:"provider"`
	Enabled   []string          `json:"enabled_providers"`
	Disabled  []string          `json:"disabled_providers"`
}

// A login is a provider's entry in auth.json.
type login struct {
	Type    string `json:"type"`
	Key     string `json:"key"`
	Token   string `json:"token"`
	Access  string `json:"access"`
	Refresh string `json:"refresh"`

	text json.RawMessage // the whole entry
}

// LoadAccount reads the account of the user whose environment is given. It
// merges the same sources as OpenCode, in the same order, except for a
// repository's own. An error names the file and line, never their content.
func LoadAccount(env []string) (Account, error) {
	a := Account{env: environ.Map(env)}
	var sources []source
	for _, path := range a.env.configFiles() {
		src, err := readSource(path)
		if err != nil {
			return Account{}, err
		}
		sources = append(sources, src)
	}
	merged := json.RawMessage("{}")
	for _, source := range append(sources, source{name: configContent, text: []byte(a.env[configContent])}) {
		if len(bytes.TrimSpace(source.text)) == 0 {
			continue
		}
		layer, err := source.parse(a.env)
		if err != nil {
			return Account{}, err
		}
		a.secrets = append(a.secrets, source.holding(configSecrets("", layer)))
		merged = merge(merged, layer)
	}
	if err := json.Unmarshal(merged, &a.settings); err != nil {
		return Account{}, fault.New(fault.InvalidConfig, "OpenCode's configuration files contradict each other: %w", err).WithHint(fixConfig)
	}
	var err error
	if a.logins, err = a.readLogins(); err != nil {
		return Account{}, err
	}
	a.secrets = append(a.secrets, a.loginSource(a.logins))
	return a, nil
}

// Files lists the files that may hold the account's credentials,
// which a sandbox must hide wherever they are.
func (a Account) Files() []string {
	files := append(a.env.configFiles(), a.authFile())
	for name := range credentialFiles {
		files = append(files, a.env[name])
	}
	return slices.DeleteFunc(files, func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || !info.Mode().IsRegular() || !filepath.IsAbs(path)
	})
}

func (a Account) authFile() string {
	return a.env.xdgFile("XDG_DATA_HOME", ".local/share", "auth.json")
}

func (a Account) readLogins() (map[string]login, error) {
	src := source{name: authContent, text: []byte(a.env[authContent])}
	if len(src.text) == 0 {
		var err error
		if src, err = readSource(a.authFile()); err != nil {
			return nil, err
		}
	}
	// OpenCode rewrites the file in place, so it is empty for a moment.
	if len(bytes.TrimSpace(src.text)) == 0 {
		return nil, nil
	}
	var logins map[string]login
	if err := json.Unmarshal(src.text, &logins); err != nil {
		return nil, src.invalid(err).WithHint("repair it, or remove it and run opencode auth login")
	}
	for provider, text := range decode[object](src.text) {
		l := logins[provider]
		l.text = text
		logins[provider] = l
	}
	return logins, nil
}

func (a Account) enabled(provider string) bool {
	s := a.settings
	return !slices.Contains(s.Disabled, provider) && (s.Enabled == nil || slices.Contains(s.Enabled, provider))
}

// Variables that stand in for files.
const (
	configContent = "OPENCODE_CONFIG_CONTENT"
	authContent   = "OPENCODE_AUTH_CONTENT"
)

// An environment maps variables to their values.
type environment map[string]string

// xdgFile returns the path of one of OpenCode's files, under the directory
// that variable names or else under fallback in the home directory. It returns
// "" when there is neither, so as never to read from the working directory.
func (e environment) xdgFile(variable, fallback, name string) string {
	dir := cmp.Or(e[variable], within(e["HOME"], fallback))
	return within(dir, filepath.Join("opencode", name))
}

// within joins dir and name, unless dir is unknown.
func within(dir, name string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, name)
}

const fixConfig = "correct it; Remit takes its providers and models from OpenCode's own settings"

// A source is the text of one of OpenCode's settings files.
type source struct {
	name string
	dir  string // what a relative {file:…} starts from
	text []byte
}

// readSource reads a file. One that is not there has no text.
func readSource(path string) (source, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return source{}, fault.New(fault.InvalidConfig, "cannot read OpenCode's settings: %w", err).
			WithHint("check that path's owner and permissions")
	}
	return source{name: path, dir: filepath.Dir(path), text: bytes.TrimPrefix(text, []byte("\ufeff"))}, nil
}

// An object is a JSON object whose values Remit passes on unread.
type object map[string]json.RawMessage

// configFiles returns where the user's configuration may be, weakest first.
func (e environment) configFiles() []string {
	var paths []string
	for _, name := range []string{"config.json", "opencode.json", "opencode.jsonc"} {
		paths = append(paths, e.xdgFile("XDG_CONFIG_HOME", ".config", name))
	}
	paths = append(paths, e["OPENCODE_CONFIG"])
	for _, dir := range []string{within(e["HOME"], ".opencode"), e["OPENCODE_CONFIG_DIR"]} {
		paths = append(paths, within(dir, "opencode.json"), within(dir, "opencode.jsonc"))
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

// parse returns the source as plain JSON that fits [settings].
func (s source) parse(env environment) (json.RawMessage, error) {
	expanded, err := s.expand(env)
	if err != nil {
		return nil, err
	}
	// Standardize keeps every offset, and needs a last line comment ended.
	if s.text, err = hujson.Standardize(append(expanded, '\n')); err != nil {
		// The rest of the message may quote a key.
		line := 1
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d", &line)
		return nil, s.faultAt(line, "not valid JSON")
	}
	if err := json.Unmarshal(s.text, new(settings)); err != nil {
		return nil, s.invalid(err)
	}
	return s.text, nil
}

var (
	envReference  = regexp.MustCompile(`\{env:([^}]+)\}`)
	fileReference = regexp.MustCompile(`\{file:([^}]+)\}`)
)

// expand resolves references as OpenCode does: in the text, before parsing.
func (s source) expand(env environment) ([]byte, error) {
	text := envReference.ReplaceAllFunc(s.text, func(ref []byte) []byte {
		return []byte(env[string(envReference.FindSubmatch(ref)[1])])
	})
	lines := bytes.SplitAfter(text, []byte("\n"))
	for i, line := range lines {
		if bytes.HasPrefix(bytes.TrimSpace(line), []byte("//")) {
			continue
		}
		var failed error
		lines[i] = fileReference.ReplaceAllFunc(line, func(ref []byte) []byte {
			content, err := os.ReadFile(s.resolve(string(fileReference.FindSubmatch(ref)[1]), env))
			failed = errors.Join(failed, err)
			quoted := encode(strings.TrimSpace(string(content)))
			return quoted[1 : len(quoted)-1]
		})
		if failed != nil {
			return nil, s.faultAt(i+1, failed.Error())
		}
	}
	return bytes.Join(lines, nil), nil
}

func (s source) resolve(path string, env environment) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(env["HOME"], rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.dir, path)
}

// invalid words an error from decoding the source, without quoting from it.
func (s source) invalid(err error) *fault.Error {
	offset, problem := int64(0), "not valid JSON"
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = e.Offset
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset, problem = e.Offset, "a value has the wrong type"
	}
	return s.faultAt(1+bytes.Count(s.text[:min(offset, int64(len(s.text)))], []byte("\n")), problem)
}

func (s source) faultAt(line int, problem string) *fault.Error {
	return fault.New(fault.InvalidConfig, "%s:%d: %s", s.name, line, problem).WithHint(fixConfig)
}

// merge lays over on top of base. Objects merge key by key; any other value,
// a list too, replaces the one below it.
func merge(base, over json.RawMessage) json.RawMessage {
	lower, upper := decode[object](base), decode[object](over)
	if lower == nil || upper == nil {
		return over
	}
	for key, value := range upper {
		lower[key] = merge(lower[key], value)
	}
	return encode(lower)
}

// decode returns as much of data as fits a T.
func decode[T any](data []byte) (value T) {
	_ = json.Unmarshal(data, &value)
	return value
}

// encode is for values that are made of strings and of valid JSON.
func encode[T any](value T) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
