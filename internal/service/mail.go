package service

import (
	"context"
	"io"
	"strings"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/git"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/patch"
	"remit/internal/workspace"
)

// Mail writes a job's change as a message that git am takes: by the user's git
// identity, under the job's title, with the builder's summary as its body.
// It refuses a change that holds a credential, and then writes nothing.
func (s *Service) Mail(ctx context.Context, w io.Writer, ref string, req DiffRequest) (api.Job, error) {
	_, _ = s.AskLogin(ctx) // Git's configuration may do without it.
	// Diff checks the request, and takes in any edit made since the last snapshot.
	v, err := s.Diff(ctx, io.Discard, ref, req)
	if err != nil {
		return api.Job{}, err
	}
	h, j, err := s.find(ctx, string(v.ID))
	if err != nil {
		return api.Job{}, err
	}
	m := patch.Mail{Date: j.UpdatedAt, Subject: j.Title}
	if m.Stat, m.Patch, err = mailable(ctx, h, j, req.Paths); err != nil {
		return api.Job{}, err
	}
	author, err := git.Author(ctx, j.Repo, s.Environ())
	if err != nil {
		return api.Job{}, err
	}
	m.Author.Name, m.Author.Address = author.Name, author.Email
	if j.Delivery != nil {
		m.Summary = j.Delivery.Summary
	}
	_, err = io.WriteString(w, m.String())
	return v, err
}

// mailable returns the exact patch of j's change, if it is fit to pass on.
func mailable(ctx context.Context, h *host.Host, j *job.Job, only []change.Path) (stat, text string, err error) {
	if len(j.Work().Secrets) > 0 {
		return "", "", fault.New(fault.NotReady, "job %s adds a credential to %s", j.ID, strings.Join(lists.Map(j.Work().Secrets, change.Path.Display), ", ")).
			WithHint(`remit revise %s "remove the credential"`, j.ID)
	}
	if j.Tree() == j.Base.Tree {
		return "", "", fault.New(fault.NotReady, "job %s has no change to mail", j.ID).WithHint("remit show %s says where it stands", j.ID)
	}
	diff := func(o workspace.DiffOptions) (string, error) {
		var out strings.Builder
		err := h.Project(j.Repo).Diff(ctx, &out, j.Base.Tree, j.Tree(), o)
		return out.String(), err
	}
	if text, err = diff(workspace.DiffOptions{Only: only, Binary: true}); err != nil {
		return "", "", err
	}
	// With the credential masked, the patch would not apply.
	if h.Redactor(j).KnownOnly().String(text) != text {
		return "", "", fault.New(fault.NotReady, "the patch of job %s would show a credential that is in or near the lines that it changes", j.ID).
			WithHint("use remit apply %s, and commit the change yourself", j.ID)
	}
	stat, err = diff(workspace.DiffOptions{Only: only, Stat: true})
	return stat, text, err
}
