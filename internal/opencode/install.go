package opencode

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/cpu"

	"remit/internal/debuglog"
	"remit/internal/fault"
	"remit/internal/filelock"
	"remit/internal/lists"
)

const progressEvery = 10 * time.Second

// An npmPackage is a name and an exact version, joined by "@".
type npmPackage string

func (p npmPackage) name() string {
	return string(p[:strings.LastIndex(string(p), "@")])
}

func (p npmPackage) String() string { return string(p) }

func list(packages []npmPackage) string {
	return strings.Join(lists.Map(packages, npmPackage.String), " and ")
}

func (l Locator) installs() string { return filepath.Join(l.Cache, "tools") }

// installed returns the directory of p in the cache. If that directory exists, the package in it is complete.
func (l Locator) installed(p npmPackage) string {
	return filepath.Join(l.installs(), path.Base(string(p)))
}

// install adds to the cache whatever is still missing once it has the lock.
func (l Locator) install(ctx context.Context) error {
	lock := filepath.Join(l.installs(), "lock")
	unlock, err := filelock.Try(lock)
	if errors.Is(err, filelock.ErrHeld) {
		l.report("waiting for another Remit command to finish installing")
		unlock, err = filelock.Lock(ctx, lock)
	}
	if err != nil {
		return fmt.Errorf("open the tool cache: %w", err)
	}
	defer unlock()

	// An npm that a killed command left behind may still be writing here. So each install gets
	// its own directory, and a failed removal is left to the next install.
	staging := filepath.Join(l.installs(), "staging")
	_ = os.RemoveAll(staging)
	defer os.RemoveAll(staging)

	_, missing, err := l.search(ctx)
	if err != nil || len(missing) == 0 {
		return err
	}
	stage := filepath.Join(staging, "npm-"+rand.Text())
	if err := os.MkdirAll(stage, 0o700); err != nil {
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
	cmd.Args = append(cmd.Args, lists.Map(packages, npmPackage.String)...)
	var stderr strings.Builder
	cmd.Dir = stage
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second

	l.report("installing %s with npm (needed once)", list(packages))
	done := make(chan error, 1)
	go func() { done <- debuglog.Run(cmd) }()
	start := time.Now()
	for {
		select {
		case <-time.After(progressEvery):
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
	has := func(pattern string) bool {
		matches, _ := filepath.Glob(pattern)
		return len(matches) > 0
	}
	return has("/lib/ld-musl-*") && !has("/lib/*-linux-gnu/libc.so.6") && !has("/usr/lib64/libc.so.6")
}

// nativeFile is where an unpacked native package keeps its executable.
func nativeFile(dir string) string {
	return filepath.Join(dir, "bin", "opencode")
}
