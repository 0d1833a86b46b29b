// Package environ reads and writes lists of NAME=value entries, such as
// [os.Environ] returns. Of two entries for one name the later counts, as it
// does when os/exec passes them on.
package environ

import (
	"maps"
	"slices"
	"strings"
)

// Get returns the value of a variable, which is empty if it is not set.
func Get(env []string, name string) string {
	value, _ := Lookup(env, name)
	return value
}

// Lookup returns the value of a variable, and whether it is set.
func Lookup(env []string, name string) (value string, set bool) {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

// Map returns the variables by name.
func Map(env []string) map[string]string {
	vars := make(map[string]string, len(env))
	for _, entry := range env {
		if name, value, ok := strings.Cut(entry, "="); ok {
			vars[name] = value
		}
	}
	return vars
}

// List returns the entries of vars, in the order of their names.
func List(vars map[string]string) []string {
	env := make([]string, 0, len(vars))
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		env = append(env, name+"="+vars[name])
	}
	return env
}
