package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"remit/internal/change"
	"remit/internal/filelock"
	"remit/internal/layout"
	"remit/internal/python"
	"remit/internal/redact"
	"remit/internal/sandbox"
	"remit/internal/setup"
	"remit/internal/withheld"
	"remit/internal/workspace"
)

// A purpose says what runs on a stage.
type purpose int

const (
	forRecipe  purpose = iota
	forChecks          // a set of checks
	forBuilder         // one turn of a builder, or of a reviewer with a shell
	forReader          // one turn of a worker without a shell
)

// A stage is what the processes of a recipe, a set of checks or a turn have in
// common: a sandbox with a fresh home, and any services. Nothing of it is left
// for the next but the workspace and the shared caches.
type stage struct {
	jobWorkspace
	purpose  purpose
	box      sandbox.Box
	spec     sandbox.Spec
	redactor redact.Redactor
	python   python.Installs

	// private is nil if the stage uses the machine's network.
	private *privateNetwork
	// portLock is the project's lock on the machine's ports, while the stage holds it.
	portLock *os.File
	services []*service
	// lacks is what the commands that have failed so far may have lacked.
	lacks []withheld.Lack
	// serviceStage, if set, runs this stage's services in another workspace.
	serviceStage *stage

	// emit is serial, since a service reports from a goroutine of its own.
	emit Sink
}

// openStage readies a stage, which the caller must close.
func (w jobWorkspace) openStage(ctx context.Context, p purpose, sink Sink) (*stage, error) {
	s := &stage{
		jobWorkspace: w, purpose: p, box: w.box(), spec: w.spec(p),
		redactor: w.newRedactor(), emit: sink.serial(),
	}
	if err := errors.Join(workspace.RemoveAll(s.spec.Scratch), os.MkdirAll(s.spec.Home(), 0o700)); err != nil {
		return nil, fmt.Errorf("make a scratch directory: %w", err)
	}
	if p != forReader {
		err := errors.Join(
			s.lend(),
			w.state().FillHome(s.spec.Home()),
			setup.LendDownloads(s.spec.Caches, s.spec.Home(), p == forRecipe),
		)
		if err != nil {
			return nil, err
		}
	}
	return s, s.openNetwork(ctx)
}

// lend makes the directories that the job borrows from the user's repository, and the
// neighbouring directories that its profile grants, visible from the workspace.
func (s *stage) lend() error {
	if err := s.dropLent(); err != nil {
		return err
	}
	// A recipe is not lent the user's active environment, because it may be about to create one at that path.
	s.spec.Lent = s.spec.Lendable(s.purpose != forRecipe)
	return errors.Join(s.state().Note(setup.Lent, s.spec.Lent), s.adjoinNeighbours())
}

func (w jobWorkspace) box() sandbox.Box { return sandbox.Box{Level: w.site.Sandbox, Self: w.Self} }

// spec says what a process in w may reach.
func (w jobWorkspace) spec(p purpose) sandbox.Spec {
	spec := sandbox.Spec{
		Workspace: w.workspace.Dir(),
		Repo:      w.site.Repo,
		Aside:     w.sessionPath() == sandbox.FixedWorkspace,
		Scratch:   w.scratch,
		Hide:      w.Hidden(w.site.Repo),
		Read:      slices.Concat(w.project.Borrowed(w.site.Base.History), w.profile.Read),
		Alias:     w.workspace.HistoryLink(),
		Sockets:   w.profile.Sockets,
		Environ:   w.Environ,
		Pass:      w.profile.Env,
	}
	if strings.HasPrefix(w.Tools.Executable, w.site.Repo+"/") {
		spec.Hide = append(spec.Hide, w.Tools.Executable) // The workspace is then not mounted in the repository's place.
	}
	switch p {
	case forRecipe:
		spec.Caches = w.data().Caches(w.site.Repo, layout.Setup)
		spec.Read = append(spec.Read, w.profile.SetupRead...)
	case forChecks, forBuilder:
		spec.Caches = w.data().Caches(w.site.Repo, w.caches)
		spec.SharedTemp = len(w.site.Policy.Services) > 0
	case forReader:
		spec.ReadOnly = true
	}
	return spec
}

