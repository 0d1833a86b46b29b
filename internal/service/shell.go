package service

import (
	"cmp"
	"context"
	"errors"
	"os"

	"remit/internal/contract"
	"remit/internal/engine"
	"remit/internal/evidence"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/runner"
	"remit/internal/store"
)

// A ShellRequest asks to see what a job sees.
type ShellRequest struct {
	// Checks asks for the clean workspace of the checks, instead of the builder's.
	Checks bool
	// Quiet leaves out the progress of the recipe and the services.
	Quiet bool
}

// A Shell is a job's sandbox, open for the owner's commands. The caller must close it.
type Shell struct {
	*runner.Shell
	Job   job.ID
	Level contract.Confinement
	// InCopy is true if the shell works in a copy, so that nothing done there lasts. Unless the checks'
	// workspace was asked for, Uneditable says why.
	InCopy     bool
	Uneditable string
	// Checks are the job's, redacted.
	Checks []contract.Check
	// HasServices is true if the project's other jobs wait for the shell's ports.
	HasServices bool

	host    *host.Host
	place   layout.Shell
	lock    *os.File
	release func()
}

// OpenShell opens a job's sandbox for the owner. It needs no model and no OpenCode.
// Until the shell is closed, whatever else needs the same workspace is refused.
func (s *Service) OpenShell(ctx context.Context, c Caller, ref string, req ShellRequest) (*Shell, error) {
	h, j, err := s.find(ctx, ref)
	if err != nil {
		return nil, err
	}
	sh := &Shell{Job: j.ID, host: h, release: func() {}}
	sh.lock, err = h.HoldShell(ctx, j.ID, func(stored *job.Job) (layout.Shell, error) {
		j = stored
		sh.place = layout.Shell{Job: j.ID, Workspace: j.ID}
		sh.Uneditable = j.Uneditable()
		if req.Checks || sh.Uneditable != "" {
			sh.InCopy, sh.place.Workspace = true, job.ID(host.NewID())
		}
		if err := j.TakesShell(req.Checks); err != nil {
			return sh.place, err
		}
		return sh.place, c.mustOwn("open a shell in job %s", j.ID)
	})
	if err != nil {
		return nil, err
	}
	if err := s.openShell(ctx, c, j, req, sh); err != nil {
		return nil, errors.Join(err, sh.Close(ctx))
	}
	sh.Checks = cleanChecks(j.Evidence().Checks, runner.Clean(h.Redactor(j)))
	sh.HasServices = len(j.Contract.Policy.Services) > 0
	return sh, nil
}

func (s *Service) openShell(ctx context.Context, c Caller, j *job.Job, req ShellRequest, sh *Shell) error {
	h := sh.host
	release, err := h.Use(ctx, j.Repo)
	if err != nil {
		return err
	}
	sh.release = release
	if sh.Level, err = s.equipShell(ctx, h.Runner, j); err != nil {
		return err
	}
	stage := runner.ShellRequest{
		Site: runner.SiteOf(j), Side: layout.Build, Tree: j.Tree(), Lock: sh.lock,
		// A recipe that timed out would only make the owner wait as long again.
		SkipSetup: j.Setup != nil && j.Setup.Name == contract.RecipeLabel && j.Setup.Status == evidence.TimedOut,
	}
	stage.Site.Job, stage.Site.Sandbox = sh.place.Workspace, sh.Level
	if req.Checks {
		stage.Side = layout.Check
	}
	_, exists := h.Runner.Workspace(stage.Site)
	stage.Filled = exists && j.HasWorkspace
	rebuilds := !sh.InCopy && !stage.Filled

	_, err = h.Update(ctx, j, func(tx *engine.Tx, j *job.Job) error {
		entry := store.Event{Kind: store.JobShell, Actor: c.name(), Detail: store.Detail{Owner: c.Owner}}
		if rebuilds {
			// Until it is filled, what is there must not pass for the job's work.
			return tx.Act(ctx, j, job.WorkspaceGone{}, entry)
		}
		return tx.AuditJob(ctx, j, entry)
	})
	if err != nil {
		return err
	}
	if stage.SkipSetup && !stage.Filled {
		s.Progress("The recipe timed out in this job, and is left out.")
	}
	if sh.Shell, err = h.Runner.OpenShell(ctx, stage, s.shellSink(req.Quiet)); err == nil && rebuilds {
		_, err = h.Apply(ctx, j, job.WorkspaceRebuilt{})
	}
	return err
}

// equipShell gives r what it takes to run j's commands, and returns the level for
// them: j's own, if it was sandboxed here, or else this machine's.
func (s *Service) equipShell(ctx context.Context, r *runner.Runner, j *job.Job) (contract.Confinement, error) {
	user, err := s.UserConfig()
	if err != nil {
		return "", err
	}
	if r.Self, err = host.Pin(s.Executable, s.Dirs.Cache); err != nil {
		return "", err
	}
	s.FindPrograms(ctx, r, j)
	level := cmp.Or(j.Dispatch.Sandbox, j.Worker.Sandbox)
	if j.OnFleet() || level == "" || level == contract.Unconfined {
		level, _, err = s.Confinement(ctx, user.Sandbox)
	}
	return level, err
}

func (s *Service) shellSink(quiet bool) runner.Sink {
	return func(e runner.Event) error {
		switch {
		case e.Kind == runner.Progress && !quiet:
			s.Progress(e.Text)
		case e.Kind == runner.WaitBegan && quiet:
			s.Progress("waiting for another job's checks or services")
		case (e.Kind == runner.ProcessEnded || e.Kind == runner.ServicesEnded) && !e.Gone:
			s.Progress("Some of the shell's processes may still be running.")
		}
		return nil
	}
}

// Close ends the shell's services, and removes its copy or saves its edits, even if ctx has ended.
func (sh *Shell) Close(ctx context.Context) (err error) {
	defer sh.release()
	if sh.Shell != nil {
		err = sh.Shell.Close()
	}
	return errors.Join(err, sh.lock.Close(), sh.host.ClearShell(context.WithoutCancel(ctx), sh.place))
}
