package opencode

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
)

// pluginLock, beside a node_modules, persuades OpenCode that the package it
// would otherwise fetch at every start is there.
const pluginLock = `{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}`

// OpenCode reads the base name of an instruction file as a glob.
var unsafeInName = regexp.MustCompile(`[^\w.-]+`)

// A scratch is the plan of a turn's private directories.
type scratch struct {
	root  string
	env   environment // tells OpenCode where things are
	dirs  []string
	files map[string][]byte
}

func newScratch(turn Turn) *scratch {
	s := &scratch{root: turn.Scratch, env: environment{
		"HOME":            filepath.Join(turn.Scratch, "home"),
		"TMPDIR":          filepath.Join(turn.Scratch, "tmp"),
		"XDG_CONFIG_HOME": filepath.Join(turn.Scratch, "config"),
		"XDG_DATA_HOME":   filepath.Join(turn.Scratch, "data"),
		"XDG_STATE_HOME":  filepath.Join(turn.Scratch, "state"),
		"XDG_CACHE_HOME":  filepath.Join(turn.Cache, "worker"),
	}}
	for _, dir := range s.env {
		s.dirs = append(s.dirs, dir)
	}
	config := filepath.Join(s.env["XDG_CONFIG_HOME"], "opencode")
	s.dirs = append(s.dirs, turn.State, s.data(), filepath.Join(config, "node_modules"))
	s.files = map[string][]byte{filepath.Join(config, "package-lock.json"): []byte(pluginLock)}
	s.env["OPENCODE_DB"] = filepath.Join(turn.State, "opencode.db")
	s.env["PWD"] = turn.Workspace // OpenCode trusts it over the real directory
	return s
}

func (s *scratch) data() string { return filepath.Join(s.env["XDG_DATA_HOME"], "opencode") }

// addInstructions returns the paths that the files will have, in order.
func (s *scratch) addInstructions(guidance []Guidance) []string {
	dir := filepath.Join(s.root, "instructions")
	s.dirs = append(s.dirs, dir)
	paths := make([]string, len(guidance))
	for i, g := range guidance {
		paths[i] = filepath.Join(dir, fmt.Sprintf("%d-%.100s", i+1, unsafeInName.ReplaceAllString(g.Name, "_")))
		s.files[paths[i]] = g.Text
	}
	return paths
}

func (s *scratch) addCatalogue(catalogue []byte) {
	if catalogue != nil {
		path := filepath.Join(s.root, "models.json")
		s.files[path] = catalogue
		s.env["OPENCODE_MODELS_PATH"] = path
	}
}

func (s *scratch) create() error {
	for _, dir := range s.dirs {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	for path, data := range s.files {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (s *scratch) linkAuth(target string) error {
	return os.Symlink(target, filepath.Join(s.data(), "auth.json"))
}
