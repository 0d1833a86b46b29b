package opencode

import (
	"cmp"
	"path/filepath"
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
