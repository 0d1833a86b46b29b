package runner

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/opencode"
	"remit/internal/protocol"
	"remit/internal/redact"
	"remit/internal/sandbox"
	"remit/internal/workspace"
)

// A TurnRequest asks for one OpenCode process.
type TurnRequest struct {
	Site    Site
	Turn    job.TurnID
	Agent   job.Agent
	Model   job.Model
	Session job.Session
	Prompt  protocol.Wording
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
	var s *stage
	if req.writes() {
		s, err = w.stageBuilder(ctx, req.Tree, sink)
	} else {
		s, err = w.openStage(forReader, sink)
	}
	if err != nil {
		return TurnResult{}, err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	var (
		guidance []opencode.Guidance
		both     errgroup.Group
	)
	both.Go(func() error { return w.prepareForTurn(ctx, req.Patches, s.redactor) })
	both.Go(func() (err error) { guidance, err = w.guidance(ctx, s.redactor.Sparing()); return err })
	if err := both.Wait(); err != nil {
		return TurnResult{}, err
	}
	if req.writes() {
		if err := s.serveBuilder(ctx, req.Tree); err != nil {
			return TurnResult{}, err
		}
	}
	p := s.newProcess()
	argv, err := p.launch(req, guidance)
	if err != nil {
		return TurnResult{}, err
	}
	return (&conversation{process: p, account: w.Account}).converse(ctx, argv, req)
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

// launch configures p for OpenCode, and returns its command line.
func (p *process) launch(req TurnRequest, guidance []opencode.Guidance) (argv []string, err error) {
	p.announcement.Worker = true
	turn := opencode.Turn{
		Agent: req.Agent, Model: req.Model, Session: string(req.Session), Writes: req.Shell,
		Workspace: p.box.WorkspacePath(p.spec), Guidance: guidance, Readable: p.profile.Read,
		Scratch: filepath.Join(p.spec.Scratch, "opencode"), State: p.data().Session(p.site.Job), Cache: p.Dirs.Cache,
	}
	for _, e := range req.Exhibits {
		turn.Readable = append(slices.Clip(turn.Readable), p.ExhibitDir(p.site.Job, e))
	}
	if req.Agent == job.Reviewer {
		// A reviewer never gets near the builder's conversation.
		turn.State = filepath.Join(p.spec.Scratch, "session")
	} else if err := p.dropMovedSession(turn); err != nil {
		return nil, err
	}
	if turn.Shell, err = p.box.Shell(p.spec); err != nil {
		return nil, err
	}
	turn.Brief, turn.Temp = req.Prompt.Brief, p.box.TempPath(p.spec)
	turn.Handouts, turn.HandoutsAt = p.box.Handouts(p.spec)
	launch, err := p.Tools.Prepare(p.Account, turn)
	if err != nil {
		return nil, err
	}
	p.spec.Private = sandbox.Private{Read: launch.Read, Write: launch.Write, Env: launch.Env}
	if req.Agent == job.Builder {
		p.announcement.Instructions = &Ponytail
	}
	if p.guarded {
		p.spec.Private.Git = p.workspace.TrustedGit()
	}
	return launch.Argv, nil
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

// Ponytail identifies the text that [opencode.Tools.Prepare] verifies and
// hands to every builder.
var Ponytail = job.Instructions{Name: "ponytail", Version: opencode.PonytailVersion, SHA256: opencode.PonytailSHA256}

// guidance returns the repository's instructions for agents. They come from
// the base, so a builder cannot write its reviewer's.
func (w jobWorkspace) guidance(ctx context.Context, r redact.Redactor) ([]opencode.Guidance, error) {
	names := []change.Path{"AGENTS.md", "CLAUDE.md"}
	files, err := w.project.ReadTop(ctx, w.site.Base.Tree, names...)
	if err != nil {
		return nil, err
	}
	var all []opencode.Guidance
	for _, name := range names {
		file := files[name]
		if target := path.Clean(string(file.Data)); file.Link && filepath.IsLocal(target) {
			if file, err = w.project.ReadFile(ctx, w.site.Base.Tree, change.Path(target)); err != nil {
				return nil, err
			}
		}
		text := []byte(r.String(string(file.Data)))
		if file.Exists && !file.Link && !slices.ContainsFunc(all, func(g opencode.Guidance) bool { return bytes.Equal(g.Text, text) }) {
			all = append(all, opencode.Guidance{Name: string(name), Text: text})
		}
	}
	return all, nil
}

// OpenCode sometimes stays after its last step, and is then stopped. A reply
// without a block gets longer: it may be the summary with which OpenCode
// shortens a session, and the model may take its time to go on from there.
const (
	graceAfterBlock = 2 * time.Second
	graceAfterProse = time.Minute
)
