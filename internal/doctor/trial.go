package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/filelock"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/proc"
	"remit/internal/runner"
	"remit/internal/sandbox"
	"remit/internal/workspace"
)

// A trial tries out what a job would meet, with no job and no model.
type trial struct {
	// Source is zero outside a repository.
	Source  workspace.Source
	Policy  contract.Policy
	Sandbox contract.Confinement
}

// run runs the recipe and then the checks on a copy of the work tree. A recipe
// that does not pass is a [runner.SetupError]. Only the project's captured
// files and download caches remain afterwards.
func (t trial) run(ctx context.Context, m *host.Machine) (results []evidence.CheckResult, err error) {
	r, _ := m.Settings() // Checks need no OpenCode account, and a profile only grants.
	r.Self = m.Executable()
	data, site := layout.Data(m.Dirs().Data), runner.Site{Job: job.ID(host.NewID()), Repo: t.Source.Root, Policy: t.Policy, Sandbox: t.Sandbox}
	project := workspace.OpenProject(data.Project(site.Repo))
	if site.Base, err = project.Capture(ctx, t.Source, m.Withholding(t.Source, t.Policy)); err != nil {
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
	return r.Check(ctx, runner.CheckRequest{Site: site, Tree: site.Base.Tree, Checks: t.Policy.Checks}, func(e runner.Event) error {
		if e.Kind == runner.Progress {
			m.Progress(e.Text)
		}
		return nil
	})
}

// listUnreachable prints each argument that names no program. It opens what it
// finds, since some sandboxes let a file be seen and not be used.
const listUnreachable = `for name; do (path=$(command -v -- "$name") && case $path in /*) : <"$path"; esac) 2>/dev/null || printf '%s\n' "$name"; done`

// unreachable returns those of programs that a command in the trial's sandbox
// could not start. It runs none of them, and leaves no files.
func (t trial) unreachable(ctx context.Context, m *host.Machine, programs ...string) ([]string, error) {
	dir, err := os.MkdirTemp("", "remit-probe-")
	if err != nil {
		return nil, fmt.Errorf("look for programs: %w", err)
	}
	defer os.RemoveAll(dir)
	r, _ := m.Settings() // What cannot be read grants nothing.
	profile, _ := r.User.Profile(t.Policy.Profile, t.Source.Root)
	spec := sandbox.Spec{Workspace: filepath.Join(dir, "work"), Home: filepath.Join(dir, "home"), Scratch: dir, Read: profile.Read, Environ: r.Environ}
	if t.Source.Root != "" {
		spec.Hide = r.Hidden(t.Source.Root)
	}
	if err := os.Mkdir(spec.Workspace, 0o700); err != nil {
		return nil, fmt.Errorf("look for programs: %w", err)
	}
	var names, said strings.Builder
	box := sandbox.Box{Level: t.Sandbox, Self: m.Executable()}
	exit, err := box.Run(ctx, spec, proc.Command{Argv: append([]string{"/bin/sh", "-c", listUnreachable, "sh"}, programs...), Stdout: &names, Stderr: &said})
	if err == nil && (exit.Code != 0 || exit.StartError != "") {
		err = fmt.Errorf("look for programs: exit %d: %s%s", exit.Code, exit.StartError, said.String())
	}
	return strings.FieldsFunc(names.String(), func(r rune) bool { return r == '\n' }), err
}
