package service

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"mime"
	"net/mail"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/git"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/lists"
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
	l := letter{date: j.UpdatedAt, subject: j.Title}
	if l.stat, l.patch, err = mailable(ctx, h, j, req.Paths); err != nil {
		return api.Job{}, err
	}
	if l.author, err = git.Author(ctx, j.Repo, s.Environ()); err != nil {
		return api.Job{}, err
	}
	if j.Delivery != nil {
		l.summary = j.Delivery.Summary
	}
	_, err = io.WriteString(w, l.String())
	return v, err
}

// mailable returns the exact patch of j's change, if it is fit to pass on.
func mailable(ctx context.Context, h *host.Host, j *job.Job, only []change.Path) (stat, patch string, err error) {
	if len(j.Work().Secrets) > 0 {
		return "", "", fault.New(fault.NotReady, "job %s adds a credential to %s", j.ID, strings.Join(lists.Map(j.Work().Secrets, change.Path.Display), ", ")).
			WithHint(`remit revise %s "remove the credential"`, j.ID)
	}
	if j.Tree() == j.Base.Tree {
		return "", "", fault.New(fault.NotReady, "job %s has no change to mail", j.ID).WithHint("remit show %s says where it stands", j.ID)
	}
	diff := func(o workspace.DiffOptions) (string, error) {
		var text strings.Builder
		err := h.Project(j.Repo).Diff(ctx, &text, j.Base.Tree, j.Tree(), o)
		return text.String(), err
	}
	if patch, err = diff(workspace.DiffOptions{Only: only, Binary: true}); err != nil {
		return "", "", err
	}
	// With the credential masked, the patch would not apply.
	if h.Redactor(j).KnownOnly().String(patch) != patch {
		return "", "", fault.New(fault.NotReady, "the patch of job %s would show a credential that is in or near the lines that it changes", j.ID).
			WithHint("use remit apply %s, and commit the change yourself", j.ID)
	}
	stat, err = diff(workspace.DiffOptions{Only: only, Stat: true})
	return stat, patch, err
}

// A letter is one commit in the format of git format-patch.
type letter struct {
	author                        git.Identity
	date                          time.Time
	subject, summary, stat, patch string
}

// structural matches the start of each line that git am would take for a
// header, for the patch or for the next message. A space before it disarms it.
var structural = regexp.MustCompile(`(?mi)^(---|diff -|index: |>?from[ :]|subject:|date:|\[patch\])`)

func (l letter) String() string {
	body := structural.ReplaceAllString(strings.TrimSpace(l.summary), " $1") + "\n---\n" + l.stat + "\n" + l.patch
	encoding := "8bit"
	// Git drops carriage returns from a plain message.
	if strings.ContainsAny(body, "\r\x00") || !utf8.ValidString(body) {
		encoding, body = "base64", base64Lines(body)
	}
	return fmt.Sprintf(`From %040d Mon Sep 17 00:00:00 2001
From: %s
Date: %s
Subject: [PATCH] %s
MIME-Version: 1.0
Content-Type: text/plain; charset=UTF-8
Content-Transfer-Encoding: %s

%s`, 0, &mail.Address{Name: l.author.Name, Address: l.author.Email}, l.date.Local().Format(time.RFC1123Z),
		mime.QEncoding.Encode("UTF-8", l.subject), encoding, body)
}

func base64Lines(text string) string {
	const bytesPerLine = 57 // 76 characters, the most that MIME allows
	var lines []byte
	for chunk := range slices.Chunk([]byte(text), bytesPerLine) {
		lines = append(base64.StdEncoding.AppendEncode(lines, chunk), '\n')
	}
	return string(lines)
}