// Hidden lists what a sandbox hides from a job in repo, besides the user's home.
func (r *Runner) Hidden(repo string) []string {
	own := []string{r.Dirs.Data, r.Dirs.Cache, filepath.Dir(r.Dirs.Config)}
	return slices.Concat(workspace.Extent(repo), own, r.Account.Files())
}

// adjoinNeighbours lets a path such as ../lib lead to what the profile grants,
// at the levels that cannot put the workspace in the repository's place.
func (w jobWorkspace) adjoinNeighbours() (err error) {
	parent := filepath.Dir(w.site.Repo)
	for _, granted := range w.profile.Read {
		rest, below := strings.CutPrefix(granted, parent+"/")
		name, _, _ := strings.Cut(rest, "/")
		neighbour := filepath.Join(parent, name)
		if info, failed := os.Stat(neighbour); below && failed == nil && info.IsDir() && neighbour != w.site.Repo {
			err = errors.Join(err, w.workspace.LinkBeside(neighbour))
		}
	}
	return err
}

// close stops the services, and removes from the workspace what was there only for the stage.
func (s *stage) close() error {
	err := s.stopServices()
	s.leavePorts()
	if b := s.serviceStage; b != nil {
		err = errors.Join(err, b.stopServices(), b.tidy())
		b.leavePorts()
	}
	s.private.close()
	if s.purpose != forReader {
		err = errors.Join(err, setup.CollectDownloads(s.spec.Home(), s.spec.Caches, false))
	}
	var deleting sync.WaitGroup
	defer deleting.Wait()
	// Whatever cannot be deleted now is deleted by the job's next stage, or when the job ends.
	deleting.Go(func() { _ = workspace.RemoveAll(s.spec.Scratch) })
	return errors.Join(err, s.tidy())
}

// Tidy cleans up the builder's workspace after a crash, as the end of a step would have.
func (r *Runner) Tidy(site Site) error {
	if w := r.workspaceOf(site, layout.Build); w.workspace.Exists() {
		return w.tidy()
	}
	return nil
}

// resetGit gives w a fresh .git. A guarded workspace also gets a trusted copy, which
// OpenCode's own git uses and from which .git is restored after the step.
func (w jobWorkspace) resetGit(ctx context.Context, user workspace.GitUser) error {
	if w.guarded {
		return w.workspace.GuardGit(ctx, w.site.Base, user)
	}
	return w.workspace.ResetGit(ctx, w.site.Base, user)
}

// tidy makes w safe for the user to look into: git runs nothing that a process put there.
func (w jobWorkspace) tidy() error {
	if w.side == layout.Check {
		return errors.Join(w.dropLent(), w.workspace.Delete([]change.Path{".git"}))
	}
	return errors.Join(w.dropLent(), w.workspace.RestoreGit())
}

func (w jobWorkspace) dropLent() error {
	paths := w.state().Noted(setup.Lent)
	if len(paths) == 0 {
		return nil
	}
	if err := w.workspace.Delete(paths); err != nil {
		return err
	}
	return w.state().Note(setup.Lent, nil)
}

func (s *stage) progress(format string, args ...any) error {
	return s.emit(Event{Kind: Progress, Text: Clean(s.redactor)(fmt.Sprintf(format, args...))})
}

// awaitLock takes a file lock. It reports any wait to sink, so that the wait costs the job no running time.
func awaitLock(ctx context.Context, path, awaited string, sink Sink) (*os.File, error) {
	waited := false
	lock, err := filelock.Hold(ctx, path, func() error {
		waited = true
		return errors.Join(sink(Event{Kind: Progress, Text: "waiting for " + awaited}), sink(Event{Kind: WaitBegan}))
	})
	if err != nil || !waited {
		return lock, err
	}
	if err := sink(Event{Kind: WaitEnded}); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}
