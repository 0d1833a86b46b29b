package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"remit/internal/contract"
	"remit/internal/environ"
	"remit/internal/realpath"
)

// settingVariables are passed to every command. A final * matches any ending. Variables that name a
// cache are left out, because the cache would not be writable.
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
	"PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "NODE_PATH", "LD_LIBRARY_PATH",
	"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "EMAIL",
}

// locationVariables are passed too, and what they name is made readable.
var locationVariables = []string{
	"ASDF_DATA_DIR", "ASDF_DIR", "DOTNET_ROOT", "GOENV", "GOROOT", "JAVA_HOME", "MISE_DATA_DIR",
	"NVM_DIR", "PYENV_ROOT", "RBENV_ROOT", "RUSTUP_HOME", "SDKMAN_DIR", "VOLTA_HOME",
	"AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NIX_SSL_CERT_FILE",
	"NODE_EXTRA_CA_CERTS", "PIP_CERT", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR", "SSL_CERT_FILE",
	"PLAYWRIGHT_BROWSERS_PATH", "PUPPETEER_CACHE_DIR", "CYPRESS_CACHE_FOLDER", "MAVEN_HOME", "GRADLE_HOME",
}

const defaultPath = "/usr/local/bin:/usr/bin:/bin"

// environment returns the variables that a command and its shell share.
func (p *plan) environment() map[string]string {
	vars := map[string]string{}
	for name, value := range p.vars {
		if p.spec.Passes(name) {
			vars[name] = p.redirect(value)
		}
	}
	vars["PATH"] = p.searchPath()
	vars["HOME"] = p.homeVariable()
	vars["TMPDIR"] = p.inside.tmp
	p.adjustGo(vars)
	if p.level != contract.Bubblewrap {
		// Java reads neither HOME nor TMPDIR.
		options := fmt.Sprintf(`-Duser.home="%s" -Djava.io.tmpdir="%s" `, p.inside.home, p.inside.tmp)
		vars["JAVA_TOOL_OPTIONS"] = strings.TrimSpace(options + vars["JAVA_TOOL_OPTIONS"])
		// A hard link would let a check rewrite the cache.
		vars["UV_LINK_MODE"] = "copy"
	}
	return vars
}

// Passes reports whether a variable of the user's reaches the command.
func (s Spec) Passes(name string) bool {
	matches := func(pattern string) bool {
		prefix, wild := strings.CutSuffix(pattern, "*")
		return name == pattern || wild && strings.HasPrefix(name, prefix)
	}
	return slices.Contains(s.Pass, name) || slices.Contains(locationVariables, name) ||
		slices.ContainsFunc(settingVariables, matches)
}

// homeVariable returns the command's $HOME. If the private home is mounted over the user's, the path
// keeps the user's spelling, links included.
func (p *plan) homeVariable() string {
	if p.homeInPlace() {
		return p.userHome
	}
	return p.inside.home
}

// outerEnvironment returns the variables of a command that has a shell. They are vars without any path
// into the workspace, where the shell may have left a program or a library for the command to load.
func (p *plan) outerEnvironment(vars map[string]string) map[string]string {
	outer := map[string]string{}
	for name, value := range vars {
		kept := slices.DeleteFunc(strings.Split(value, ":"), func(part string) bool {
			relative := strings.HasSuffix(name, "PATH") && !filepath.IsAbs(part)
			return relative || within(p.inside.workspace, filepath.Clean(part))
		})
		if len(kept) > 0 {
			outer[name] = strings.Join(kept, ":")
		}
	}
	outer["PATH"] = cmp.Or(outer["PATH"], defaultPath)
	outer["PWD"] = vars["PWD"]
	if git := p.spec.Private.Git; git != "" {
		outer["GIT_CONFIG_GLOBAL"] = os.DevNull
		if p.unnested() {
			git = spareGit
		}
		if !p.nested() { // With nesting, the directory is mounted at .git instead.
			outer["GIT_DIR"], outer["GIT_WORK_TREE"] = git, p.inside.workspace
		}
	}
	return outer
}

// redirect rewrites the value of a variable, so that each path into the repository leads into the workspace.
func (p *plan) redirect(value string) string {
	repo := p.spec.Repo
	if repo == "" {
		return value
	}
	parts := strings.Split(value, ":")
	for i, part := range parts {
		switch {
		case filepath.IsAbs(part) && !strings.HasPrefix(part, "//"):
			parts[i] = p.inWorkspace(part)
		case !p.inPlace() && strings.Contains(part, repo):
			// A flag, or the path of a URL.
			embedded := regexp.MustCompile(`(^///?|[=,\s"']|-[IL])` + regexp.QuoteMeta(repo) + `([/,\s"']|$)`)
			parts[i] = embedded.ReplaceAllString(part, "${1}"+strings.ReplaceAll(p.inside.workspace, "$", "$$")+"${2}")
		}
	}
	return strings.Join(parts, ":")
}

// inWorkspace returns the workspace's counterpart of a path in the repository. Other paths are unchanged.
func (p *plan) inWorkspace(path string) string {
	home := realPath(p.userHome)
	for _, spelled := range []string{filepath.Clean(path), realpath.Resolve(path)} {
		// If the home lies inside the repository, the toolchains in the home are not in the workspace.
		toolchain := within(p.spec.Repo, home) && within(home, spelled) && !p.shared.at(spelled).conceals()
		if rest, ok := cutDir(spelled, p.spec.Repo); ok && !toolchain {
			return p.inside.workspace + rest
		}
	}
	return path
}

// searchPath returns the user's PATH without its hidden entries, so that every
// level finds the same programs.
func (p *plan) searchPath() string {
	dirs := slices.DeleteFunc(filepath.SplitList(p.redirect(p.vars["PATH"])), func(dir string) bool {
		resolved, ok := resolve(dir)
		return ok && !within(p.inside.workspace, dir) && p.shared.at(resolved).conceals()
	})
	return cmp.Or(strings.Join(dirs, string(filepath.ListSeparator)), defaultPath)
}

// adjustGo moves into the private home each cache that "go env -w" has put elsewhere. It also turns
// off Go's cache of test results. That cache does not track what a test's servers or child processes
// read, so a pass on one tree could be reported for another.
func (p *plan) adjustGo(vars map[string]string) {
	for _, file := range p.shown {
		if !strings.HasSuffix(file, "/go/env") && file != p.vars["GOENV"] {
			continue
		}
		text, _ := os.ReadFile(file) // Go could not read it either.
		settings := environ.Map(strings.Split(string(text), "\n"))
		for name, dir := range map[string]string{"GOPATH": "go", "GOMODCACHE": "go/pkg/mod", "GOCACHE": ".cache/go-build"} {
			if settings[name] != "" {
				vars[name] = cmp.Or(vars[name], filepath.Join(vars["HOME"], dir))
			}
		}
		vars["GOFLAGS"] = cmp.Or(vars["GOFLAGS"], settings["GOFLAGS"])
	}
	vars["GOFLAGS"] = strings.TrimSpace("-count=1 " + vars["GOFLAGS"])
}
