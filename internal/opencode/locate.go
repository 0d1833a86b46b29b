// Package opencode holds all that Remit knows of OpenCode and Ponytail: where they are
// ([Locator]), how the user has set OpenCode up ([Account]), how to reach a provider
// ([Worker.Route]), how to launch a turn ([Worker.Prepare]) and how to read what it prints ([Stream]).
//
// The package never starts a turn. Of the user's own OpenCode files it writes only a login that it has renewed.
package opencode

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"remit/internal/debuglog"
	"remit/internal/fault"
	"remit/internal/lazy"
)

// Version is the OpenCode release that Remit installs and is tested with.
const Version = "1.19.5"

// Version2 is the release of OpenCode 2 that Remit is tested with.
const Version2 = "2.2.5"

// ErrNotInstalled means that [Locator.Ensure] would install what is missing.
var ErrNotInstalled = errors.New("not installed yet")

// Tools names a usable OpenCode and a verified Ponytail. Paths are absolute.
type Tools struct {
	Executable string `json:"executable"`
	Version    string `json:"version"`
	Ponytail   string `json:"ponytail"` // the path of SKILL.md
}

// A Locator finds OpenCode and Ponytail. It tries the user's settings, then
// (for Ponytail) Remit's own package, then the cache. On a machine without
// npm, an OpenCode on PATH serves.
type Locator struct {
	// Path and PonytailDir are the user's settings, if any. When one is set
	// but unusable, nothing else is tried in its place.
	Path, PonytailDir string
	// Self is Remit's executable. A package carries Ponytail in ponytail or
	// ../share/remit/ponytail, seen from that file's directory.
	Self string
	// Cache is the absolute directory that installs go to.
	Cache string
	// Progress, if set, is given a line now and then during an install.
	Progress func(string)
}

// Find returns the tools, and installs nothing. Its error wraps
// [ErrNotInstalled] when an install is all that is missing, and then comes with the tool
// that it did find, if any. Once it has seen an executable, it starts no process until that file changes.
func (l Locator) Find(ctx context.Context) (Tools, error) {
	tools, missing, err := l.search(ctx)
	if len(missing) > 0 {
		return tools, fault.New(fault.Unavailable, "%s: %w", list(missing), ErrNotInstalled).
			WithHint("the first job installs what is missing, as does remit demo")
	}
	return tools, err
}

// Ensure is like Find, but installs what is missing or damaged in the cache. Several processes
// may call it at once, and one that is killed midway leaves the cache usable.
func (l Locator) Ensure(ctx context.Context) (Tools, error) {
	tools, err := l.Find(ctx)
	if !errors.Is(err, ErrNotInstalled) {
		return tools, err
	}
	if err := l.install(ctx); err != nil {
		return Tools{}, err
	}
	return l.Find(ctx)
}

// search returns the tools that it finds, and the packages that npm must still install.
func (l Locator) search(ctx context.Context) (tools Tools, missing []npmPackage, err error) {
	if tools, err = l.findOpenCode(ctx); errors.Is(err, ErrNotInstalled) {
		missing = append(missing, nativePackage())
	} else if err != nil {
		return Tools{}, nil, err
	}
	if tools.Ponytail, err = l.findPonytail(); errors.Is(err, ErrNotInstalled) {
		missing = append(missing, ponytailPackage)
	} else if err != nil {
		return Tools{}, nil, PonytailError{err}
	}
	return tools, missing, nil
}

func (l Locator) findOpenCode(ctx context.Context) (Tools, error) {
	if l.Path != "" {
		return l.identify(ctx, l.Path)
	}
	if tools, err := l.identify(ctx, nativeFile(l.installed(nativePackage()))); err == nil {
		return tools, nil
	}
	if err := ctx.Err(); err != nil {
		return Tools{}, fmt.Errorf("find OpenCode: %w", err)
	}
	if onPath("npm") {
		return Tools{}, ErrNotInstalled
	}
	if onPath("opencode") {
		return l.identify(ctx, "opencode")
	}
	return Tools{}, fault.New(fault.Unavailable, "OpenCode is not installed, and there is no npm to install it with").
		WithHint("install npm (it comes with Node.js), put OpenCode on PATH, or set opencode.path in the user config")
}

