package runner

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/opencode"
	"remit/internal/protocol"
	"remit/internal/redact"
	"remit/internal/workspace"
)

// A TurnRequest asks for one turn of OpenCode.
type TurnRequest struct {
	Site  Site
	Turn  job.TurnID
	Agent job.Agent
	Model job.Model
	// Variant is empty unless it was asked for.
	Variant job.Variant `json:",omitempty"`
	Session job.Session
	Prompt  protocol.Wording
	// Task is the task that the prompt sets, and Images are the images in its context.
	Task   string         `json:",omitempty"`
	Images []job.Document `json:",omitempty"`
	// TimeLeft is how long the job may still run, and Patience how long it may wait for its provider between turns.
	TimeLeft, Patience contract.Duration `json:",omitempty"`
	// Tree is the latest snapshot, which is what a reviewer or a researcher sees.
	Tree change.Tree
	// SetUp asks for the recipe to be run again in the builder's workspace first, if it is out of date.
	SetUp bool
	// Checks are the job's, for [Runner.TurnAhead].
	Checks []contract.Check `json:",omitempty"`
	// Shell has a reviewer work in a throwaway copy, in which it may edit files and run commands.
	Shell bool `json:",omitempty"`
	// Patches are diffs to hand over as files.
	Patches  []PatchFile
	Exhibits []Exhibit
}

func (req TurnRequest) writes() bool { return req.Agent == job.Builder || req.Shell }

// A TurnResult says how a turn ended.
type TurnResult struct {
	// Reply is set if the model finished. Otherwise Failure says why not, and
	// Hint what to do about it.
	Reply         *job.Reply `json:",omitempty"`
	Failure, Hint string     `json:",omitempty"`
	// Fault is set if the failure is the provider's.
	Fault job.ProviderFault `json:",omitzero"`
	// SessionGone is true if there was no session to resume, and so no work.
	SessionGone bool `json:",omitempty"`
	// Altered is true if a workspace that should only be read has changed.
	Altered bool `json:",omitempty"`
	// Attached has each file that a reviewer with a shell has named in a proof.
	Attached []Attachment `json:",omitempty"`

	// Snapshot is what a builder left, however it ended,
	// unless Oversize says that it is too large to take.
	Snapshot change.Snapshot `json:",omitzero"`
	Oversize *fault.Error    `json:",omitempty"`
}

// Turn runs one turn. Cancelling ctx stops it, and a builder's snapshot is
// still taken: the result may hold one even if there is an error.
func (r *Runner) Turn(ctx context.Context, req TurnRequest, sink Sink) (TurnResult, error) {
	// A company's settings may hold credentials, which every redactor of the turn must know.
	// If they cannot be fetched, [jobWorkspace.admit] reports that.
	if account, err := r.Account.Complete(ctx); err == nil {
		complete := *r
		complete.Account = account
		r = &complete
	}
	run := r.workspaceOf(req.Site, layout.Check).read
	if req.Agent == job.Builder {
		run = r.workspaceOf(req.Site, layout.Build).build
	} else if req.Shell {
		run = r.workspaceOf(req.Site, layout.Check).review
	}
	result, err := run(ctx, req, sink)
	return result, errors.Join(err, r.ScrubSession(req.Site))
}

func (w jobWorkspace) build(ctx context.Context, req TurnRequest, sink Sink) (TurnResult, error) {
	if req.SetUp {
		if err := w.setUp(ctx, req.Tree, false, sink); err != nil {
			return TurnResult{}, err
		}
	}
	result, turnErr := w.turn(ctx, req, sink)
	var err error
	result.Snapshot, err = w.workspace.Snapshot(context.WithoutCancel(ctx), w.rules())
	if fault.Is(err, fault.TooLarge) {
		result.Oversize, err = fault.From(err), nil
	}
	return result, errors.Join(turnErr, err)
}

// read runs a turn that should alter neither the workspace nor the exhibits.
func (w jobWorkspace) read(ctx context.Context, req TurnRequest, sink Sink) (result TurnResult, err error) {
	if err := w.fill(ctx, req.Tree); err != nil {
		return TurnResult{}, err
	}
	rules := map[*workspace.Workspace]workspace.Rules{w.workspace: w.rules()}
	for _, e := range req.Exhibits {
		copied := w.exhibit(w.site.Job, e)
		defer func() { err = errors.Join(err, copied.Remove(), w.Project(e.Repo).EmptyTrash()) }()
		if err := copied.Sync(ctx, e.Tree, nil); err != nil {
			return TurnResult{}, err
		}
		rules[copied] = workspace.Rules{}
	}
	if result, err = w.turn(ctx, req, sink); err != nil || result.Reply == nil {
		return result, err
	}
	for shown, r := range rules {
		dirty, err := shown.Dirty(ctx, r)
		if err != nil {
			return result, err
		}
		result.Altered = result.Altered || len(dirty) > 0
	}
	return result, nil
}

