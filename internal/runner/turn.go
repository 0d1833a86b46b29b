package runner

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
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
	"remit/internal/sandbox"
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
	// Task is that of the prompt, and Images those of its context.
	Task   string         `json:",omitempty"`
	Images []job.Document `json:",omitempty"`
	// TimeLeft is how long the job may still run, and Patience how long it may wait for its provider between turns.
	TimeLeft, Patience contract.Duration `json:",omitempty"`
	// Tree is the latest snapshot, which is what a reviewer or a researcher sees.
	Tree change.Tree
	// SetUp has a builder's workspace set up again first, if it needs that.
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
	// A company's settings may hold credentials, which all of the turn must know of. [jobWorkspace.admit] reports a failure.
	if account, err := r.Account.Complete(ctx); err == nil {
		complete := *r
		complete.Account, r = account, &complete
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
	if refusal := fault.From(err); fault.Is(err, fault.InvalidConfig) || fault.Is(err, fault.Unavailable) {
		return TurnResult{Failure: Clean(w.Redactor(w.site.Repo, w.site.Policy))(refusal.Message), Hint: refusal.Hint}, nil
	} else if err != nil {
		return TurnResult{}, err
	}
	if c.route = c.worker.Route(ctx, req.Model); c.route == nil {
		if address, known := c.worker.Address(req.Model); known {
			w.provider = address
		}
	} else if !w.User.Gateway {
		w.provider, c.route = c.route.Upstream.URL, nil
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
		if err := s.emit(Event{Kind: Warned, Warning: evidence.Warning{Code: job.WarnSettingsIgnored, Message: message}}); err != nil {
			return TurnResult{}, err
		}
	}
	if req.writes() {
		if err := s.serveBuilder(ctx, req.Tree); err != nil {
			return TurnResult{}, err
		}
	}
	return c.hold(ctx)
}

// admit gives c the user's settings as a company now has them, and returns the
// repository's. It refuses a model to which those would not let the code go.
func (w jobWorkspace) admit(ctx context.Context, c *conversation) (project opencode.Project, err error) {
	if c.worker.Account, err = w.Account.Complete(ctx); err != nil {
		return nil, err
	}
	if project, err = w.ProjectSettings(ctx, w.site.Repo, w.site.Base.Tree); err != nil {
		return nil, err
	}
	err = c.worker.Admits(project, c.req.Model)
	for _, e := range c.req.Exhibits {
		other, unread := w.ProjectSettings(ctx, e.Repo, e.Tree)
		err = cmp.Or(err, unread, c.worker.Admits(other, c.req.Model))
	}
	return project, err
}

// serveBuilder starts the services for a builder who goes on from tree. One that
// fails on the builder's own work is left for it to mend.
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
	// OpenCode would run the plugins of these files, and the hooks of a .git.
	err := errors.Join(w.workspace.Conceal(), w.resetGit(ctx, user))
	for i := 0; i < len(patches) && err == nil; i++ {
		err = w.writePatch(ctx, patches[i], r)
	}
	return err
}

// prepare readies the turn's next OpenCode process. Only its first is announced as the worker.
func (c *conversation) prepare() (err error) {
	p, req := c.stage.newProcess(), c.req
	turn := opencode.Turn{
		Agent: req.Agent, Model: req.Model, Variant: cmp.Or(req.Variant, c.worker.Account.VariantOf(req.Model)),
		Session: cmp.Or(c.session, string(req.Session)), Writes: req.Shell, Route: c.route,
		Guidance: c.briefing.guidance, Tracked: c.briefing.tracked, Brief: req.Prompt.Brief, Images: req.Images,
		Workspace: p.box.WorkspacePath(p.spec), Temp: p.box.TempPath(p.spec), Readable: p.profile.Read,
		Scratch: filepath.Join(p.spec.Scratch, "opencode"), State: p.data().Session(p.site.Job),
	}
	p.announcement.Worker, p.announcement.Custody = c.process == nil, job.InSandbox
	if g := c.gateway; g != nil {
		turn.Gate, p.announcement.Custody = opencode.Gate{URL: g.URL, Placeholder: g.Placeholder}, job.ByGateway
	}
	for _, e := range req.Exhibits {
		turn.Readable = append(slices.Clip(turn.Readable), p.ExhibitDir(p.site.Job, e))
	}
	if req.Agent == job.Reviewer {
		// A reviewer never gets near the builder's conversation.
		turn.State = filepath.Join(p.spec.Scratch, "session")
	} else if err := p.dropMovedSession(turn); err != nil {
		return err
	}
	if turn.Shell, err = p.box.Shell(p.spec); err != nil {
		return err
	}
	turn.Handouts, turn.HandoutsAt = p.box.Handouts(p.spec)
	// Through a link, the file tools of an earlier process may have written a plugin there.
	if err := workspace.RemoveAll(turn.Scratch); err != nil {
		return err
	}
	if c.launch, err = c.worker.Prepare(turn); err != nil {
		return err
	}
	p.spec.Private = sandbox.Private{Read: c.launch.Read, Write: c.launch.Write, Env: c.launch.Env}
	if req.Agent == job.Builder {
		p.announcement.Instructions = &Ponytail
	}
	if p.guarded {
		p.spec.Private.Git = p.workspace.TrustedGit()
	}
	c.process = p
	if c.launch.SummarisesSilently {
		return os.WriteFile(c.launch.Reminder, []byte(req.Prompt.Header()), 0o600)
	}
	return nil
}

// sessionPath returns where the workspace appeared when the job's session began, if it has one.
func (w jobWorkspace) sessionPath() string {
	session := w.data().Session(w.site.Job)
	if path, err := os.ReadFile(session + ".path"); err == nil {
		return string(path)
	}
	if _, err := os.Stat(session); err != nil {
		return ""
	}
	// The first release made no note, and never had the workspace in the repository's place.
	return w.box().WorkspacePath(sandbox.Spec{Workspace: w.workspace.Dir()})
}

// dropMovedSession deletes a session that began with the workspace at another
// path, as under another level. OpenCode would hang on resuming it.
func (s *stage) dropMovedSession(turn opencode.Turn) error {
	if s.sessionPath() != turn.Workspace {
		if err := workspace.RemoveAll(turn.State); err != nil {
			return err
		}
	}
	return os.WriteFile(turn.State+".path", []byte(turn.Workspace), 0o600)
}

// Ponytail identifies the text that [opencode.Worker.Prepare] verifies and
// hands to every builder.
var Ponytail = job.Instructions{Name: "ponytail", Version: opencode.PonytailVersion, SHA256: opencode.PonytailSHA256}
