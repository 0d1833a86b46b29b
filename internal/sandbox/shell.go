package sandbox

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"remit/internal/contract"
	"remit/internal/lists"
	"remit/internal/proc"
)

// The shell's sandbox and environment travel in the command's environment. So
// no value is on disk or in an argument, and Private.Env can override any name.
const (
	shellBoxVariable = "REMIT_SHELL"
	shellPrefix      = "REMIT_SHELL_"
)

// A shellBox describes the inner sandbox.
type shellBox struct {
	Level contract.Confinement
	// Bwrap and Mounts are for Bubblewrap, and View for Landlock.
	Bwrap  string
	Mounts []string
	View   view
}

// Shell writes a stand-in for bash (or for sh, if there is no bash) under
// s.Scratch, and returns its path as the command sees it. Call it before [Box.Run].
//
// The stand-in runs the real shell in its caller's directory, with nothing of
// s.Private.Env. Under Bubblewrap and Landlock that shell can reach neither the
// private paths nor its caller's environment, memory and output.
func (b Box) Shell(s Spec) (string, error) {
	shell := realShell()
	// OpenCode chooses its arguments and its advice to the model by this name.
	name := filepath.Base(shell)
	script := fmt.Sprintf("#!/bin/sh\nexec %s %s %s \"$@\"\n", quote(realPath(b.Self)), shellMode, quote(shell))

	dir := outside(s).shell
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		// A child forked meanwhile would hold the file open, and so make it
		// too busy to execute.
		syscall.ForkLock.RLock()
		err = os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700)
		syscall.ForkLock.RUnlock()
	}
	if err != nil {
		return "", fmt.Errorf("write the shell wrapper: %w", err)
	}
	return filepath.Join(b.inside(s).shell, name), nil
}

// Handouts returns a directory for files that a command with a [Box.Shell] may read but not write. dir
// is its path on the host, and seenAt its path in the sandbox. Under Bubblewrap, seenAt is the same
// for every Spec.
func (b Box) Handouts(s Spec) (dir, seenAt string) {
	const name = "handouts"
	return filepath.Join(outside(s).shell, name), filepath.Join(b.inside(s).shell, name)
}

// TempPath returns the temporary directory of a command and its shell, as they see it.
func (b Box) TempPath(s Spec) string { return b.inside(s).tmp }

func realShell() string {
	if bash, err := exec.LookPath("bash"); err == nil {
		return filepath.Join(realPath(filepath.Dir(bash)), "bash")
	}
	return "/bin/sh"
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// shellEnvironment returns the variables from which [runShell] gives a shell
// its sandbox and the environment env.
func (p *plan) shellEnvironment(env []string) []string {
	box := shellBox{Level: p.shellLevel}
	switch {
	case p.nested():
		box.Bwrap, box.Mounts = p.bwrap, p.shellMounts()
	case p.unnested():
		box.View = p.unnestedShellView()
	default:
		box.View = p.shellView()
	}
	carried := lists.Map(env, func(entry string) string { return shellPrefix + entry })
	return append(carried, shellBoxVariable+"="+encode(box))
}

// runShell replaces this process with argv in the inner sandbox.
func runShell(argv []string) error {
	var box shellBox
	if err := json.Unmarshal([]byte(os.Getenv(shellBoxVariable)), &box); err != nil {
		return fmt.Errorf("read %s: %w", shellBoxVariable, err)
	}
	env := []string{proc.MarkVariable + "=" + os.Getenv(proc.MarkVariable)}
	for _, entry := range os.Environ() {
		if entry, ok := strings.CutPrefix(entry, shellPrefix); ok {
			env = append(env, entry)
		}
	}

	switch box.Level {
	case contract.Bubblewrap:
		dir, err := syscall.Getwd()
		if err != nil {
			return fmt.Errorf("find the working directory: %w", err)
		}
		argv = append(innerBubblewrap(box.Bwrap, box.Mounts, dir), argv...)
	case contract.Landlock:
		if err := enterLandlock(box.View); err != nil {
			return err
		}
	case contract.Seatbelt, contract.Unconfined: // Seatbelt profiles do not nest.
	}
	return fmt.Errorf("execute %s: %w", argv[0], syscall.Exec(argv[0], argv, env))
}
