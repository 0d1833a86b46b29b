// Package opencode holds all that Remit knows of OpenCode and Ponytail: where they are
// ([Locator]), how the user has set OpenCode up ([Account]), how to reach a provider
// ([Worker.Route]), how to launch a turn ([Worker.Prepare]) and how to read what it prints ([Stream]).
//
// The package never starts a turn. Of the user's own OpenCode files it writes only a login that it has renewed.
package opencode

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"remit/internal/debuglog"
	"remit/internal/fault"
)

// Version is the OpenCode release that Remit installs and is tested with.
const Version = "1.19.5"

// Version2 is the release of OpenCode 2 that it is tested with.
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
// [ErrNotInstalled] when an install is all that is missing. Once it has seen
// an executable, it starts no process until that file changes.
func (l Locator) Find(ctx context.Context) (Tools, error) {
	tools, missing, err := l.search(ctx)
	if len(missing) > 0 {
		return Tools{}, fault.New(fault.Unavailable, "%s: %w", list(missing), ErrNotInstalled).
			WithHint("the first job installs what is missing, as does remit demo")
	}
	return tools, err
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
	otherBuild   = "set opencode.path in the user config to a working OpenCode 1 or 2, or leave it unset and Remit installs " + Version + " with npm"
)

var versionLine = regexp.MustCompile(`(?m)^(?:opencode )?v?(\d+\.\d+\.\d+[\w.+-]*)\s*$`)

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
		return Tools{}, fault.New(fault.InvalidConfig, "%s is OpenCode %s, and Remit supports only 1.x and 2.x", path, version).WithHint(otherBuild)
	}
	return Tools{Executable: path, Version: string(version)}, nil
}

// probe asks an executable for its version.
func probe(ctx context.Context, path string) ([]byte, error) {
	out, err := ask(ctx, path, []string{"--version"})
	if err != nil {
		return nil, err
	}
	match := versionLine.FindSubmatch(out)
	if match == nil {
		return nil, fault.New(fault.InvalidConfig, "%s is not OpenCode: --version printed no version", path).WithHint(otherBuild)
	}
	return match[1], nil
}

// ask returns what an executable prints in an empty home, with nothing of the user's.
func ask(ctx context.Context, path string, args []string, env ...string) ([]byte, error) {
	// OpenCode creates its directories even to print a version.
	home, err := os.MkdirTemp("", "remit-probe-")
	if err != nil {
		return nil, fmt.Errorf("probe %s: %w", path, err)
	}
	defer os.RemoveAll(home)
	// It exits without waiting for a pipe to take all of a long output.
	stdout, err := os.Create(filepath.Join(home, "output"))
	if err != nil {
		return nil, fmt.Errorf("probe %s: %w", path, err)
	}
	defer stdout.Close()
	if err := forestallPlugin(filepath.Join(home, ".config")); err != nil {
		return nil, fmt.Errorf("probe %s: %w", path, err)
	}

	limited, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(limited, path, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = home, stdout, &stderr, time.Second
	cmd.Env = slices.Concat([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home}, switches, env)
	err = debuglog.Run(cmd)
	if ctx.Err() != nil {
		return nil, fmt.Errorf("probe %s: %w", path, ctx.Err())
	}
	if err != nil {
		return nil, fault.New(fault.Unavailable, "%s %s failed: %w%s", path, args[0], err, quoteTail(stderr.String())).WithHint(otherBuild)
	}
	return os.ReadFile(stdout.Name())
}

// The Ponytail release whose text every builder turn carries.
const (
	PonytailVersion = "4.10.0"
	PonytailSHA256  = "1316a2f3f95741d2300b116fe0c2d81ce4a9568656ed0a62643f54aaf09957f2"
	PonytailLicense = "MIT"
)

const ponytailPackage npmPackage = "@dietrichgebert/ponytail@" + PonytailVersion

// Instructions reads the Ponytail text and verifies it against [PonytailSHA256].
func (t Tools) Instructions() ([]byte, error) {
	return readPonytail(t.Ponytail)
}

func readPonytail(path string) ([]byte, error) {
	const hint = "set ponytail.dir in the user config to an unchanged copy of %s, or leave it unset and Remit installs one"
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fault.New(fault.InvalidConfig, "cannot read Ponytail: %w", err).WithHint(hint, ponytailPackage)
	}
	if sum := sha256.Sum256(text); hex.EncodeToString(sum[:]) != PonytailSHA256 {
		return nil, fault.New(fault.InvalidConfig, "%s is not Ponytail %s: its SHA-256 is %x, not %s", path, PonytailVersion, sum, PonytailSHA256).
			WithHint(hint, ponytailPackage)
	}
	return text, nil
}

// skillFile is where an unpacked Ponytail package keeps its text.
func skillFile(dir string) string {
	return filepath.Join(dir, "skills", "ponytail", "SKILL.md")
}

// PonytailDir returns the unpacked package that holds t's Ponytail.
func (t Tools) PonytailDir() string { return filepath.Dir(filepath.Dir(filepath.Dir(t.Ponytail))) }

// memo returns what compute derives from the file source. The result is kept
// in dir, for as long as the source keeps its size and modification time.
// The variant tells apart several results from one source. Without a dir, none is kept.
func memo(dir, source, variant string, compute func() ([]byte, error)) ([]byte, error) {
	info, err := os.Stat(source)
	if err != nil || dir == "" {
		return compute()
	}
	// One entry per source and variant, so that old results do not pile up.
	entry := filepath.Join(dir, fmt.Sprintf("%.16x", sha256.Sum256([]byte(source+"\x00"+variant))))
	stamp := fmt.Sprintf("%d %d\n", info.Size(), info.ModTime().UnixNano())
	if kept, err := os.ReadFile(entry); err == nil && len(kept) > len(stamp) && string(kept[:len(stamp)]) == stamp {
		return kept[len(stamp):], nil
	}
	result, err := compute()
	if err != nil {
		return nil, err
	}
	// An unwritable cache costs only time, but a torn entry would be believed.
	_ = os.MkdirAll(dir, 0o700)
	_ = renameio.WriteFile(entry, append([]byte(stamp), result...), 0o600, renameio.WithTempDir(dir))
	return result, nil
}

// realPath returns the absolute path of an existing file, free of links.
func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}
