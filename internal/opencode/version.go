package opencode

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"remit/internal/debuglog"
	"remit/internal/fault"
)

const (
	probeTimeout = time.Minute
	otherBuild   = "set opencode.path in the user config to a working OpenCode 1.x, or leave it unset and Remit installs " + Version + " with npm"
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
	version, err := memo(filepath.Join(l.Cache, "versions"), path, "", func() ([]byte, error) { return probe(ctx, path) })
	if err != nil {
		return Tools{}, err
	}
	// From 2.0 on, turns run in a shared service that Remit could neither confine nor stop.
	if !strings.HasPrefix(string(version), "1.") {
		return Tools{}, fault.New(fault.InvalidConfig, "%s is OpenCode %s, and Remit supports only 1.x", path, version).WithHint(otherBuild)
	}
	return Tools{Executable: path, Version: string(version)}, nil
}

// probe asks an executable for its version.
func probe(ctx context.Context, path string) ([]byte, error) {
	// OpenCode creates its directories even to print a version.
	home, err := os.MkdirTemp("", "remit-probe-")
	if err != nil {
		return nil, fmt.Errorf("probe %s: %w", path, err)
	}
	defer os.RemoveAll(home)

	limited, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(limited, path, "--version")
	cmd.Dir = home
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home}, switches...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = time.Second
	err = debuglog.Run(cmd)
	if ctx.Err() != nil {
		return nil, fmt.Errorf("probe %s: %w", path, ctx.Err())
	}
	if err != nil {
		return nil, fault.New(fault.Unavailable, "%s --version failed: %w%s", path, err, quoteTail(stderr.String())).WithHint(otherBuild)
	}
	match := versionLine.FindStringSubmatch(stdout.String())
	if match == nil {
		return nil, fault.New(fault.InvalidConfig, "%s is not OpenCode: --version printed no version", path).WithHint(otherBuild)
	}
	return []byte(match[1]), nil
}
