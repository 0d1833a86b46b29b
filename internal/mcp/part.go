package mcp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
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
)

// A part is a text about a job that may be too long to take at once.
type part string

// The parts. The diff, the log, the evidence and the answer are plain text,
// and the others JSON.
const (
	partDiff     part = "diff"
	partLog      part = "log"
	partChecks   part = "checks"
	partReview   part = "review"
	partEvidence part = "evidence"
	partChanges  part = "changes"
	partQuestion part = "question"
	partAnswer   part = "answer"
	partJob      part = "job"
	partMission  part = "mission"
)

// parsePart parses a part in any letter case.
func parsePart(text string) (part, error) {
	parts := []part{
		partDiff, partLog, partChecks, partReview, partEvidence,
		partChanges, partQuestion, partAnswer, partJob, partMission,
	}
	p := part(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains(parts, p) {
		return "", fault.New(fault.InvalidArgument, "%.40q is not a part of a job", text).WithHint("use one of %v", parts)
	}
	return p, nil
}

// A partRequest asks for one page of a part.
type partRequest struct {
	Part part
	// Path restricts a diff to a file or a directory.
	Path string
	// Cursor is the Next of the page before, or empty for the first.
	Cursor string
	// Size is the most bytes to return: at least one character's worth.
	Size int
}

// readPart returns a page of a part of a job; for [partMission], ref may also
// be a mission's id. The pages of a part concatenate to the whole of it, since
// a cursor is refused once the part has changed other than by growing at the
// end. A diff or a log is never held in memory.
func (c *call) readPart(ctx context.Context, ref string, req partRequest) (page, error) {
	if req.Path != "" && req.Part != partDiff {
		return page{}, fault.New(fault.InvalidArgument, "a path narrows only a diff").
			WithHint("leave it out for the part %s", req.Part)
	}
	if req.Part == partMission {
		return c.missionPart(ctx, ref, req)
	}
	j, err := c.service.Show(ctx, ref)
	if err != nil {
		return page{}, err
	}
	switch req.Part {
	case partDiff:
		return c.diffPart(ctx, j, req)
	case partLog:
		return req.page(string(j.ID), "", func(w *window) error {
			log := ledger.Ledger(j.Ledger).Tail(w.skip)
			w.skip = 0
			_, err := log.WriteTo(w)
			return err
		})
	default:
		var text bytes.Buffer
		if err := c.writePart(ctx, &text, j, req.Part); err != nil {
			return page{}, err
		}
		return req.pageOf(string(j.ID), &text)
	}
}

func (c *call) diffPart(ctx context.Context, j api.Job, req partRequest) (page, error) {
	var diff service.DiffRequest
	if name := path.Clean(strings.TrimPrefix(req.Path, j.Repo+"/")); !filepath.IsLocal(name) {
		return page{}, fault.New(fault.InvalidArgument, "the path %q lies outside the repository", req.Path).
			WithHint("give it from the repository's root, as the job's changes do")
	} else if name != "." {
		diff.Paths = []change.Path{change.Path(name)}
	}
	p, err := req.page(string(j.ID), j.Trees(), func(w *window) error {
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

func (c *call) writePart(ctx context.Context, w io.Writer, j api.Job, p part) error {
	switch p {
	case partEvidence:
		return c.service.WriteEvidence(ctx, w, string(j.ID))
	case partAnswer:
		_, err := io.WriteString(w, *cmp.Or(j.Answer, new("")))
		return err
	case partChecks:
		return writeJSON(w, j.Checks)
	case partReview:
		return writeJSON(w, j.Review)
	case partChanges:
		return writeJSON(w, j.Changes)
	case partQuestion:
		return writeJSON(w, j.Question)
	default:
		return writeJSON(w, api.StillJob{Job: j})
	}
}

func (c *call) missionPart(ctx context.Context, ref string, req partRequest) (page, error) {
	m, err := c.service.ShowMission(ctx, service.Caller{}, contract.MissionID(ref))
	if fault.Is(err, fault.NotFound) {
		if j, jobErr := c.service.Show(ctx, ref); jobErr == nil {
			m, err = c.service.ShowMission(ctx, service.Caller{}, j.Mission)
		}
	}
	if err != nil {
		return page{}, err
	}
	var text bytes.Buffer
	if err := writeJSON(&text, api.StillMission{Mission: m}); err != nil {
		return page{}, err
	}
	return req.pageOf(string(m.ID), &text)
}

func writeJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// A page is a stretch of a [part]. It ends with a whole character.
type page struct {
	api.Page
	start cursor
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
func (req partRequest) page(id, version string, write func(*window) error) (page, error) {
	start, err := req.start(id, version)
	if err != nil {
		return page{}, err
	}
	// The surplus shows where the last character ends, and that more follows.
	w := window{skip: start.offset, size: req.Size + utf8.UTFMax}
	if err := write(&w); err != nil && !w.full() {
		return page{}, err
	}
	return page{api.Page{Text: string(w.text)}, start}.head(req.Size), nil
}

// pageOf is page for a text that is at hand, and so is its own version.
func (req partRequest) pageOf(id string, text *bytes.Buffer) (page, error) {
	return req.page(id, text.String(), func(w *window) error {
		_, err := text.WriteTo(w)
		return err
	})
}

// A window keeps size bytes of a stream, after skipping some.
// Then it fails, which spares the writer the rest.
type window struct {
	skip int64
	size int
	text []byte
}

var errWindowFull = errors.New("the page is full")

func (w *window) full() bool { return len(w.text) == w.size }

func (w *window) Write(p []byte) (int, error) {
	skipped := int(min(w.skip, int64(len(p))))
	kept := min(len(p)-skipped, w.size-len(w.text))
	w.skip -= int64(skipped)
	w.text = append(w.text, p[skipped:skipped+kept]...)
	if w.full() {
		return skipped + kept, errWindowFull
	}
	return len(p), nil
}
