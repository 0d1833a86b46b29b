package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/opencode"
	"remit/internal/proc"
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

// A PatchFile is a diff that a worker gets as a file.
type PatchFile struct {
	Name     string
	Repo     string
	From, To change.Tree
}

// Path returns where the worker finds the file. Within .git it is inside the
// workspace, which the worker may read, and outside the tree that it judges.
func (f PatchFile) Path() string { return path.Join(".git", f.Name) }

func (w jobWorkspace) writePatch(ctx context.Context, patch PatchFile, r redact.Redactor) error {
	f, err := os.Create(filepath.Join(w.workspace.Dir(), patch.Path()))
	if err != nil {
		return fmt.Errorf("hand over %s: %w", patch.Name, err)
	}
	redacted := r.Writer(f)
	err = w.openProject(patch.Repo).Diff(ctx, redacted, patch.From, patch.To, workspace.DiffOptions{})
	return errors.Join(err, redacted.Close(), f.Close())
}

// An Exhibit is a tree of some repository that a reviewer may read as well.
type Exhibit struct {
	Name string
	Repo string
	Tree change.Tree
}

// ExhibitDir returns where a worker of the given job finds an exhibit.
func (r *Runner) ExhibitDir(id job.ID, e Exhibit) string { return r.exhibit(id, e).Dir() }

func (r *Runner) exhibit(id job.ID, e Exhibit) *workspace.Workspace {
	return r.openProject(e.Repo).Workspace("exhibit-" + string(id) + "-" + e.Name)
}

// withExhibits calls do while the exhibits are checked out, and reports
// whether any was altered meanwhile.
func (w jobWorkspace) withExhibits(ctx context.Context, exhibits []Exhibit, do func() error) (altered bool, err error) {
	for _, e := range exhibits {
		copied := w.exhibit(w.site.Job, e)
		defer func() { err = errors.Join(err, copied.Remove(), w.openProject(e.Repo).EmptyTrash()) }()
		if err := copied.Sync(ctx, e.Tree, nil); err != nil {
			return false, err
		}
	}
	if err := do(); err != nil || ctx.Err() != nil {
		return false, err
	}
	for _, e := range exhibits {
		if dirty, err := w.exhibit(w.site.Job, e).Dirty(ctx, workspace.Rules{}); err != nil || len(dirty) > 0 {
			return true, err
		}
	}
	return false, nil
}

// guidance returns the repository's instructions for agents. They come from
// the base, so a builder cannot write its reviewer's.
func (w jobWorkspace) guidance(ctx context.Context, r redact.Redactor) ([]opencode.Guidance, error) {
	var all []opencode.Guidance
	for _, name := range []string{"AGENTS.md", "CLAUDE.md"} {
		file, err := w.project.ReadFile(ctx, w.site.Base.Tree, change.Path(name))
		if target := path.Clean(string(file.Data)); err == nil && file.Link && filepath.IsLocal(target) {
			file, err = w.project.ReadFile(ctx, w.site.Base.Tree, change.Path(target))
		}
		if err != nil {
			return nil, err
		}
		text := []byte(r.String(string(file.Data)))
		if file.Exists && !file.Link && !slices.ContainsFunc(all, func(g opencode.Guidance) bool { return bytes.Equal(g.Text, text) }) {
			all = append(all, opencode.Guidance{Name: name, Text: text})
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

// A conversation turns the events of one OpenCode process into the runner's.
type conversation struct {
	*process
	stream *opencode.Stream
	clean  func(string) string
	// cleaner returns a clean that knows the logins as they are now.
	cleaner func() func(string) string
	// linger stops a process that stays after it has finished.
	linger      *time.Timer
	sessionSeen bool
}

func (p *process) runTurn(
	ctx context.Context, argv []string, req TurnRequest, cleaner func() func(string) string,
) (TurnResult, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	c := &conversation{process: p, clean: cleaner(), cleaner: cleaner, linger: time.AfterFunc(time.Hour, stop)}
	c.linger.Stop()
	defer c.linger.Stop()
	c.stream = opencode.NewStream(c.handle)

	stderr := p.newOutput()
	command := proc.Command{Argv: argv, Stdin: strings.NewReader(req.Prompt), Stdout: c.stream, Stderr: stderr}
	exit, err := p.run(ctx, command, func() {
		c.stream.Close()
		stderr.flush()
	})
	if err != nil {
		return TurnResult{}, err
	}
	clean := cleaner()
	if text, ok := c.stream.Finished(); ok {
		reply := protocol.Parse(text, req.Agent, protocol.Address{Job: req.Site.Job, Turn: req.Turn}, clean)
		return TurnResult{Reply: &reply}, nil
	}
	if exit.StartError != "" {
		return TurnResult{Failure: "OpenCode did not start: " + clean(exit.StartError), Hint: "run remit doctor"}, nil
	}
	cause, hint := c.stream.Failure(exit.Code, stderr.tail)
	return TurnResult{Failure: clean(cause), Hint: hint, SessionGone: req.Session != "" && c.stream.SessionGone(stderr.tail)}, nil
}

func (c *conversation) handle(e opencode.Event) {
	if e.Session != "" && !c.sessionSeen {
		c.sessionSeen = true
		c.report(Event{Kind: SessionOpened, Session: job.Session(e.Session)})
	}
	switch e.Kind {
	case opencode.StepStart:
		c.linger.Stop()
		c.clean = c.cleaner() // OpenCode may have refreshed a token for this request.
		c.report(Event{Kind: StepBegan})
	case opencode.StepFinish:
		reply, last := c.stream.Finished()
		c.report(Event{Kind: StepEnded, Tokens: e.Tokens, CostUSD: e.Cost, Last: last})
		if last && protocol.HasBlock(reply) {
			c.linger.Reset(graceAfterBlock)
		} else if last {
			c.linger.Reset(graceAfterProse)
		}
	case opencode.Tool:
		outcome := ""
		if e.Failed {
			outcome = " (failed)"
		}
		c.report(Event{Kind: Progress, Text: c.clean("step: " + e.Tool + outcome + " " + e.Summary)})
		c.report(Event{Kind: Output, Text: c.clean(e.Output)})
	case opencode.Error:
		c.report(Event{Kind: Progress, Text: "error: " + c.clean(e.Text)})
	case opencode.Cut:
		c.report(Event{Kind: Output, Text: fmt.Sprintf("[a line of %d bytes cut]", e.Size)})
	case opencode.Text, opencode.Raw:
		if e.Synthetic {
			c.linger.Stop() // OpenCode is telling the model to go on.
		}
		c.report(Event{Kind: Output, Text: c.clean(e.Text)})
	}
}
