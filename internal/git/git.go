// Package git is a small, exact API over the git program, 2.39 or later.
//
// Paths are raw bytes with slashes, never patterns. No command runs a hook or
// a file system monitor, takes an optional lock, or uses the network.
package git

import (
	"os"
	"slices"
	"strings"
)

// A Repo says where, and under whose configuration, git runs.
type Repo struct {
	dir   string
	flags []string
	env   []string
}

// repoVariables would point git at another repository than the one in its
// directory, or change what a path means. Git sets them for hooks and aliases.
var repoVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX",
	"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_NAMESPACE",
	"GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_CONFIG", "GIT_ATTR_SOURCE",
	"GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS",
}

// User returns the repository that git finds from dir, under the user's own
// configuration.
func User(dir string) Repo {
	return newRepo(dir, func(name string) bool { return slices.Contains(repoVariables, name) })
}

// Nested returns the repository whose work tree is exactly dir. Unlike [User],
// it never falls back on a repository that encloses dir.
func Nested(dir string) Repo {
	return User(dir).with("--git-dir=.git", "--work-tree=.")
}

// Private returns the repository at the absolute path gitDir, out of reach of
// the user's and the system's configuration and of all GIT_ variables.
func Private(gitDir string) Repo {
	return newRepo(gitDir, func(name string) bool { return strings.HasPrefix(name, "GIT_") }).
		withEnv("GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_ATTR_NOSYSTEM=1").
		with("--git-dir="+gitDir, "-c", "core.attributesFile=/dev/null", "-c", "core.excludesFile=/dev/null")
}

func newRepo(dir string, drop func(variable string) bool) Repo {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return drop(name)
	})
	// Git before 2.39.4 ignores GIT_NO_LAZY_FETCH, so no protocol is allowed either.
	return Repo{dir: dir, env: env}.
		withEnv("LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none").
		with("-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null")
}

// Over returns r with the absolute path dir as its work tree.
func (r Repo) Over(dir string) Repo {
	r.dir = dir
	return r.with("--work-tree=" + dir)
}

func (r Repo) with(flags ...string) Repo {
	r.flags = slices.Concat(r.flags, flags)
	return r
}

func (r Repo) withEnv(pairs ...string) Repo {
	r.env = slices.Concat(r.env, pairs)
	return r
}
