package runner

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"remit/internal/job"
	"remit/internal/opencode"
	"remit/internal/sandbox"
	"remit/internal/workspace"
)

// prepare readies the turn's next OpenCode process. Only the first process of a turn is announced as the worker.
func (c *conversation) prepare() (err error) {
	p, req := c.stage.newProcess(), c.req
	turn := opencode.Turn{
		Agent: req.Agent, Model: req.Model, Variant: cmp.Or(req.Variant, c.worker.Account.VariantOf(req.Model)),
		Session: cmp.Or(c.session, string(req.Session)), Writes: req.Shell, Route: c.route,
		Guidance: c.briefing.guidance, Tracked: c.briefing.tracked, Brief: req.Prompt.Brief, Images: req.Images,
		Workspace: p.box.WorkspacePath(p.spec), Temp: p.box.TempPath(p.spec), Readable: p.profile.Read,
		Scratch: filepath.Join(p.spec.Scratch, "opencode"), State: p.data().Session(p.site.Job),
	}
	p.announcement.Worker = c.process == nil
	p.announcement.Custody = job.InSandbox
	if g := c.gateway; g != nil {
		turn.Gate = opencode.Gate{URL: g.URL, Placeholder: g.Placeholder}
		p.announcement.Custody = job.ByGateway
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
	// An earlier process's file tools may have followed a link and written a plugin into the scratch directory.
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
	// The first release did not record the path, and never mounted the workspace in the repository's place.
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
