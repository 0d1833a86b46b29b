package opencode

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/cpu"

	"remit/internal/debuglog"
	"remit/internal/fault"
)

const (
	lockPoll      = 100 * time.Millisecond
	progressEvery = 10 * time.Second
)

// An npmPackage is a name and an exact version, joined by "@".
type npmPackage string

func (p npmPackage) name() string {
	return string(p[:strings.LastIndex(string(p), "@")])
}

func list(packages []npmPackage) string {
	specs := make([]string, len(packages))
	for i, p := range packages {
		specs[i] = string(p)
	}
	return strings.Join(specs, " and ")
}

func (l Locator) installs() string { return filepath.Join(l.Cache, "tools") }

// installed is the directory that holds p, whole, or does not exist.
func (l Locator) installed(p npmPackage) string {
	return filepath.Join(l.installs(), path.Base(string(p)))
}

// install adds to the cache whatever is still missing once it has the lock.
func (l Locator) install(ctx context.Context) error {
	if err := os.MkdirAll(l.installs(), 0o700); err != nil {
		return fmt.Errorf("create the tool cache: %w", err)
	}
	lock := flock.New(filepath.Join(l.installs(), "lock"))
	defer lock.Close()
	locked, err := lock.TryLock()
	if err == nil && !locked {
		l.report("waiting for another Remit command to finish installing")
		_, err = lock.TryLockContext(ctx, lockPoll)
	}
	if err != nil {
		return fmt.Errorf("lock the tool cache: %w", err)
	}

	// The npm of a killed command may still be writing, so each install has
	// a directory of its own, and removal may fail until the next one.
	staging := filepath.Join(l.installs(), "staging")
	_ = os.RemoveAll(staging)
	defer os.RemoveAll(staging)

	_, missing, err := l.search(ctx)
	if err != nil || len(missing) == 0 {
		return err
	}
	if err := os.MkdirAll(staging, 0o700); err != nil {
		return fmt.Errorf("stage an install: %w", err)
	}
	stage, err := os.MkdirTemp(staging, "npm-")
	if err != nil {
		return fmt.Errorf("stage an install: %w", err)
	}
	if err := l.download(ctx, stage, missing); err != nil {
		return err
	}
	for _, p := range missing {
		if err := l.publish(ctx, stage, p); err != nil {
			return fmt.Errorf("install %s: %w", p, err)
		}
	}
	l.report("installed %s in %s", list(missing), l.installs())
	return nil
}

func (l Locator) download(ctx context.Context, stage string, packages []npmPackage) error {
	cmd := exec.CommandContext(ctx, "npm", "install", "--prefix", stage, "--ignore-scripts", "--global=false",
		"--no-save", "--no-package-lock", "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error")
	for _, p := range packages {
		cmd.Args = append(cmd.Args, string(p))
	}
	var stderr strings.Builder
	cmd.Dir = stage
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second

	l.report("installing %s with npm (needed once)", list(packages))
	done := make(chan error, 1)
	go func() { done <- debuglog.Run(cmd) }()
	ticker := time.NewTicker(progressEvery)
	defer ticker.Stop()
	for start := time.Now(); ; {
		select {
		case <-ticker.C:
			l.report("still installing (%s)", time.Since(start).Round(time.Second))
		case err := <-done:
			if err == nil {
				return nil
			}
			if ctx.Err() != nil {
				return fmt.Errorf("install %s: %w", list(packages), ctx.Err())
			}
			return fault.New(fault.Unavailable, "npm could not install %s: %w%s", list(packages), err, quoteTail(stderr.String())).
				WithHint("check the network and npm's settings, then try again; or set opencode.path and ponytail.dir in the user config")
		}
	}
}

// publish verifies a staged package and moves it to its place.
func (l Locator) publish(ctx context.Context, stage string, p npmPackage) error {
	staged := filepath.Join(stage, "node_modules", p.name())
	var err error
	if p == ponytailPackage {
		_, err = readPonytail(skillFile(staged))
	} else {
		_, err = probe(ctx, nativeFile(staged))
	}
	if err != nil {
		return err
	}
	if err := os.RemoveAll(l.installed(p)); err != nil {
		return err
	}
	return os.Rename(staged, l.installed(p))
}

func (l Locator) report(format string, args ...any) {
	if l.Progress != nil {
		l.Progress(fmt.Sprintf(format, args...))
	}
}

// nativePackage is the build of OpenCode for this machine. Installing it
// directly saves the second build that the opencode-ai package would bring.
func nativePackage() npmPackage {
	return nativeFor(runtime.GOOS, runtime.GOARCH, cpu.X86.HasAVX2, usesMusl())
}

func nativeFor(goos, goarch string, avx2, musl bool) npmPackage {
	name := "opencode-" + goos + "-" + goarch
	if goarch == "amd64" {
		name = "opencode-" + goos + "-x64"
		if !avx2 {
			name += "-baseline"
		}
	}
	if musl {
		name += "-musl"
	}
	return npmPackage(name + "@" + Version)
}

// usesMusl reports whether musl is the system's C library, and not just an
// addition to glibc.
func usesMusl() bool {
	musl, _ := filepath.Glob("/lib/ld-musl-*")
	if len(musl) == 0 {
		return false
	}
	glibc, _ := filepath.Glob("/lib/*-linux-gnu/libc.so.6")
	lib64, _ := filepath.Glob("/usr/lib64/libc.so.6")
	return len(glibc)+len(lib64) == 0
}

// nativeFile is where an unpacked native package keeps its executable.
func nativeFile(dir string) string {
	return filepath.Join(dir, "bin", "opencode")
}
