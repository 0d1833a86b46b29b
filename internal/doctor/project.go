package doctor

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/config"
	"remit/internal/evidence"
	"remit/internal/host"
	"remit/internal/runner"
	"remit/internal/workspace"
)

// project reports whether there is a repository whose policy can be read.
func (e *exam) project(ctx context.Context) bool {
	source, err := workspace.FindSource(ctx, e.machine.Dir())
	if err != nil {
		e.problem("project", Warn, err)
		return false
	}
	policy, err := config.LoadPolicy(source.Root)
	if err != nil {
		e.problem("project", Fail, err)
		return false
	}
	e.trial.Source, e.trial.Policy = source, policy

	path := filepath.Join(source.Root, config.ProjectFile)
	switch _, granted := e.user.Profile(policy.Profile, source.Root); {
	case !exists(path):
		e.advise("project", Warn, "there is no "+path+", so nothing tests a change", "run remit init")
	case policy.Profile != "" && !granted:
		e.advise("project", Warn, fmt.Sprintf("profile %q is not used: no such profile lists this repository", policy.Profile),
			fmt.Sprintf("add %s to repos under [profiles.%s] in %s", source.Root, policy.Profile, e.machine.Dirs().Config))
	case len(policy.Checks) == 0:
		e.advise("project", Warn, path+" has no checks, so nothing tests a change", "add [[checks]] to it; remit init prints some")
	default:
		e.ok("project", "%s", path)
	}
	return true
}

// programs looks for what the recipe and the checks call, where they would.
func (e *exam) programs(ctx context.Context) {
	if e.trial.Sandbox == "" {
		e.skip("programs", "sandbox")
		return
	}
	programs := host.Programs(e.trial.Policy.Setup, e.trial.Policy.Checks)
	missing, err := e.trial.unreachable(ctx, e.machine, slices.DeleteFunc(slices.Clone(programs), inWorkspace)...)
	if err != nil {
		e.problem("programs", Fail, err)
		return
	}
	before := len(e.checks)
	for _, program := range programs {
		switch {
		case slices.Contains(missing, program):
			e.unreachable(program)
		case inWorkspace(program) && !exists(filepath.Join(e.trial.Source.Root, program)) && len(e.trial.Policy.Setup.Commands) == 0:
			// An earlier command may build it, or change to its directory.
			e.advise("programs", Warn, program+" is not in the repository", "correct the command, or try it with remit doctor --setup")
		}
	}
	switch {
	case len(e.checks) > before:
	case len(programs) == 0:
		e.ok("programs", "the checks and the recipe need none")
	default:
		e.ok("programs", "%s", strings.Join(programs, ", "))
	}
}

func inWorkspace(program string) bool {
	return strings.Contains(program, "/") && !filepath.IsAbs(program)
}

func (e *exam) unreachable(program string) {
	path, err := exec.LookPath(program)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		e.advise("programs", Fail, program+" is not on PATH, nor on that of your login shell", "install it, or correct the command in "+config.ProjectFile)
		return
	}
	fix := fmt.Sprintf("add %s to read in a profile of %s, and name that profile in %s", filepath.Dir(path), e.machine.Dirs().Config, config.ProjectFile)
	if strings.HasPrefix(path, e.trial.Source.Root+"/") {
		fix = "call it by its path from the repository's root, and have [setup] install it if git ignores it"
	}
	e.advise("programs", Fail, fmt.Sprintf("%s is %s, which the sandbox hides", program, path), fix)
}

// try runs the recipe and the checks, which takes a usable project.
func (e *exam) try(ctx context.Context, usable bool) {
	if !usable || e.trial.Sandbox == "" {
		e.advise("setup", Fail, "not tried: that takes a repository, its policy and the sandbox", "mend what is reported above")
		return
	}
	results, err := e.trial.run(ctx, e.machine)
	switch failure, failed := errors.AsType[*runner.SetupError](err); {
	case failed:
		e.result("setup", failure.Result, "correct [setup] in "+config.ProjectFile+"; a profile can give it variables and registry logins")
	case err != nil:
		e.problem("setup", Fail, err)
	case len(e.trial.Policy.Setup.Commands) == 0:
		e.ok("setup", "there is no recipe")
	default:
		e.ok("setup", "the recipe passed")
	}
	for _, r := range results {
		e.result("check "+r.Name, r, "mend the code or the command; if it passes for you, give it what it lacks with [setup] or a profile")
	}
}

// result records how a command ended, with the fix for one that failed.
func (e *exam) result(name string, r evidence.CheckResult, fix string) {
	outcome := "could not start"
	switch {
	case r.Status == evidence.Passed:
		e.ok(name, "%s passed in %s", r.Command, r.Duration)
		return
	case r.Status == evidence.TimedOut:
		outcome, fix = "timed out after "+r.Duration.String(), "raise its timeout in "+config.ProjectFile+", or see that it ends by itself"
	case r.ExitCode != nil:
		outcome = fmt.Sprint("exited with ", *r.ExitCode)
	}
	const tailLines = 12
	tail := strings.Split(r.Output, "\n")
	e.advise(name, Fail, strings.TrimSpace(fmt.Sprintf("%s %s\n%s", r.Command, outcome, strings.Join(tail[max(0, len(tail)-tailLines):], "\n"))), fix)
}
