package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/evidence"
	"remit/internal/fault"
	"remit/internal/git"
	"remit/internal/history"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/ledger"
	"remit/internal/lists"
	"remit/internal/patch"
	"remit/internal/workspace"
)

// A DiffRequest shapes a job's diff.
type DiffRequest struct {
	// Paths restricts it to these files and directories.
	Paths []change.Path
	// Binary includes the content of binary files, so that git apply takes it.
	Binary bool
	// Round, unless it is 0, asks for what that round added. That is the
	// ledger's record, which has no binary content and masks all that looks
	// like a key.
	Round int
}

// Diff writes the change from a job's base to its latest snapshot. It leaves
// out the files in which the change adds a credential, and says so.
func (s *Service) Diff(ctx context.Context, w io.Writer, ref string, req DiffRequest) (api.Job, error) {
	h, j, err := s.find(ctx, ref)
	if err != nil {
		return api.Job{}, err
	}
	if j, err = writeDiff(ctx, w, h, j, req); err != nil {
		return api.Job{}, err
	}
	return view(ctx, h, j)
}

// writeDiff does the work of [Service.Diff], and returns j as it found it.
func writeDiff(ctx context.Context, w io.Writer, h *host.Host, j *job.Job, req DiffRequest) (*job.Job, error) {
	if j.State == job.Discarded {
		return nil, fault.New(fault.WrongState, "job %s was discarded, and its work with it", j.ID).
			WithHint("start a new job")
	}
	j, err := lookAt(ctx, h, j)
	if err != nil {
		return nil, err
	}
	if req.Round != 0 {
		return j, writeRound(w, h.Ledger(j.ID), j, req)
	}
	for _, path := range req.Paths {
		if !touches(j, path) {
			return nil, fault.New(fault.NotFound, "job %s does not change %s", j.ID, path.Display()).
				WithHint("give paths from the repository's root; remit show %s lists them", j.ID)
		}
	}
	return j, writeChange(ctx, w, h, j, req)
}

// touches reports whether j changes a file, or anything in a directory.
func touches(j *job.Job, path change.Path) bool {
	within := func(p change.Path) bool { return p.Within(path) }
	return path == "." || slices.ContainsFunc(change.Paths(j.Work().Changes), within)
}

// lookAt returns j with any edit made since its last snapshot. If the change was never searched for
// credentials, it searches it now.
func lookAt(ctx context.Context, h *host.Host, j *job.Job) (*job.Job, error) {
	// Show what accept would find. If that fails, the snapshot is still worth seeing.
	j, _ = h.LockAndObserve(ctx, j)
	if j.Work().Unvetted {
		if err := h.Runner.CheckCredentials(j); err != nil {
			return nil, err
		}
		work, err := h.Inspect(ctx, j, j.Work().Snapshot)
		if err != nil {
			return nil, err
		}
		j.Facts = append(j.Facts, evidence.Fact{Key: j.FactKey(), Body: work}) // This fact is not stored.
	}
	return j, nil
}

// writeChange writes the change of a job that [lookAt] has returned.
func writeChange(ctx context.Context, w io.Writer, h *host.Host, j *job.Job, req DiffRequest) error {
	noteOmissions(w, j)
	if j.Tree() == j.Base.Tree {
		return nil
	}
	// Text that only looks like a key stays: the owner has allowed it, and the patch must apply.
	redacted := h.Redactor(j).KnownOnly().Writer(w)
	options := workspace.DiffOptions{Only: req.Paths, Except: j.Work().Secrets, Binary: req.Binary}
	return errors.Join(h.Project(j.Repo).Diff(ctx, redacted, j.Base.Tree, j.Tree(), options), redacted.Close())
}

func noteOmissions(w io.Writer, j *job.Job) {
	for _, notice := range j.Unsaved() {
		fmt.Fprintf(w, "# %s: %s\n", notice.Code, strings.ReplaceAll(notice.Message, "\n", " "))
	}
	for _, path := range j.Work().Secrets {
		fmt.Fprintf(w, "# %s is not shown: the change adds a credential to it\n", path.Display())
	}
}

