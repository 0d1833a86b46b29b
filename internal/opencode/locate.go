package opencode

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"

	"remit/internal/fault"
)

// Version is the OpenCode release that Remit installs and is tested with.
const Version = "1.19.5"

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
// npm, an OpenCode 1.x on PATH serves.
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
// [ErrNotInstalled] when an install is all that is missing. Once it has seen
// an executable, it starts no process until that file changes.
func (l Locator) Find(ctx context.Context) (Tools, error) {
	tools, missing, err := l.search(ctx)
	switch {
	case err != nil:
		return Tools{}, err
	case len(missing) > 0:
		return Tools{}, fault.New(fault.Unavailable, "%s: %w", list(missing), ErrNotInstalled).
			WithHint("the first job installs what is missing, as does remit demo")
	}
	return tools, nil
}

// Ensure is like Find, but installs what is missing or damaged in the cache.
// Processes may race in it, or be killed in it.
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

// search returns what is there, and the packages that npm must add to it.
func (l Locator) search(ctx context.Context) (tools Tools, missing []npmPackage, err error) {
	if tools, err = l.findOpenCode(ctx); errors.Is(err, ErrNotInstalled) {
		missing = append(missing, nativePackage())
	} else if err != nil {
		return Tools{}, nil, err
	}
	if tools.Ponytail, err = l.findPonytail(); errors.Is(err, ErrNotInstalled) {
		missing = append(missing, ponytailPackage)
	} else if err != nil {
		return Tools{}, nil, err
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
		WithHint("install npm (it comes with Node.js), put OpenCode 1.x on PATH, or set opencode.path in the user config")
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