func (l Locator) findPonytail() (string, error) {
	if l.PonytailDir != "" {
		path, err := filepath.Abs(skillFile(l.PonytailDir))
		if err != nil {
			return "", fmt.Errorf("find Ponytail: %w", err)
		}
		_, err = readPonytail(path)
		return path, err
	}
	var dirs []string
	if self, err := realPath(l.Self); l.Self != "" && err == nil {
		bin := filepath.Dir(self)
		dirs = []string{filepath.Join(bin, "ponytail"), filepath.Join(bin, "..", "share", "remit", "ponytail")}
	}
	for _, dir := range append(dirs, l.installed(ponytailPackage)) {
		if _, err := readPonytail(skillFile(dir)); err == nil {
			return skillFile(dir), nil
		}
	}
	if onPath("npm") {
		return "", ErrNotInstalled
	}
	return "", fault.New(fault.Unavailable, "Ponytail is not installed, and there is no npm to install it with").
		WithHint("install npm (it comes with Node.js), or unpack %s and set ponytail.dir in the user config", ponytailPackage)
}

func onPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

const (
	probeTimeout = time.Minute
	otherBuild   = "set opencode.path in the user config to a working OpenCode 1 or 2, " +
		"or leave it unset and Remit installs " + Version + " with npm"
)

var versionLine = lazy.Regexp(`(?m)^(?:opencode )?v?(\d+\.\d+\.\d+[\w.+-]*)\s*$`)

// identify returns the real path and the version of program, if it is an
// OpenCode that Remit can supervise.
func (l Locator) identify(ctx context.Context, program string) (Tools, error) {
	path, err := exec.LookPath(program)
	if err == nil {
		path, err = realPath(path)
	}
	if err != nil {
		return Tools{}, fault.New(fault.InvalidConfig, "cannot use OpenCode: %w", err).WithHint(otherBuild)
	}
	versions := filepath.Join(l.Cache, "versions")
	version, err := memo(versions, path, "", func() ([]byte, error) { return probe(ctx, path) })
	if err != nil {
		return Tools{}, err
	}
	if dialectOf(string(version)) == nil {
		return Tools{}, fault.New(fault.InvalidConfig, "%s is OpenCode %s, and Remit supports only 1.x and 2.x", path, version).
			WithHint(otherBuild)
	}
	return Tools{Executable: path, Version: string(version)}, nil
}

// probe asks an executable for its version.
func probe(ctx context.Context, path string) ([]byte, error) {
	out, err := ask(ctx, path, []string{"--version"})
	if err != nil {
		return nil, err
	}
	match := versionLine().FindSubmatch(out)
	if match == nil {
		return nil, fault.New(fault.InvalidConfig, "%s is not OpenCode: --version printed no version", path).WithHint(otherBuild)
	}
	return match[1], nil
}

// ask runs OpenCode and returns its standard output. It runs in an empty home, with none of the user's settings.
func ask(ctx context.Context, path string, args []string, env ...string) ([]byte, error) {
	// OpenCode creates its directories even to print a version.
	home, err := os.MkdirTemp("", "remit-probe-")
	if err != nil {
		return nil, fmt.Errorf("probe %s: %w", path, err)
	}
	defer os.RemoveAll(home)
	// The output goes to a file, because OpenCode exits before a pipe has taken all of a long output.
	stdout, err := os.Create(filepath.Join(home, "output"))
	if err != nil {
		return nil, fmt.Errorf("probe %s: %w", path, err)
	}
	defer stdout.Close()
	if err := stubPluginPackage(filepath.Join(home, ".config")); err != nil {
		return nil, fmt.Errorf("probe %s: %w", path, err)
	}

	limited, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(limited, path, args...)
	cmd.Dir = home
	cmd.Stdout, cmd.Stderr = stdout, &stderr
	cmd.WaitDelay = time.Second
	cmd.Env = slices.Concat([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home}, switches, env)
	err = debuglog.Run(cmd)
	if ctx.Err() != nil {
		return nil, fmt.Errorf("probe %s: %w", path, ctx.Err())
	}
	if err != nil {
		return nil, fault.New(fault.Unavailable, "%s %s failed: %w%s", path, args[0], err, quoteTail(stderr.String())).
			WithHint(otherBuild)
	}
	return os.ReadFile(stdout.Name())
}

// realPath returns the absolute path of an existing file, free of links.
func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}
