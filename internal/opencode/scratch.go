package opencode

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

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
		"TMPDIR":          in("tmp"),
		"XDG_CONFIG_HOME": in("config"),
		"XDG_DATA_HOME":   in("data"),
		"XDG_STATE_HOME":  in("state"),
		"XDG_CACHE_HOME":  filepath.Join(turn.Cache, "worker"),
	}
	dirs := []string{turn.State, in("data/opencode"), in("config/opencode/node_modules"), in("instructions")}
	for _, dir := range slices.AppendSeq(dirs, maps.Values(env)) {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, nil, err
		}
	}
	env["OPENCODE_DB"] = filepath.Join(turn.State, "opencode.db")
	env["PWD"] = turn.Workspace // OpenCode trusts it over the real directory

	err = os.WriteFile(in("config/opencode/package-lock.json"), []byte(pluginLock), 0o600)
	for i, g := range guidance {
		path := in(fmt.Sprintf("instructions/%d-%.100s", i+1, unsafeInName.ReplaceAllString(g.Name, "_")))
		instructions = append(instructions, path)
		err = errors.Join(err, os.WriteFile(path, g.Text, 0o600))
	}
	if catalogue != nil {
		env["OPENCODE_MODELS_PATH"] = in("models.json")
		err = errors.Join(err, os.WriteFile(in("models.json"), catalogue, 0o600))
	}
	return env, instructions, err
}
