package host

import (
	"context"
	"os"
	"path/filepath"

	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/store"
)

// NoteApply leaves a note that a job is being applied, for [Host.WarnOfApplies] to find. The caller holds the
// job's lock, and calls it before the first write.
func (h *Host) NoteApply(ctx context.Context, id job.ID) error {
	h.notedApplies(ctx) // This makes the directory.
	return os.WriteFile(h.applyNote(id), nil, 0o600)
}

func (h *Host) applyNote(id job.ID) string { return filepath.Join(h.Data.Applying(), string(id)) }

// ForgetApply undoes [Host.NoteApply], unless the apply is unfinished.
func (h *Host) ForgetApply(ctx context.Context, id job.ID) {
	if j, err := h.Store.Job(ctx, id); err == nil && j.Applying == nil {
		_ = os.Remove(h.applyNote(id)) // A stale note only costs each start one read.
	}
}

// AnyApplying reports whether some apply may be unfinished, in any repository.
func (h *Host) AnyApplying(ctx context.Context) bool { return len(h.notedApplies(ctx)) > 0 }

// notedApplies lists the jobs that have a note. The call that creates the directory also writes the notes that
// an earlier release did not. Notes only serve a warning, so errors are ignored.
func (h *Host) notedApplies(ctx context.Context) []job.ID {
	if os.Mkdir(h.Data.Applying(), 0o700) == nil {
		jobs, _ := h.Store.Jobs(ctx, store.JobFilter{})
		for _, j := range jobs {
			if j.Applying != nil {
				_ = os.WriteFile(h.applyNote(j.ID), nil, 0o600)
			}
		}
	}
	notes, _ := os.ReadDir(h.Data.Applying())
	return lists.Map(notes, func(note os.DirEntry) job.ID { return job.ID(note.Name()) })
}

// WarnOfApplies warns new jobs of each unfinished apply in their repositories.
func (h *Host) WarnOfApplies(ctx context.Context, jobs []*job.Job) {
	for _, id := range h.notedApplies(ctx) {
		applied, err := h.Store.Job(ctx, id)
		if err != nil || applied.Applying == nil {
			continue
		}
		for _, j := range jobs {
			if j.Repo == applied.Repo && h.RefuseStranger(ctx, applied.Contract.Mission) == nil {
				j.Notices = append(j.Notices, job.StartedOnPartOf(applied))
			}
		}
	}
}
