package service

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/ledger"
	"remit/internal/supervisor"
)

// A Part is a text about a job that may be too long to take at once.
type Part string

// The parts. The diff, the log, the evidence and the answer are plain text,
// and the others JSON.
const (
	PartDiff     Part = "diff"
	PartLog      Part = "log"
	PartChecks   Part = "checks"
	PartReview   Part = "review"
	PartEvidence Part = "evidence"
	PartChanges  Part = "changes"
	PartQuestion Part = "question"
	PartAnswer   Part = "answer"
	PartJob      Part = "job"
	PartMission  Part = "mission"
)

// ParsePart parses a part in any letter case.
func ParsePart(text string) (Part, error) {
	parts := []Part{PartDiff, PartLog, PartChecks, PartReview, PartEvidence, PartChanges, PartQuestion, PartAnswer, PartJob, PartMission}
	part := Part(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains(parts, part) {
		return "", fault.New(fault.InvalidArgument, "%.40q is not a part of a job", text).WithHint("use one of %v", parts)
	}
	return part, nil
}

// A PartRequest asks for one page of a part.
type PartRequest struct {
	Part Part
	// Path restricts a diff to a file or a directory.
	Path string
	// Cursor is the Next of the page before, or empty for the first.
	Cursor string
	// Size is the most bytes to return: at least one character's worth.
	Size int
}

// ReadPart returns a page of a part of a job; for [PartMission], ref may also
// be a mission's id. The pages of a part concatenate to the whole of it, since
// a cursor is refused once the part has changed other than by growing at the
// end. A diff or a log is never held in memory.
func (s *Service) ReadPart(ctx context.Context, ref string, req PartRequest) (Page, error) {
	if req.Path != "" && req.Part != PartDiff {
		return Page{}, fault.New(fault.InvalidArgument, "a path narrows only a diff").WithHint("leave it out for the part %s", req.Part)
	}
	if req.Part == PartMission {
		return s.missionPage(ctx, ref, req)
	}
	h, j, err := s.find(ctx, ref)
	if err != nil {
		return Page{}, err
	}
	switch req.Part {
	case PartDiff:
		return s.diffPage(ctx, h, j, req)
	case PartLog:
		return req.page(string(j.ID), "", func(w *window) error {
			log := Log{path: h.Ledger(j.ID).LogPath(), offset: w.skip}
			w.skip = 0
			_, err := log.WriteTo(w)
			return err
		})
	default:
		var text bytes.Buffer
		if err := writePart(ctx, &text, h, j, req.Part); err != nil {
			return Page{}, err
		}
		return req.pageOf(string(j.ID), &text)
	}
}

func (s *Service) diffPage(ctx context.Context, h *supervisor.Host, j *job.Job, req PartRequest) (Page, error) {
	var diff DiffRequest
	if name := path.Clean(strings.TrimPrefix(req.Path, j.Repo+"/")); !filepath.IsLocal(name) {
		return Page{}, fault.New(fault.InvalidArgument, "the path %q lies outside the repository", req.Path).
			WithHint("give it from the repository's root, as the job's changes do")
	} else if name != "." {
		diff.Paths = []change.Path{change.Path(name)}
	}
	page, err := req.page(string(j.ID), string(j.Base.Tree+j.Tree()), func(w *window) error {
		_, err := s.Diff(ctx, w, string(j.ID), diff)
		return err
	})
	if err != nil {
		return Page{}, err
	}
	// A running job may have taken a snapshot meanwhile.
	after, err := h.Store.Job(ctx, j.ID)
	if err == nil && after.Tree() != j.Tree() {
		err = req.outdated()
	}
	return page, err
}

func writePart(ctx context.Context, w io.Writer, h *supervisor.Host, j *job.Job, part Part) error {
	v, err := view(ctx, h, j)
	if err != nil {
		return err
	}
	switch part {
	case PartEvidence:
		return ledger.RenderEvidence(w, j)
	case PartAnswer:
		_, err := io.WriteString(w, j.Answer)
		return err
	case PartChecks:
		return writeJSON(w, v.Checks)
	case PartReview:
		return writeJSON(w, v.Review)
	case PartChanges:
		return writeJSON(w, v.Changes)
	case PartQuestion:
		return writeJSON(w, v.Question)
	case PartJob:
		// What moves with the clock would void every cursor of a running job.
		return writeJSON(w, struct {
			api.Job
			UpdatedAt time.Time `json:"updated_at,omitzero"`
			Usage     api.Usage `json:"usage,omitzero"`
		}{Job: v})
	default:
		return fmt.Errorf("write the part %q: no such text", part)
	}
}

func (s *Service) missionPage(ctx context.Context, ref string, req PartRequest) (Page, error) {
	m, err := s.ShowMission(ctx, Caller{}, contract.MissionID(ref))
	if fault.Is(err, fault.NotFound) {
		if j, jobErr := s.Show(ctx, ref); jobErr == nil {
			m, err = s.ShowMission(ctx, Caller{}, j.Mission)
		}
	}
	if err != nil {
		return Page{}, err
	}
	// Its jobs move with the clock, and [Service.List] pages through them.
	var text bytes.Buffer
	err = writeJSON(&text, struct {
		api.Mission
		Jobs []api.JobSummary `json:"jobs,omitzero"`
	}{Mission: m})
	if err != nil {
		return Page{}, err
	}
	return req.pageOf(string(m.ID), &text)
}

func writeJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