func (w jobWorkspace) turn(ctx context.Context, req TurnRequest, sink Sink) (_ TurnResult, err error) {
	c := &conversation{req: req, worker: w.Worker(), deadline: time.Now().Add(req.TimeLeft.Std())}
	project, err := w.admit(ctx, c)
	if err == nil {
		c.route, w.provider, err = w.wayTo(ctx, c.worker, req.Model)
	}
	if fault.Is(err, fault.InvalidConfig) || fault.Is(err, fault.Unavailable) {
		refusal := fault.From(err)
		return TurnResult{Failure: Clean(w.newRedactor())(refusal.Message), Hint: refusal.Hint}, nil
	}
	if err != nil {
		return TurnResult{}, err
	}
	if req.writes() {
		c.stage, err = w.stageBuilder(ctx, req.Tree, sink)
	} else {
		c.stage, err = w.openStage(ctx, forReader, sink)
	}
	if err != nil {
		return TurnResult{}, err
	}
	s := c.stage
	defer func() { err = errors.Join(err, s.close()) }()
	var both errgroup.Group
	both.Go(func() error { return w.prepareForTurn(ctx, req.Patches, s.redactor) })
	both.Go(func() (err error) {
		c.briefing, err = w.brief(ctx, c.worker, project, req, s.redactor.Sparing())
		return err
	})
	if err := both.Wait(); err != nil {
		return TurnResult{}, err
	}
	if ignored := c.briefing.ignored; len(ignored) > 0 {
		message := Clean(s.redactor)("Remit has left out " + strings.Join(ignored, "; "))
		warning := evidence.Warning{Code: job.WarnSettingsIgnored, Message: message}
		if err := s.emit(Event{Kind: Warned, Warning: warning}); err != nil {
			return TurnResult{}, err
		}
	}
	if req.writes() {
		if err := s.serveBuilder(ctx, req.Tree); err != nil {
			return TurnResult{}, err
		}
	}
	return c.run(ctx)
}

// admit completes the account of c's worker, and returns the repository's OpenCode settings. It returns an
// error if those settings, or an exhibit's, do not allow the code to be sent to the turn's model.
func (w jobWorkspace) admit(ctx context.Context, c *conversation) (project opencode.Project, err error) {
	if c.worker.Account, err = w.Account.Complete(ctx); err != nil {
		return nil, err
	}
	if project, err = w.ProjectSettings(ctx, w.site.Repo, w.site.Base.Tree); err != nil {
		return nil, err
	}
	err = c.worker.CheckProject(project, c.req.Model)
	for _, e := range c.req.Exhibits {
		other, readErr := w.ProjectSettings(ctx, e.Repo, e.Tree)
		refusal := c.worker.CheckProject(other, c.req.Model)
		err = cmp.Or(err, readErr, refusal)
	}
	return project, err
}

// wayTo returns the route by which a gateway serves m, or else the provider's address if that is known.
func (w jobWorkspace) wayTo(ctx context.Context, worker opencode.Worker, m job.Model) (*opencode.Route, *url.URL, error) {
	route, err := worker.Route(ctx, m)
	switch {
	case w.User.Gateway && (route != nil || err != nil):
		return route, nil, err
	case route != nil:
		return nil, route.Upstream.URL, nil
	}
	if address, known := worker.Address(m); known {
		return nil, address, nil
	}
	return nil, nil, nil
}

// serveBuilder starts the services for a builder who continues from tree. If tree holds the
// builder's own work, a service that fails is no error: the builder may be able to fix it.
func (s *stage) serveBuilder(ctx context.Context, tree change.Tree) error {
	if err := s.askPython(ctx); err != nil {
		return err
	}
	err := s.serve(ctx)
	if down, ok := errors.AsType[*ServiceError](err); ok && tree != s.site.Base.Tree {
		return s.progress("%s; the builder goes on without it", down)
	}
	return err
}

// prepareForTurn readies the workspace for OpenCode, and hands the patches over.
func (w jobWorkspace) prepareForTurn(ctx context.Context, patches []PatchFile, r redact.Redactor) error {
	user := workspace.ForReader
	if w.guarded {
		user = workspace.ForBuilder
	}
	// OpenCode would run the plugins that a project's files name, and the hooks in its .git.
	if err := errors.Join(w.workspace.Conceal(), w.resetGit(ctx, user)); err != nil {
		return err
	}
	for _, patch := range patches {
		if err := w.writePatch(ctx, patch, r); err != nil {
			return err
		}
	}
	return nil
}
