package config

import (
	"fmt"
	"slices"
	"strings"

	"remit/internal/lists"
)

// Widen returns the TOML lines that make p also grant what more grants, and list repo unless repo is empty. Each line
// replaces any line of p's with the same key.
func (p Profile) Widen(more Profile, repo string) []string {
	if repo != "" && !p.Repos.Covers(repo) {
		more.Repos = Repos{quoteGlob(repo)}
	}
	return slices.Concat(
		widened("repos", p.Repos, more.Repos), widened("env", p.Env, more.Env),
		widened("copy", p.Copy, more.Copy), widened("read", p.Read, more.Read),
		widened("setup_read", p.SetupRead, more.SetupRead), widened("sockets", p.Sockets, more.Sockets),
		widened("ports", p.Ports, more.Ports),
	)
}

func widened[S ~[]T, T ~string | int](key string, have, more S) []string {
	all := slices.Clone(have)
	for _, value := range more {
		if !slices.Contains(all, value) {
			all = append(all, value)
		}
	}
	if len(all) == len(have) {
		return nil
	}
	values := lists.Map(all, func(value T) string { return fmt.Sprintf("%#v", value) })
	return []string{fmt.Sprintf("%s = [%s]", key, strings.Join(values, ", "))}
}
