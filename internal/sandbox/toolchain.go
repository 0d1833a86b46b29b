package sandbox

import (
	"path/filepath"
	"slices"

	"remit/internal/redact"
)

// homeToolchains are where installers put programs, and the files that choose
// among their versions, relative to the home. Such a file stays hidden if it
// holds a credential.
var homeToolchains = []string{
	".asdf", ".bun/bin", ".cargo/bin", ".deno/bin", ".fnm", ".ghcup", ".goenv", ".jenv",
	".nix-profile", ".nodenv", ".nvm", ".pyenv", ".rbenv", ".rustup", ".rvm", ".sdkman",
	".volta", "go/bin", "sdk",
	".local/bin", ".local/lib", ".local/pipx/venvs",
	".local/share/fnm", ".local/share/mise", ".local/share/pipx/venvs",
	".local/share/uv/python", ".local/share/uv/tools",
	".tool-versions", ".config/mise/config.toml",
	".config/go/env", "Library/Application Support/go/env",
}

// mixedDirs, relative to the home, hold credentials or data next to programs.
var mixedDirs = []string{".local", ".local/share", ".cargo", ".config", ".cache", ".ssh", "go"}

// toolchains lists the programs, libraries and certificates that builds need,
// leaving out those that must stay hidden.
func (p *plan) toolchains() []string {
	var paths []string
	for _, name := range homeToolchains {
		if path := filepath.Join(p.userHome, name); len(redact.FromPath(path)) == 0 {
			paths = append(paths, path)
		}
	}
	for _, name := range locationVariables {
		paths = append(paths, filepath.SplitList(p.vars[name])...)
	}
	for _, dir := range filepath.SplitList(p.vars["PATH"]) {
		paths = append(paths, dir)
		for _, dir := range []string{filepath.Clean(dir), realPath(dir)} {
			if isPrefixBin(dir) {
				paths = append(paths, filepath.Dir(dir))
			}
		}
	}
	return slices.DeleteFunc(paths, p.mustHide())
}

// mustHide returns the test for a path that nobody has asked to be shown.
func (p *plan) mustHide() func(path string) bool {
	home := realPath(p.userHome)
	var mixed, hidden []string
	for _, dir := range mixedDirs {
		mixed = append(mixed, realPath(filepath.Join(home, dir)))
	}
	for _, dir := range p.spec.Hide {
		hidden = append(hidden, realPath(dir))
	}
	return func(path string) bool {
		path, ok := resolve(path)
		if !ok || p.shared[path].conceals() || slices.Contains(mixed, path) {
			return true
		}
		// A tree that the caller hides stays whole, unless the home is part of it.
		return slices.ContainsFunc(hidden, func(dir string) bool {
			return within(dir, path) && (!within(dir, home) || !within(home, path))
		})
	}
}

// isPrefixBin reports whether the programs in dir belong to an installation
// that fills its parent. A repository with bin and lib is somebody's project.
func isPrefixBin(dir string) bool {
	parent := filepath.Dir(dir)
	has := func(name string) bool { return exists(filepath.Join(parent, name)) }
	switch filepath.Base(dir) {
	case ".bin":
		return filepath.Base(parent) == "node_modules"
	case "bin", "sbin", "shims", "condabin":
		return slices.ContainsFunc([]string{"lib", "lib64", "libexec"}, has) && (!has(".git") || has("Cellar"))
	}
	return false
}
