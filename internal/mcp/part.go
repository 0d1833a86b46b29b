package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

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
