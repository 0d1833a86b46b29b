package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"remit/internal/contract"
)

// Proofs is a directory, out of any worker's reach, that remembers which levels
// a canary has proved. A level that stops working meanwhile fails its command:
// none ever runs with less confinement than was asked for.
type Proofs string

// ProofsIn returns the proofs that are kept in a cache directory.
func ProofsIn(cache string) Proofs { return Proofs(filepath.Join(cache, "proofs")) }

// proofLife bounds what no fingerprint shows, such as a changed sysctl.
const proofLife = time.Hour

// Probe is like the function [Probe], but spares a level its canary if one
// passed lately with the same fingerprint.
func (p Proofs) Probe(ctx context.Context, self string, candidates ...contract.Confinement) (contract.Confinement, []error) {
	return firstProved(candidates, func(level contract.Confinement) error {
		box, path := Box{Level: level, Self: self}, filepath.Join(string(p), string(level))
		now, known := box.fingerprint()
		if known && holdsLately(path, now) {
			return nil
		}
		err := box.prove(ctx)
		if err == nil && known && os.MkdirAll(string(p), 0o700) == nil {
			_ = os.WriteFile(path, []byte(now), 0o600) // Without it, the canary runs again.
		}
		return err
	})
}

// Forget has every level proved anew.
func (p Proofs) Forget() error { return os.RemoveAll(string(p)) }

func holdsLately(path, text string) bool {
	info, err := os.Stat(path)
	if err != nil || time.Since(info.ModTime()).Abs() > proofLife {
		return false
	}
	held, err := os.ReadFile(path)
	return err == nil && string(held) == text
}

// privileges are the lines of /proc/self/status that bear on a sandbox.
var privileges = []string{"Uid", "Gid", "CapEff", "CapBnd", "NoNewPrivs", "Seccomp", "Seccomp_filters"}

// fingerprint describes what a canary's result depends on: the boot, the
// programs, and whatever confines this process. Without /proc it is unknown.
func (b Box) fingerprint() (text string, known bool) {
	status, errStatus := os.ReadFile("/proc/self/status")
	boot, errBoot := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if errStatus != nil || errBoot != nil {
		return "", false
	}
	// What this machine lacks is left empty.
	label, _ := os.ReadFile("/proc/self/attr/current")
	bwrap, _ := exec.LookPath("bwrap")

	var s strings.Builder
	fmt.Fprintf(&s, "%s%q\n", boot, label)
	for line := range strings.Lines(string(status)) {
		if name, _, _ := strings.Cut(line, ":"); slices.Contains(privileges, name) {
			s.WriteString(line)
		}
	}
	for _, kind := range []string{"user", "mnt", "pid"} {
		namespace, _ := os.Readlink("/proc/self/ns/" + kind)
		fmt.Fprintln(&s, namespace)
	}
	for _, program := range []string{b.Self, bwrap} {
		if info, err := os.Stat(program); err == nil {
			fmt.Fprintln(&s, program, info.Sys().(*syscall.Stat_t).Ino, info.Mode(), info.Size(), info.ModTime().UnixNano())
		}
	}
	return s.String(), true
}
