package mcp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/ledger"
	"remit/internal/service"
	"remit/internal/window"
)

// parts are the texts about a job that may be too long to take at once. The
// diff, the log, the evidence and the answer are plain text, and the others JSON.
var parts = strings.Fields("diff log checks review evidence changes question answer job mission")

// A partRequest asks for one page of a part.
type partRequest struct {
	Job    string `json:"job" jsonschema:"The job's id. For the part mission, a mission's id will do."`
	Part   string `json:"part" jsonschema:"diff; log; checks (with their output); review (with every finding); evidence (what Remit saw, beside the builder's claims); changes (every changed path); question; answer (a researcher's); job or mission (the whole object)."`
	Path   string `json:"path,omitempty" jsonschema:"For the part diff: only this file or directory, from the repository's root."`
	Cursor string `json:"cursor,omitempty" jsonschema:"The next_cursor of the previous page."`
	// Size is the most bytes to return: at least one character's worth.
	Size int `json:"-"`
}

func (c *call) readJob(ctx context.Context, req partRequest) (reply, error) {
	part := strings.ToLower(strings.TrimSpace(req.Part))
	switch {
	case !slices.Contains(parts, part):
		return reply{}, fault.New(fault.InvalidArgument, "%.40q is not a part of a job", req.Part).
			WithHint("use one of %v", parts)
	case req.Path != "" && part != "diff":
		return reply{}, fault.New(fault.InvalidArgument, "a path narrows only a diff").
			WithHint("leave it out for the part %s", part)
	}
	req.Part, req.Size = part, maxMessage/2 // A reply holds its text twice.
	read, untrusted := c.jobPart, []string{"text"}
	if part == "mission" {
		read, untrusted = c.missionPart, nil
	}
	if c.set == api.BriefSet {
		req.Size = plainPage
		page, err := read(ctx, req)
		return reply{plain: page.plain()}, err
	}
	page, err := read(ctx, req)
	return fullest(utf8.UTFMax, len(page.Text), func(size int) reply {
		return replyOf(page.head(size).Page, "", untrusted...)
	}), err
}

// jobPart returns a page of a part of a job. The pages of a part concatenate to
// the whole of it, since a cursor is refused once the part has changed other
// than by growing at the end. A diff or a log is never held in memory.
func (c *call) jobPart(ctx context.Context, req partRequest) (page, error) {
	j, err := c.service.Show(ctx, req.Job)
	if err != nil {
		return page{}, err
	}
	var text bytes.Buffer
	switch req.Part {
	case "diff":
		return c.diffPart(ctx, j, req)
	case "log":
		return req.page(string(j.ID), "", func(w *window.Writer) error {
			log := ledger.Ledger(j.Ledger).Tail(w.Skip)
			w.Skip = 0
			_, err := log.WriteTo(w)
			return err
		})
	case "evidence":
		err = c.service.WriteEvidence(ctx, &text, string(j.ID))
	case "answer":
		text.WriteString(*cmp.Or(j.Answer, new("")))
	default:
		err = writeJSON(&text, map[string]any{
			"checks": j.Checks, "review": j.Review, "changes": j.Changes, "question": j.Question,
			"job": api.StableJob{Job: j},
		}[req.Part])
	}
	if err != nil {
		return page{}, err
	}
	return req.pageOf(string(j.ID), &text)
}

func (c *call) diffPart(ctx context.Context, j api.Job, req partRequest) (page, error) {
	var diff service.DiffRequest
	name := path.Clean(strings.TrimPrefix(req.Path, j.Repo+"/"))
	if !filepath.IsLocal(name) {
		return page{}, fault.New(fault.InvalidArgument, "the path %q lies outside the repository", req.Path).
			WithHint("give it from the repository's root, as the job's changes do")
	}
	if name != "." {
		diff.Paths = []change.Path{change.Path(name)}
	}
	p, err := req.page(string(j.ID), j.Trees(), func(w *window.Writer) error {
		_, err := c.service.Diff(ctx, w, string(j.ID), diff)
		return err
	})
	if err != nil {
		return page{}, err
	}
	// A running job may have taken a snapshot meanwhile.
	after, err := c.service.Show(ctx, string(j.ID))
	if err == nil && after.Trees() != j.Trees() {
		err = req.outdated()
	}
	return p, err
}

