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
	"runtime"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"remit/internal/fault"
	"remit/internal/lazy"
)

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
	return newSource(path, text), nil
}

func newSource(path string, text []byte) source {
	return source{name: path, dir: filepath.Dir(path), text: bytes.TrimPrefix(text, []byte("\ufeff"))}
}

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

// managedFiles returns where an administrator's configuration may be, which outranks all other.
func managedFiles() []string {
	dir := "/etc/opencode"
	if runtime.GOOS == "darwin" {
		dir = "/Library/Application Support/opencode"
	}
	return []string{filepath.Join(dir, "opencode.json"), filepath.Join(dir, "opencode.jsonc")}
}

// parse returns the source, with its references resolved, as plain JSON that fits [settings].
func (s source) parse(env environment) (_ json.RawMessage, err error) {
	if s.text, err = s.expand(env); err != nil {
		return nil, err
	}
	return s.parseVerbatim()
}

// parseVerbatim is like parse, but resolves no reference.
func (s source) parseVerbatim() (_ json.RawMessage, err error) {
	if len(bytes.TrimSpace(s.text)) == 0 {
		return json.RawMessage("{}"), nil
	}
	// Standardize keeps every offset, and needs a last line comment ended.
	if s.text, err = hujson.Standardize(append(slices.Clip(s.text), '\n')); err != nil {
		// The rest of the message may quote a key.
		line := 1
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d", &line)
		return nil, s.faultAt(line, "not valid JSON")
	}
	s.text = toVersion1(s.text)
	if err := json.Unmarshal(s.text, new(settings)); err != nil {
		return nil, s.invalid(err)
	}
	return s.text, nil
}

var (
	envReference  = lazy.Regexp(`\{env:([^}]+)\}`)
	fileReference = lazy.Regexp(`\{file:([^}]+)\}`)
)

func (e environment) expand(text []byte) []byte {
	return envReference().ReplaceAllFunc(text, func(ref []byte) []byte {
		name := envReference().FindSubmatch(ref)[1]
		return []byte(e[string(name)])
	})
}

// expand resolves references as OpenCode does: in the text, before parsing.
func (s source) expand(env environment) ([]byte, error) {
	lines := bytes.SplitAfter(env.expand(s.text), []byte("\n"))
	for i, line := range lines {
		if bytes.HasPrefix(bytes.TrimSpace(line), []byte("//")) {
			continue
		}
		var failed error
		lines[i] = fileReference().ReplaceAllFunc(line, func(ref []byte) []byte {
			content, err := os.ReadFile(s.resolve(string(fileReference().FindSubmatch(ref)[1]), env))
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

// invalid turns an error from decoding the source into one that gives the line and quotes nothing.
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