// writeRound writes what one round added. It reads the ledger, since gc drops the trees of earlier rounds.
func writeRound(w io.Writer, l ledger.Ledger, j *job.Job, req DiffRequest) error {
	if req.Round < 1 || req.Round > j.Round.Number {
		return fault.New(fault.NotFound, "job %s has no round %d", j.ID, req.Round).
			WithHint("its latest is round %d", j.Round.Number)
	}
	text, err := os.Open(l.Path(req.Round, ledger.Delta))
	if errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.NotFound, "round %d of job %s has no snapshot", req.Round, j.ID).
			WithHint("remit show %s says where it stands", j.ID)
	}
	var p patch.Patch
	if err == nil {
		defer text.Close()
		_, err = io.Copy(&p, text)
	}
	if err != nil {
		return fmt.Errorf("read what round %d added: %w", req.Round, err)
	}
	for _, path := range req.Paths {
		if path != "." && !slices.ContainsFunc(p.Files, func(f patch.File) bool { return f.Within(path) }) {
			return fault.New(fault.NotFound, "round %d of job %s does not change %s", req.Round, j.ID, path.Display()).
				WithHint("give paths from the repository's root; remit diff %s --round %d --stat lists them",
					j.ID, req.Round)
		}
	}
	if req.Round == j.Round.Number {
		noteOmissions(w, j)
	}
	for _, f := range p.Files {
		if len(req.Paths) == 0 || slices.ContainsFunc(req.Paths, f.Within) {
			if _, err := io.Copy(w, io.NewSectionReader(text, int64(f.Start), int64(f.End-f.Start))); err != nil {
				return err
			}
		}
	}
	return nil
}

// History returns the history of a job in any state, and writes its change to
// w as [Service.Diff] does, but with key shapes masked too.
func (s *Service) History(ctx context.Context, ref string, w io.Writer) (history.History, error) {
	h, j, err := s.find(ctx, ref)
	if err == nil {
		j, err = writeMaskedDiff(ctx, w, h, j)
	}
	if err != nil {
		return history.History{}, err
	}
	audit, err := readAudit(ctx, h, j.ID, "")
	if err != nil {
		return history.History{}, err
	}
	v, err := view(ctx, h, j)
	if err != nil {
		return history.History{}, err
	}
	return history.Of(ctx, h, s.Home(), j, v, audit)
}

// Stat counts the lines of what [Service.Diff] writes.
func (s *Service) Stat(ctx context.Context, ref string, req DiffRequest) (api.Stat, api.Job, error) {
	var p patch.Patch
	req.Binary = false
	j, err := s.Diff(ctx, &p, ref, req)
	return api.StatOf(j.ID, &p), j, err
}

// Mail writes a job's change as a message that git am takes: by the user's git
// identity, with the builder's commit message.
// It refuses a change that holds a credential, and then writes nothing.
func (s *Service) Mail(ctx context.Context, w io.Writer, ref string, req DiffRequest) (api.Job, error) {
	_, _ = s.AskLogin(ctx) // Git may find an identity without the login shell.
	// Diff checks the request, and takes in any edit made since the last snapshot.
	v, err := s.Diff(ctx, io.Discard, ref, req)
	if err != nil {
		return api.Job{}, err
	}
	h, j, err := s.find(ctx, string(v.ID))
	if err != nil {
		return api.Job{}, err
	}
	m := patch.Mail{Date: j.UpdatedAt, Message: j.Message()}
	m.Stat, m.Patch, err = mailable(ctx, h, j, workspace.Change{Base: j.Base.Tree, Tree: j.Tree()}, req.Paths)
	if err != nil {
		return api.Job{}, err
	}
	author, err := git.Author(ctx, j.Repo, s.Environ())
	if err != nil {
		return api.Job{}, err
	}
	m.Author.Name, m.Author.Address = author.Name, author.Email
	_, err = io.WriteString(w, m.String())
	return v, err
}

// mailable returns the stat and the exact patch of c, which is j's change on some base. It refuses a change
// that is empty, or whose patch would show a credential.
func mailable(
	ctx context.Context, h *host.Host, j *job.Job, c workspace.Change, only []change.Path,
) (stat, text string, err error) {
	if len(j.Work().Secrets) > 0 {
		files := strings.Join(lists.Map(j.Work().Secrets, change.Path.Display), ", ")
		return "", "", fault.New(fault.NotReady, "job %s adds a credential to %s", j.ID, files).
			WithHint(`remit revise %s "remove the credential"`, j.ID)
	}
	if j.Tree() == j.Base.Tree {
		return "", "", fault.New(fault.NotReady, "job %s has no change to mail", j.ID).
			WithHint("remit show %s says where it stands", j.ID)
	}
	diff := func(o workspace.DiffOptions) (string, error) {
		var out strings.Builder
		err := h.Project(j.Repo).Diff(ctx, &out, c.Base, c.Tree, o)
		return out.String(), err
	}
	if text, err = diff(workspace.DiffOptions{Only: only, Binary: true}); err != nil {
		return "", "", err
	}
	// With the credential masked, the patch would not apply.
	if h.Redactor(j).KnownOnly().String(text) != text {
		const exposed = "the patch of job %s would show a credential that is in or near the lines that it changes"
		return "", "", fault.New(fault.NotReady, exposed, j.ID).
			WithHint("use remit apply %s, and commit the change yourself", j.ID)
	}
	stat, err = diff(workspace.DiffOptions{Only: only, Stat: true})
	return stat, text, err
}
