package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/filelock"
	"remit/internal/git"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/proc"
	"remit/internal/realpath"
	"remit/internal/runner"
	"remit/internal/sandbox"
	"remit/internal/workspace"
)

// project reports whether there is a repository whose policy can be read.
func (e *exam) project(ctx context.Context) bool {
	source, err := workspace.FindSource(ctx, e.machine.Dir)
	if err != nil {
		e.problem("project", Warn, err)
		return false
	}
	policy, err := config.LoadPolicy(source.Root)
	if err != nil {
		e.problem("project", Fail, err)
		return false
	}
	e.source, e.policy = source, policy

	path := filepath.Join(source.Root, config.ProjectFile)
	switch _, granted := e.user.Profile(policy.Profile, source.Root); {
	case !exists(path):
		e.advise("project", Warn, "there is no "+path+", so nothing tests a change", "run remit init")
	case policy.Profile != "" && !granted:
		e.advise("project", Warn, fmt.Sprintf("profile %q is not used: no such profile lists this repository", policy.Profile),
			fmt.Sprintf("add %s to repos under [profiles.%s] in %s", source.Root, policy.Profile, e.machine.Dirs.Config))
	case len(policy.Checks) == 0:
		e.advise("project", Warn, path+" has no checks, so nothing tests a change", "add [[checks]] to it; remit init prints some")
	default:
		e.ok("project", "%s", path)
	}
	return true
}

