package host

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/debuglog"
	"remit/internal/environ"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/opencode"
	"remit/internal/runner"
	"remit/internal/sandbox"
)

// Locator finds OpenCode and Ponytail as the user has configured.
func (m *Machine) Locator(user config.User) opencode.Locator {
	return opencode.Locator{
		Path: user.OpenCode.Path, PonytailDir: user.Ponytail.Dir,
		Self: m.Executable, Cache: m.Dirs.Cache, Progress: m.Progress,
	}
}

// findTools gives r its tools, installing them if need be.
func (m *Machine) findTools(ctx context.Context, r *runner.Runner) (err error) {
	if r.Tools, err = m.Locator(r.User).Find(ctx); err != nil {
		r.Environ = m.environFor(ctx, "npm")
		if r.Tools, err = m.Locator(r.User).Ensure(ctx); err != nil {
			return err
		}
	}
	r.Self, err = Pin(m.Executable, m.Dirs.Cache)
	return err
}

// Confinement returns the strongest sandbox that the user's setting allows
// and a canary has lately proved, and why any stronger one failed.
func (m *Machine) Confinement(
	ctx context.Context, mode contract.Confinement,
) (level contract.Confinement, failures, err error) {
	return m.confinement(ctx, mode, sandbox.ProofsIn(m.Dirs.Cache).Probe)
}

// ProveConfinement is like [Machine.Confinement], but runs the canaries now. If one fails, the cached proofs
// are dropped, so that no later job relies on them.
func (m *Machine) ProveConfinement(
	ctx context.Context, mode contract.Confinement,
) (level contract.Confinement, failures, err error) {
	level, failures, err = m.confinement(ctx, mode, sandbox.Probe)
	if failures != nil {
		err = cmp.Or(err, sandbox.ProofsIn(m.Dirs.Cache).Forget())
	}
	return level, failures, err
}

type probe func(ctx context.Context, self string, candidates ...contract.Confinement) (contract.Confinement, []error)

func (m *Machine) confinement(
	ctx context.Context, mode contract.Confinement, probe probe,
) (level contract.Confinement, failures, err error) {
	var candidates []contract.Confinement
	switch mode {
	case config.SandboxOff:
		return contract.Unconfined, nil, nil
	case config.SandboxAuto, config.SandboxRequired:
	default:
		candidates = append(candidates, mode)
	}
	proved, errs := probe(ctx, m.Executable, candidates...)
	if err := ctx.Err(); err != nil {
		return "", nil, err
	}
	failures = errors.Join(errs...)
	if proved == contract.Unconfined && config.DemandsSandbox(mode) {
		return "", failures, fault.New(fault.Unavailable, "sandbox = %q, but none works here: %w", mode, failures).
			WithHint(`install bubblewrap, or set sandbox = "auto" in %s`, m.Dirs.Config)
	}
	return proved, failures, nil
}

// fleetProgram supervises the jobs of the fleet. It is a program of its own so
// that remit need not link what it takes to reach other machines.
const fleetProgram = "remit-fleet"

// Preflight is the hidden command of remit-fleet that looks for the server, the
// bucket and a worker. If one is missing, its error says which.
const Preflight = "__preflight"

// useFleet makes remit-fleet the supervisor of r's jobs, if the fleet can take one.
func (m *Machine) useFleet(ctx context.Context, r *runner.Runner) error {
	program, err := exec.LookPath(filepath.Join(filepath.Dir(m.Executable), fleetProgram))
	if err != nil {
		program, err = exec.LookPath(fleetProgram)
	}
	if err != nil {
		const missing = "the fleet needs the program %s, which is neither beside remit nor on PATH"
		return fault.New(fault.Unavailable, missing, fleetProgram).
			WithHint("install it as docs/fleet.md says, or run the job with --on local")
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, Preflight, "--json")
	cmd.Env, cmd.Stderr = r.Environ, &stderr
	ended := debuglog.Cmd(cmd)
	out, err := cmd.Output()
	ended(err)
	var reply struct{ Error *fault.Error }
	if json.Unmarshal(out, &reply) == nil && reply.Error != nil {
		return reply.Error
	}
	if err != nil {
		return fmt.Errorf("ask %s about the fleet: %w: %s", program, err, bytes.TrimSpace(stderr.Bytes()))
	}
	r.Supervisor = program
	return nil
}

// ReachFleet returns an error, which says what is missing, unless the fleet has
// its server, its bucket and a worker.
func (m *Machine) ReachFleet(ctx context.Context) error {
	return m.useFleet(ctx, &runner.Runner{Environ: m.Environ()})
}

// Equip gives r the tools that it takes to run a job in a venue, unless it has them.
func (m *Machine) Equip(ctx context.Context, r *runner.Runner, on contract.Venue) error {
	switch {
	case on == contract.Fleet && r.Supervisor == "":
		return m.useFleet(ctx, r)
	case on != contract.Fleet && r.Self == "":
		return m.findTools(ctx, r)
	}
	return nil
}

// Ready gives r all that it takes to run jobs, each in its venue, and describes the supervisor that r will
// spawn. A joint review may hand that supervisor the other sides too, so r is also equipped for sides. A
// failure to do that is no error.
func (m *Machine) Ready(ctx context.Context, r *runner.Runner, jobs, sides []*job.Job) (job.Supervisor, error) {
	var s job.Supervisor
	tried := map[bool]bool{}
	for i, j := range slices.Concat(jobs, sides) {
		if tried[j.OnFleet()] {
			continue
		}
		tried[j.OnFleet()] = true
		err := m.Equip(ctx, r, j.On)
		if err == nil && !j.OnFleet() {
			s.Proved, _, err = m.Confinement(ctx, r.User.Sandbox)
		}
		if err != nil && i < len(jobs) {
			return job.Supervisor{}, err
		}
	}
	m.FindPrograms(ctx, r, slices.Concat(jobs, sides)...)
	for _, j := range slices.Concat(jobs, sides) {
		s.Knows = slices.Concat(s.Knows, j.Credentials, r.Credentials(j.Repo, j.Contract.Policy))
	}
	slices.Sort(s.Knows)
	s.Knows = lists.Filter(slices.Compact(s.Knows), func(name string) bool { return environ.Get(r.Environ, name) != "" })
	return s, nil
}

// FindPrograms gives r an environment in which jobs can find their programs. It asks the login shell if one is
// missing from PATH.
func (m *Machine) FindPrograms(ctx context.Context, r *runner.Runner, jobs ...*job.Job) {
	for _, j := range jobs {
		r.Environ = m.environFor(ctx, Programs(j.Contract.Policy, j.Contract.Checks)...)
	}
}
