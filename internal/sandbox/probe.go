package sandbox

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"remit/internal/contract"
	"remit/internal/proc"
)

//go:embed canary.sh
var canary string

// probeLimit bounds a canary that hangs; one that works takes milliseconds.
const probeLimit = 30 * time.Second

// Probe returns the first of candidates under which a canary could do what is
// allowed and nothing else, or else [contract.Unconfined]. The errors say why each
// earlier one failed. Without candidates it tries the platform's levels, strongest first.
// self is as in [Box]. Probe leaves no files.
func Probe(ctx context.Context, self string, candidates ...contract.Confinement) (contract.Confinement, []error) {
	return Proofs("").Probe(ctx, self, candidates...)
}

// prove runs the canary in b, and returns an error unless it was confined as b's level promises.
func (b Box) prove(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	dir, err := os.MkdirTemp("", "remit-probe-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	in := func(name string) string { return filepath.Join(dir, name) }
	secret, shown, private := in("user/secret"), in("user/shown"), in("user/private")
	if err := errors.Join(
		os.MkdirAll(in("user/repo"), 0o700), os.Mkdir(in("work"), 0o700),
		os.WriteFile(secret, nil, 0o600), os.WriteFile(shown, nil, 0o600), os.WriteFile(private, nil, 0o600),
	); err != nil {
		return err
	}
	spec := Spec{
		Workspace: in("work"), Repo: realPath(in("user/repo")), Scratch: dir,
		Hide: []string{dir}, Read: []string{shown},
		Environ: []string{"HOME=" + in("user")},
		Private: Private{Write: []string{private}, Env: []string{"CANARY_KEY=1"}},
	}
	shell, err := b.Shell(spec)
	if err != nil {
		return err
	}

	var output strings.Builder
	nests := strconv.FormatBool(b.Level != contract.Seatbelt)
	exit, err := b.Run(ctx, spec, proc.Command{
		Argv:   []string{"/bin/sh", "-c", canary, "canary", secret, shown, private, shell, nests},
		Stdout: &output, Stderr: &output,
	})
	switch {
	case err != nil:
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case exit.StartError != "":
		return errors.New(exit.StartError)
	case exit.Code != 0:
		return fmt.Errorf("the canary exited with %d: %s",
			exit.Code, strings.Join(strings.Fields(output.String()), " "))
	case !exists(in("work/written-by-shell")):
		return errors.New("the canary's writes did not reach the workspace")
	}
	return nil
}

// Proofs is a directory, out of any worker's reach, that records which levels a canary has proved. If
// a level stops working after it was proved, its commands fail: they never run with less confinement
// than was asked for. The empty Proofs records nothing.
type Proofs string

// ProofsIn returns the proofs that are kept in a cache directory.
func ProofsIn(cache string) Proofs { return Proofs(filepath.Join(cache, "proofs")) }

// proofLife is how long a proof counts. A fingerprint misses some changes, such as that of a sysctl.
const proofLife = time.Hour

// Probe is like the function [Probe], but spares a level its canary if one
// passed lately with the same fingerprint.
func (p Proofs) Probe(
	ctx context.Context, self string, candidates ...contract.Confinement,
) (contract.Confinement, []error) {
	if len(candidates) == 0 {
		candidates = platformLevels
	}
	var failures []error
	for _, level := range candidates {
		if level == contract.Unconfined {
			break
		}
		err := p.prove(ctx, Box{Level: level, Self: self})
		if err == nil {
			return level, failures
		}
		failures = append(failures, fmt.Errorf("%s: %w", level, err))
	}
	return contract.Unconfined, failures
}

func (p Proofs) prove(ctx context.Context, b Box) error {
	fingerprint, known := b.fingerprint()
	if p == "" || !known {
		return b.prove(ctx)
	}
	path := filepath.Join(string(p), string(b.Level))
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()).Abs() <= proofLife {
		if proved, _ := os.ReadFile(path); string(proved) == fingerprint {
			return nil
		}
	}
	err := b.prove(ctx)
	if err == nil && os.MkdirAll(string(p), 0o700) == nil {
		_ = os.WriteFile(path, []byte(fingerprint), 0o600) // Without it, the canary runs again.
	}
	return err
}

// Forget deletes the proofs, so that each level is probed again.
func (p Proofs) Forget() error { return os.RemoveAll(string(p)) }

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
