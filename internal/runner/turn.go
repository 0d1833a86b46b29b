package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/opencode"
	"remit/internal/redact"
	"remit/internal/sandbox"
)

// A TurnRequest asks for one OpenCode process.
type TurnRequest struct {
	Site    Site
	Turn    job.TurnID
	Agent   job.Agent
	Model   job.Model
	Session job.Session
	Prompt  string
	// Tree is the latest snapshot, which is what a reviewer or a researcher sees.
	Tree change.Tree
	// SetUp has a builder's workspace set up again first, if it needs that.
	SetUp bool
	// Patches are diffs to hand over as files.
	Patches  []PatchFile
	Exhibits []Exhibit
}

// A TurnResult says how a turn ended.
type TurnResult struct {
	// Reply is set if the model finished. Otherwise Failure says why not, and
	// Hint what to do about it.
	Reply         *job.Reply `json:",omitempty"`
	Failure, Hint string     `json:",omitempty"`
	// SessionGone is true if there was no session to resume, and so no work.
	SessionGone bool `json:",omitempty"`
	// Altered is true if a workspace that should only be read has changed.
	Altered bool `json:",omitempty"`

	// Snapshot is what a builder left, however it ended,
	// unless Oversize says that it is too large to take.
	Snapshot change.Snapshot `json:",omitzero"`
	Oversize *fault.Error    `json:",omitempty"`
}

// Turn runs one turn. Cancelling ctx stops it, and a builder's snapshot is
// still taken: the result may hold one even if there is an error.
func (r *Runner) Turn(ctx context.Context, req TurnRequest, sink Sink) (TurnResult, error) {
	run := r.workspaceOf(req.Site, layout.Check).read
	if req.Agent == job.Builder {
		run = r.workspaceOf(req.Site, layout.Build).build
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

func (w jobWorkspace) read(ctx context.Context, req TurnRequest, sink Sink) (TurnResult, error) {
	if err := w.fill(ctx, req.Tree); err != nil {
		return TurnResult{}, err
	}
	var result TurnResult
	altered, err := w.withExhibits(ctx, req.Exhibits, func() (err error) {
		result, err = w.turn(ctx, req, sink)
		return err
	})
	if err != nil || result.Reply == nil {
		return result, err
	}
	dirty, err := w.workspace.Dirty(ctx, w.rules())
	result.Altered = altered || len(dirty) > 0
	return result, err
}

func (w jobWorkspace) turn(ctx context.Context, req TurnRequest, sink Sink) (TurnResult, error) {
	p, err := w.newProcess(sink)
	if err != nil {
		return TurnResult{}, err
	}
	defer p.close()
	var (
		guidance []opencode.Guidance
		both     errgroup.Group
	)
	both.Go(func() error { return w.prepareForTurn(ctx, req.Patches, p.redactor) })
	both.Go(func() (err error) { guidance, err = w.guidance(ctx, p.redactor); return err })
	if err := both.Wait(); err != nil {
		return TurnResult{}, err
	}
	argv, err := w.launch(p, req, guidance)
	if err != nil {
		return TurnResult{}, err
	}
	current := func() func(string) string { return Clean(p.redactor.With(w.Account.Secrets()...)) }
	return p.runTurn(ctx, argv, req, current)
}

// prepareForTurn readies the workspace for OpenCode, and hands the patches over.
func (w jobWorkspace) prepareForTurn(ctx context.Context, patches []PatchFile, r redact.Redactor) error {
	// OpenCode would run the plugins of these files, and the hooks of a .git.
	err := errors.Join(w.workspace.Conceal(), w.workspace.ResetGit(ctx, w.site.Base.Tree, w.site.Base.History))
	for i := 0; i < len(patches) && err == nil; i++ {
		err = w.writePatch(ctx, patches[i], r)
	}
	return err
}

// launch configures p for OpenCode, and returns its command line.
func (w jobWorkspace) launch(p *process, req TurnRequest, guidance []opencode.Guidance) (argv []string, err error) {
	p.worker, p.spec.ReadOnly = true, req.Agent != job.Builder
	turn := opencode.Turn{
		Agent: req.Agent, Model: req.Model, Session: string(req.Session),
		Workspace: p.box.WorkspacePath(p.spec), Guidance: guidance, Readable: w.profile.Read,
		Scratch: filepath.Join(p.spec.Scratch, "opencode"), State: w.data().Session(w.site.Job), Cache: w.Dirs.Cache,
	}
	for _, e := range req.Exhibits {
		turn.Readable = append(slices.Clip(turn.Readable), w.ExhibitDir(w.site.Job, e))
	}
	if req.Agent == job.Reviewer {
		// A reviewer never gets near the builder's conversation.
		turn.State = filepath.Join(p.spec.Scratch, "session")
	}
	if err := errors.Join(os.MkdirAll(turn.Scratch, 0o700), os.MkdirAll(turn.State, 0o700)); err != nil {
		return nil, fmt.Errorf("prepare a turn: %w", err)
	}
	if turn.Shell, err = p.box.Shell(p.spec); err != nil {
		return nil, err
	}
	launch, err := w.Tools.Prepare(w.Account, turn)
	if err != nil {
		return nil, err
	}
	p.spec.Private = sandbox.Private{Read: launch.Read, Write: launch.Write, Env: launch.Env}
	if req.Agent == job.Builder {
		p.instructions = &Ponytail
	}
	return launch.Argv, nil
}

// Ponytail identifies the text that [opencode.Tools.Prepare] verifies and
// hands to every builder.
var Ponytail = job.Instructions{Name: "ponytail", Version: opencode.PonytailVersion, SHA256: opencode.PonytailSHA256}