// programs checks that the sandbox can find the programs that the recipe and the checks call.
func (e *exam) programs(ctx context.Context) {
	if e.level == "" {
		e.skip("programs", "sandbox")
		return
	}
	programs := host.Programs(e.policy, e.policy.Checks)
	missing, err := e.notInSandbox(ctx, slices.DeleteFunc(slices.Clone(programs), inWorkspace)...)
	if err != nil {
		e.problem("programs", Fail, err)
		return
	}
	before, hasRecipe := len(e.checks), len(e.policy.Setup.Commands) > 0
	for _, program := range programs {
		switch {
		case slices.Contains(missing, program):
			e.unreachable(ctx, program)
		case inWorkspace(program) && !exists(filepath.Join(e.source.Root, program)) && !hasRecipe:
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

// unreachable explains why the sandbox, given an empty workspace, does not find program.
func (e *exam) unreachable(ctx context.Context, program string) {
	path, err := exec.LookPath(program)
	if errors.Is(err, exec.ErrDot) {
		path, err = filepath.Abs(path)
	}
	dir, inRepo := strings.CutPrefix(realpath.Resolve(filepath.Dir(path))+"/", e.source.Root+"/")
	if err == nil && inRepo && !filepath.IsAbs(program) {
		e.inRepository(ctx, change.Path(dir+program))
		return
	}
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		e.advise("programs", Fail, program+" is not on PATH, nor on that of your login shell",
			"install it, or correct the command in "+config.ProjectFile)
		return
	}
	fix := fmt.Sprintf("add %s to read in a profile of %s, and name that profile in %s",
		filepath.Dir(path), e.machine.Dirs.Config, config.ProjectFile)
	if strings.HasPrefix(path, e.source.Root+"/") {
		fix = "call it by its path from the repository's root, and have [setup] install it if git ignores it"
	}
	e.advise("programs", Fail, fmt.Sprintf("%s is %s, which the sandbox hides", program, path), fix)
}

// inRepository reports on a program in a directory of the repository that is on PATH.
// A job has that directory too, unless git ignores it and nothing provides it.
func (e *exam) inRepository(ctx context.Context, program change.Path) {
	ignored, _ := git.User(e.source.Root).ListIgnored(ctx) // Then only --setup can tell.
	profile, _ := e.user.Profile(e.policy.Profile, e.source.Root)
	provided := len(e.policy.Setup.Commands) > 0 || slices.ContainsFunc(profile.Copy, program.Within)
	if !provided && slices.ContainsFunc(ignored, program.Within) {
		e.advise("programs", Warn, program.Display()+" is ignored, so a job does not have it",
			"have [setup] install it; remit doctor --setup names the grant that would do instead")
	}
}

// try runs the recipe and the checks, and records how they ended. usable says whether there is a repository
// with a valid policy.
func (e *exam) try(ctx context.Context, usable bool) {
	if !usable || e.level == "" {
		e.advise("setup", Fail, "not tried: that takes a repository, its policy and the sandbox", "put right what is reported above")
		return
	}
	results, err := e.trial(ctx)
	switch failure, failed := errors.AsType[*runner.SetupError](err); {
	case failed && failure.Result.Name == contract.RecipeLabel:
		e.result("setup", failure.Result, "correct [setup] in "+config.ProjectFile+"; a profile can give it variables and registry logins")
	case err != nil && !failed:
		e.problem("setup", Fail, err)
	case len(e.policy.Setup.Commands) == 0:
		e.ok("setup", "there is no recipe")
	default:
		e.ok("setup", "the recipe passed")
	}
	e.services(err)
	for _, r := range results {
		e.result("check "+r.Name, r, "if it fails for you too, mend it or take it out of "+config.ProjectFile+
			"; if not, give it what it lacks with [setup] or a profile")
	}
	for _, other := range evidence.Copies(results) {
		e.advise(string(evidence.WarnInstalledCopy), Warn, other.What, other.Fix)
	}
}

// services reports on each service that the trial started. err is the trial's error.
func (e *exam) services(err error) {
	failure, failed := errors.AsType[*runner.SetupError](err)
	if err != nil && (!failed || failure.Result.Name == contract.RecipeLabel) {
		return
	}
	for _, service := range e.policy.Services {
		name := contract.ServiceLabel(service.Name)
		if failed && failure.Result.Name == name {
			e.failed(name, failure.Result, "did not come up", "correct it under [[services]] in "+config.ProjectFile)
			return
		}
		e.ok(name, "%s came up", service.Name)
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
	e.failed(name, r, outcome, fix)
}

// failed records a command that did not pass, with the end of its output, and what it may have lacked.
func (e *exam) failed(name string, r evidence.CheckResult, outcome, fix string) {
	const tailLines = 12
	lines := strings.Split(r.Output, "\n")
	tail := strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
	e.advise(name, Fail, strings.TrimSpace(fmt.Sprintf("%s %s\n%s", r.Command, outcome, tail)), fix)
	if w := r.Withheld; w != (evidence.Withheld{}) {
		e.advise(string(evidence.WarnWithheld), Warn, fmt.Sprintf("%s may fail because a job lacks %s", name, w.What),
			w.Grant+"; then remit doctor --setup")
	}
}

// trial runs the recipe and then the checks on a copy of the work tree, with no job
// and no model. A recipe that does not pass is a [runner.SetupError]. Only the
// project's captured files and download caches remain afterwards.
func (e *exam) trial(ctx context.Context) (results []evidence.CheckResult, err error) {
	r, _ := e.machine.Settings() // Checks need no OpenCode account, and a profile only grants.
	r.Self = e.machine.Executable
	data := layout.Data(e.machine.Dirs.Data)
	site := runner.Site{Job: job.ID(host.NewID()), Repo: e.source.Root, Policy: e.policy, Sandbox: e.level}
	project := workspace.OpenProject(data.Project(site.Repo))
	if site.Base, err = project.Capture(ctx, e.source, e.machine.Withholding(e.source, e.policy)); err != nil {
		return nil, err
	}
	release, err := filelock.Share(ctx, data.UseLock(site.Repo))
	if err != nil {
		return nil, err
	}
	defer release()
	defer func() {
		err = errors.Join(err, project.Workspace(layout.Check.Workspace(site.Job)).Remove(), project.EmptyTrash(),
			workspace.RemoveAll(data.Private(site.Job)))
	}()
	req := runner.CheckRequest{Site: site, Tree: site.Base.Tree, Checks: e.policy.Checks, NeedsServices: true}
	return r.Check(ctx, req, func(ev runner.Event) error {
		if ev.Kind == runner.Progress {
			e.machine.Progress(ev.Text)
		}
		return nil
	})
}

// notInSandbox returns those of programs that a command in a job's sandbox
// could not start. It runs none of them, and leaves no files.
func (e *exam) notInSandbox(ctx context.Context, programs ...string) ([]string, error) {
	dir, err := os.MkdirTemp("", "remit-probe-")
	if err != nil {
		return nil, fmt.Errorf("look for programs: %w", err)
	}
	defer os.RemoveAll(dir)
	r, _ := e.machine.Settings() // What cannot be read grants nothing.
	profile, _ := r.User.Profile(e.policy.Profile, e.source.Root)
	spec := sandbox.Spec{Workspace: filepath.Join(dir, "work"), Scratch: dir, Read: profile.Read, Environ: r.Environ}
	if e.source.Root != "" {
		spec.Repo, spec.Hide = e.source.Root, r.Hidden(e.source.Root)
	}
	if err := os.Mkdir(spec.Workspace, 0o700); err != nil {
		return nil, fmt.Errorf("look for programs: %w", err)
	}
	spec.Lent = spec.Lendable(true)
	var names, said strings.Builder
	box := sandbox.Box{Level: e.level, Self: e.machine.Executable}
	exit, err := box.Run(ctx, spec, proc.Command{Argv: sandbox.ListMissing(programs...), Stdout: &names, Stderr: &said})
	if err == nil && (exit.Code != 0 || exit.StartError != "") {
		err = fmt.Errorf("look for programs: exit %d: %s%s", exit.Code, exit.StartError, said.String())
	}
	return strings.FieldsFunc(names.String(), func(r rune) bool { return r == '\n' }), err
}
