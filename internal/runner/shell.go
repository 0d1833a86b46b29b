package runner

import (
	"cmp"
	"context"
	"errors"
	"os"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/layout"
	"remit/internal/proc"
	"remit/internal/workspace"
)

// A ShellRequest asks for a stage on which the owner runs a command of their own.
type ShellRequest struct {
	// Site may name a job that does not exist. The workspace is then a temporary copy, which
	// the caller removes with [Runner.RemoveCopy].
	Site Site
	// Side chooses between the builder's view and that of the checks.
	Side layout.Side
	Tree change.Tree
	// Filled is true if the builder's workspace holds the work. It is then left as it is.
	Filled bool
	// SkipSetup leaves the recipe out.
	SkipSetup bool
	// Lock is held for as long as any of the stage's processes lives.
	Lock *os.File
}

// A Shell is an open stage, which the caller must close.
type Shell struct {
	// Dir is the workspace as a command sees it.
	Dir string
	// Failures lists the recipe's command and the service that failed, if any. The stage was opened without them.
	Failures []*SetupError

	stage *stage
}

// OpenShell readies a workspace and starts the services, as a step would. Unlike
// a step, it goes on without a recipe or a service that fails.
func (r *Runner) OpenShell(ctx context.Context, req ShellRequest, sink Sink) (*Shell, error) {
	w := r.workspaceOf(req.Site, req.Side)
	// The owner may run a builder's code here, and that must not write to the caches of the checks.
	w.caches, w.lock = layout.Build, req.Lock
	sh := new(Shell)
	tolerate := func(err error) bool {
		failure := setupFailure(ctx, err)
		if failure != nil {
			sh.Failures = append(sh.Failures, failure)
		}
		return failure != nil
	}
	s, err := w.stageShell(ctx, req, sink)
	if tolerate(err) {
		req.SkipSetup = true // Starting anew also removes what the recipe left half done.
		s, err = w.stageShell(ctx, req, sink)
	}
	if err != nil {
		return nil, err
	}
	if err := s.askPython(ctx); err != nil {
		return nil, errors.Join(err, s.close())
	}
	if err := s.serve(ctx); err != nil && !tolerate(err) {
		return nil, errors.Join(err, s.close())
	}
	sh.Dir, sh.stage = s.box.WorkspacePath(s.spec), s
	return sh, nil
}

func (w jobWorkspace) stageShell(ctx context.Context, req ShellRequest, sink Sink) (*stage, error) {
	if req.SkipSetup {
		w.site.Policy.Setup = contract.Recipe{}
	}
	if w.side == layout.Check {
		return w.stageChecks(ctx, req.Tree, sink)
	}
	// The recipe is run separately, because prepare would run it in the clean workspace too.
	withoutSetup := PrepareRequest{Site: w.site, Tree: req.Tree, Filled: req.Filled, SkipSetup: true}
	if err := w.prepare(ctx, withoutSetup, sink); err != nil {
		return nil, err
	}
	if !req.Filled {
		if err := w.setUp(ctx, req.Tree, true, sink); err != nil {
			return nil, err
		}
	}
	if err := w.prepareForTurn(ctx, nil, w.newRedactor()); err != nil {
		return nil, err
	}
	return w.stageBuilder(ctx, req.Tree, sink)
}

// Run runs c as [proc.Run] does. Its output is for the owner alone, and is
// neither redacted nor logged.
func (sh *Shell) Run(ctx context.Context, c proc.Command) (proc.Exit, error) {
	exit, err := sh.stage.newProcess().run(ctx, c, func() {})
	return exit, cmp.Or(context.Cause(ctx), err)
}

// Close stops the services, and restores the workspace's .git.
func (sh *Shell) Close() error { return sh.stage.close() }

// RemoveCopy moves the workspace that a shell had for itself to the trash, and deletes its scratch files.
func (r *Runner) RemoveCopy(site Site) error {
	return errors.Join(
		r.workspaceOf(site, layout.Build).workspace.Remove(), r.workspaceOf(site, layout.Check).workspace.Remove(),
		workspace.RemoveAll(r.data().Private(site.Job)),
	)
}
