package service

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"remit/internal/contract"
	"remit/internal/debuglog"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/runner"
)

// fleetProgram supervises the jobs of the fleet. It is a program of its own so
// that remit need not link what it takes to reach other machines.
const fleetProgram = "remit-fleet"

// Preflight is the hidden command of remit-fleet that looks for the server, the
// bucket and a worker. If one is missing, its error says which.
const Preflight = "__preflight"

// enlist makes remit-fleet the supervisor of r's jobs, if the fleet can take one.
func (s *Service) enlist(ctx context.Context, r *runner.Runner) error {
	program, err := exec.LookPath(filepath.Join(filepath.Dir(s.executable), fleetProgram))
	if err != nil {
		program, err = exec.LookPath(fleetProgram)
	}
	if err != nil {
		return fault.New(fault.Unavailable, "the fleet needs the program %s, which is neither beside remit nor on PATH", fleetProgram).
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
func (s *Service) ReachFleet(ctx context.Context) error {
	return s.enlist(ctx, &runner.Runner{Environ: s.Environ()})
}

// readyFor gives r all that it takes to run jobs, each in its venue. It returns
// this machine's sandbox level, if any of them runs here.
func (s *Service) readyFor(ctx context.Context, r *runner.Runner, jobs []*job.Job) (contract.Confinement, error) {
	if slices.ContainsFunc(jobs, (*job.Job).OnFleet) {
		if err := s.enlist(ctx, r); err != nil || !slices.ContainsFunc(jobs, func(j *job.Job) bool { return !j.OnFleet() }) {
			return "", err
		}
	}
	if err := s.equip(ctx, r); err != nil {
		return "", err
	}
	level, _, err := s.Confinement(ctx, r.User.Sandbox)
	return level, err
}

// LocalRunner returns a runner for this machine, and the sandbox level that a
// canary has proved for it.
func (s *Service) LocalRunner(ctx context.Context) (*runner.Runner, contract.Confinement, error) {
	return s.ready(ctx, &job.Job{On: contract.Local})
}

// staffOn chooses the models of a worker. On the fleet, what neither the request
// nor the user config chooses is left to the machine that takes the job.
func staffOn(on contract.Venue, r *runner.Runner, requested string) (job.Worker, error) {
	if on != contract.Fleet {
		return staff(r, requested)
	}
	settings := r.User.OpenCode
	return job.Worker{Executor: contract.ExecutorWorker, Model: job.Model(cmp.Or(requested, settings.Model)), ReviewModel: job.Model(settings.ReviewModel)}, nil
}

// fleetAccess describes what a worker has on any machine of the fleet. No path
// of this machine is among it, and no profile can be counted on.
func fleetAccess(j *job.Job) contract.Access {
	a := contract.NoAccess()
	a.Read = []string{"."}
	if j.Lane == contract.Coding {
		a.Write, a.Reach = []string{j.Scope().String()}, []contract.Need{contract.NeedShell, contract.NeedNetwork}
	}
	return a
}
