package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/environ"
	"remit/internal/lists"
	"remit/internal/redact"
)

// settingVariables are passed to every command. A final * matches any ending.
// Names of caches are left out: the places they name would not be writable.
var settingVariables = []string{
	"LANG", "LANGUAGE", "LC_*", "TERM", "TZ", "USER", "LOGNAME", "NO_COLOR", "CI",
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY",
	"http_proxy", "https_proxy", "all_proxy", "no_proxy",
	"CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "PKG_CONFIG_PATH", "SDKROOT", "DEVELOPER_DIR",
	"CGO_*", "GOCOVERDIR", "GOEXPERIMENT", "GOFLAGS", "GOINSECURE", "GOMAXPROCS", "GONOPROXY",
	"GONOSUMDB", "GOPRIVATE", "GOPROXY", "GORACE", "GOSUMDB", "GOTOOLCHAIN",
	"npm_config_registry", "NPM_CONFIG_REGISTRY", "COREPACK_NPM_REGISTRY", "COREPACK_ENABLE_*",
	"PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "PIP_DEFAULT_TIMEOUT",
	"PIP_DISABLE_PIP_VERSION_CHECK", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_NATIVE_TLS",
	"PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "PYENV_VERSION", "RBENV_VERSION",
	"RUSTFLAGS", "RUST_BACKTRACE", "RUSTUP_AUTO_INSTALL", "RUSTUP_TOOLCHAIN",
}

// locationVariables are passed too, and what they name is made readable.
var locationVariables = []string{
	"ASDF_DATA_DIR", "ASDF_DIR", "DOTNET_ROOT", "GOENV", "GOROOT", "JAVA_HOME", "MISE_DATA_DIR",
	"NVM_DIR", "PYENV_ROOT", "RBENV_ROOT", "RUSTUP_HOME", "SDKMAN_DIR", "VOLTA_HOME",
	"AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NIX_SSL_CERT_FILE",
	"NODE_EXTRA_CA_CERTS", "PIP_CERT", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR", "SSL_CERT_FILE",
}

const defaultPath = "/usr/local/bin:/usr/bin:/bin"

// environment returns the variables that a command and its shell share.
func (p *plan) environment() []string {
	vars := p.goCaches()
	for name, value := range p.vars {
		if allowed(name) || slices.Contains(p.spec.Pass, name) {
			vars[name] = value
		}
	}
	vars["PATH"] = p.searchPath()
	vars["HOME"] = p.inside.home
	vars["TMPDIR"] = p.inside.tmp
	vars["PWD"] = p.inside.workspace
	return environ.List(vars)
}

func allowed(name string) bool {
	return slices.Contains(locationVariables, name) || slices.ContainsFunc(settingVariables, func(pattern string) bool {
		prefix, wild := strings.CutSuffix(pattern, "*")
		return name == pattern || wild && strings.HasPrefix(name, prefix)
	})
}

// searchPath returns the user's PATH without its hidden entries, so that every
// level finds the same programs.
func (p *plan) searchPath() string {
	dirs := slices.DeleteFunc(filepath.SplitList(p.vars["PATH"]), func(dir string) bool {
		resolved, ok := resolve(dir)
		return ok && p.shared.at(resolved).conceals()
	})
	if len(dirs) == 0 {
		return defaultPath
	}
	return strings.Join(dirs, string(filepath.ListSeparator))
}

// goCaches returns variables that bring into the private home each cache that
// "go env -w" has put elsewhere.
func (p *plan) goCaches() map[string]string {
	vars := map[string]string{}
	for _, file := range p.shown {
		if !strings.HasSuffix(file, "/go/env") && file != p.vars["GOENV"] {
			continue
		}
		text, _ := os.ReadFile(file) // Go could not read it either.
		settings := environ.Map(strings.Split(string(text), "\n"))
		for name, dir := range map[string]string{"GOPATH": "go", "GOMODCACHE": "go/pkg/mod", "GOCACHE": ".cache/go-build"} {
			if settings[name] != "" {
				vars[name] = filepath.Join(p.inside.home, dir)
			}
		}
	}
	return vars
}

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
	mixed := lists.Map(mixedDirs, func(dir string) string { return realPath(filepath.Join(home, dir)) })
	hidden := lists.Map(p.spec.Hide, realPath)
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
