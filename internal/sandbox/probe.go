package sandbox

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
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
	prove := func(level contract.Confinement) error { return Box{Level: level, Self: self}.prove(ctx) }
	return firstProved(candidates, prove)
}

func firstProved(candidates []contract.Confinement, prove func(contract.Confinement) error) (contract.Confinement, []error) {
	if len(candidates) == 0 {
		candidates = platformLevels
	}
	var failures []error
	for _, level := range candidates {
		if level == contract.Unconfined {
			break
		}
		err := prove(level)
		if err == nil {
			return level, failures
		}
		failures = append(failures, fmt.Errorf("%s: %w", level, err))
	}
	return contract.Unconfined, failures
}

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
		os.Mkdir(in("user"), 0o700), os.Mkdir(in("work"), 0o700),
		os.WriteFile(secret, nil, 0o600), os.WriteFile(shown, nil, 0o600), os.WriteFile(private, nil, 0o600),
	); err != nil {
		return err
	}
	spec := Spec{
		Workspace: in("work"), Home: in("home"), Scratch: dir,
		Hide: []string{dir}, Read: []string{shown},
		Environ: []string{"HOME=" + in("user")},
		Private: Private{Read: []string{private}, Env: []string{"CANARY_KEY=1"}},
	}
	shell, err := b.Shell(spec)
	if err != nil {
		return err
	}

	var said strings.Builder
	exit, err := b.Run(ctx, spec, proc.Command{
		Argv:   []string{"/bin/sh", "-c", canary, "canary", secret, shown, private, shell, strconv.FormatBool(b.Level != contract.Seatbelt)},
		Stdout: &said, Stderr: &said,
	})
	switch {
	case err != nil:
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case exit.StartError != "":
		return errors.New(exit.StartError)
	case exit.Code != 0:
		return fmt.Errorf("the canary exited with %d: %s", exit.Code, strings.Join(strings.Fields(said.String()), " "))
	case !exists(in("work/written-by-shell")):
		return errors.New("the canary's writes did not reach the workspace")
	}
	return nil
}
