package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"remit/internal/lists"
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

// homeDownloads hold a directory for each browser or toolchain that a tool has
// downloaded. Those are shown one by one, so that the tool can add others.
var homeDownloads = []string{
	userCache + "/ms-playwright", userCache + "/Cypress", userCache + "/electron",
	".cache/puppeteer/*", ".cache/selenium/*", ".gradle/jdks",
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
	for _, pattern := range homeDownloads {
		names, _ := fs.Glob(os.DirFS(p.userHome), pattern+"/[^._]*") // The patterns are valid.
		for _, name := range names {
			if path := filepath.Join(p.userHome, name); isDir(path) {
				paths = append(paths, path)
			}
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
	for _, env := range lists.Filter(slices.Concat(paths, p.spec.Read, p.lentPaths()), isEnvironment) {
		// A virtual environment's interpreter is a link into another installation, which must be shown too.
		python := filepath.Join(env, "bin", "python")
		if bin := filepath.Dir(realPath(python)); isPrefixBin(bin) {
			paths = append(paths, filepath.Dir(bin), python)
		}
	}
	return slices.DeleteFunc(paths, p.mustHide())
}

// mustHide returns a function that reports whether a toolchain's path must stay hidden. It does not
// apply to the paths that the [Spec] asks to show.
func (p *plan) mustHide() func(path string) bool {
	home := realPath(p.userHome)
	mixed := lists.Map(mixedDirs, func(dir string) string { return realPath(filepath.Join(home, dir)) })
	hidden := lists.Map(p.spec.Hide, realPath)
	return func(path string) bool {
		path, ok := resolve(path)
		if !ok || p.shared[path].conceals() || slices.Contains(mixed, path) {
			return true
		}
		// Nothing is shown from a tree in Spec.Hide, except from the home if that lies within the tree.
		return slices.ContainsFunc(hidden, func(dir string) bool {
			return within(dir, path) && (!within(dir, home) || !within(home, path))
		})
	}
}

// isPrefixBin reports whether dir holds the programs of an installation whose prefix is dir's parent.
// A git repository with bin and lib is taken for a project instead, unless it is Homebrew's.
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

// isEnvironment reports whether dir is a virtual environment of Python's or of Conda's.
func isEnvironment(dir string) bool {
	return exists(filepath.Join(dir, "pyvenv.cfg")) || exists(filepath.Join(dir, "conda-meta"))
}