// missionPart is [call.jobPart] for a mission, which is named by its own id or by a job's.
func (c *call) missionPart(ctx context.Context, req partRequest) (page, error) {
	m, err := c.service.ShowMission(ctx, service.Caller{}, contract.MissionID(req.Job))
	if fault.Is(err, fault.NotFound) {
		if j, jobErr := c.service.Show(ctx, req.Job); jobErr == nil {
			m, err = c.service.ShowMission(ctx, service.Caller{}, j.Mission)
		}
	}
	if err != nil {
		return page{}, err
	}
	var text bytes.Buffer
	if err := writeJSON(&text, api.StableMission{Mission: m}); err != nil {
		return page{}, err
	}
	return req.pageOf(string(m.ID), &text)
}

func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// A page is a stretch of a part. It ends with a whole character.
type page struct {
	api.Page
	start cursor
}

// plainPage is the size of a page in the brief set. Claude Code and Codex both pass 36 KB of text whole.
const plainPage = 30_000

// plain returns p's text, and on a last line of its own the cursor for what follows.
func (p page) plain() string {
	if p.Next == nil {
		return cmp.Or(p.Text, "[empty]")
	}
	return fmt.Sprintf("%s\n[more: call job_read again with cursor %s]", p.Text, *p.Next)
}

// head returns p with at most size bytes, and with the cursor for what follows.
func (p page) head(size int) page {
	if len(p.Text) <= size {
		return p
	}
	end := 0
	for i := range p.Text {
		if i > size {
			break
		}
		end = i
	}
	next := p.start
	next.offset += int64(end)
	p.Text, p.Next = p.Text[:end], new(next.String())
	return p
}

// A cursor is a place in one version of one text.
type cursor struct {
	subject string
	offset  int64
	version string
}

// place is the offset with a checksum, so that a cursor that was mistyped, or
// is from another text, is told apart from one that is merely old.
func (c cursor) place() string {
	return fmt.Sprintf("%d.%s.", c.offset, fingerprint(fmt.Sprint(c.offset, " ", c.subject)))
}

func (c cursor) String() string { return c.place() + fingerprint(c.version) }

func fingerprint(text string) string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(text))) }

// start returns where req begins in the current version of a text about id.
func (req partRequest) start(id, version string) (cursor, error) {
	c := cursor{subject: fmt.Sprintf("%s %s %s", id, req.Part, req.Path), version: version}
	if req.Cursor == "" {
		return c, nil
	}
	digits, _, _ := strings.Cut(req.Cursor, ".")
	offset, err := strconv.ParseUint(digits, 10, 63)
	c.offset = int64(offset)
	switch {
	case err != nil, !strings.HasPrefix(req.Cursor, c.place()), len(req.Cursor) != len(c.String()):
		return c, fault.New(fault.InvalidArgument, "%.40q is not a cursor of this %s", req.Cursor, req.Part).
			WithHint("pass next_cursor as it came, with the same job, part and path; or leave it out to start again")
	case req.Cursor != c.String():
		return c, req.outdated()
	}
	return c, nil
}

func (req partRequest) outdated() error {
	return fault.New(fault.InvalidArgument, "the %s has changed since its first page was read", req.Part).
		WithHint("leave out the cursor to start again")
}

// page returns the page that req asks for, of the text that write produces.
func (req partRequest) page(id, version string, write func(*window.Writer) error) (page, error) {
	start, err := req.start(id, version)
	if err != nil {
		return page{}, err
	}
	// The extra bytes show where the last character ends, and whether more follows.
	w := window.Writer{Skip: start.offset, Size: req.Size + utf8.UTFMax}
	if err := write(&w); err != nil && !w.Cut {
		return page{}, err
	}
	return page{api.Page{Text: string(w.Kept)}, start}.head(req.Size), nil
}

// pageOf is [partRequest.page] for a text in memory. The text serves as its own version.
func (req partRequest) pageOf(id string, text *bytes.Buffer) (page, error) {
	return req.page(id, text.String(), func(w *window.Writer) error {
		_, err := text.WriteTo(w)
		return err
	})
}
