// Package config finds and reads the files that people write for Remit: a
// repository's policy, the user config, batches, and the text of tasks.
//
// Every error is a [fault.Error]. An error in a config file's content reads "path:LINE: cause".
package config

import (
	"fmt"
	"path/filepath"
	"strings"

	"remit/internal/environ"
	"remit/internal/fault"
)

// Dirs says where Remit keeps its own files. All paths are absolute.
type Dirs struct {
	// Config is the path of config.toml.
	Config      string
	Data, Cache string
}

// Locate applies the XDG rules to env, on every platform, unless
// REMIT_HOME names one directory for everything. It creates nothing.
func Locate(env []string) (Dirs, error) {
	home := environ.Get(env, "HOME")
	if root := environ.Get(env, "REMIT_HOME"); root != "" {
		return locateIn(root, home)
	}
	base := func(name, fallback string) string {
		if dir := environ.Get(env, name); filepath.IsAbs(dir) {
			return dir
		}
		return filepath.Join(home, fallback)
	}
	dirs := Dirs{
		Config: filepath.Join(base("XDG_CONFIG_HOME", ".config"), "remit", "config.toml"),
		Data:   filepath.Join(base("XDG_DATA_HOME", ".local/share"), "remit"),
		Cache:  filepath.Join(base("XDG_CACHE_HOME", ".cache"), "remit"),
	}
	if !filepath.IsAbs(dirs.Config) || !filepath.IsAbs(dirs.Data) || !filepath.IsAbs(dirs.Cache) {
		return Dirs{}, errNoHome()
	}
	return dirs, nil
}

func locateIn(root, home string) (Dirs, error) {
	// No shell expands a value that an MCP client's config sets.
	if rest, ok := cutHome(root); ok {
		if !filepath.IsAbs(home) {
			return Dirs{}, errNoHome()
		}
		root = filepath.Join(home, rest)
	}
	root, err := filepath.Abs(root)
	if err != nil {
		return Dirs{}, fault.From(fmt.Errorf("resolve REMIT_HOME: %w", err))
	}
	return Dirs{Config: filepath.Join(root, "config.toml"), Data: root, Cache: filepath.Join(root, "cache")}, nil
}

func errNoHome() error {
	return fault.New(fault.InvalidConfig, "HOME is not set to an absolute path").
		WithHint("set HOME, or set REMIT_HOME to the absolute path of a directory for Remit's files")
}

// cutHome returns what follows the "~" that stands for the home directory.
func cutHome(path string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, "~")
	return rest, ok && (rest == "" || rest[0] == '/')
}
