package service

import (
	"context"

	"remit/internal/change"
	"remit/internal/patch"
)

// A Stat counts the lines of a diff.
type Stat struct {
	Files []FileStat `json:"files"`
	// Notes say what the diff leaves out.
	Notes []string `json:"notes"`
}

// A FileStat counts the changed lines of one file, of which a binary has none.
type FileStat struct {
	Path    change.Path `json:"path"`
	From    change.Path `json:"from,omitempty"`
	Added   int         `json:"added"`
	Removed int         `json:"removed"`
	Binary  bool        `json:"binary"`
}

// Stat counts the lines of what [Service.Diff] writes.
func (s *Service) Stat(ctx context.Context, ref string, req DiffRequest) (Stat, Job, error) {
	var p patch.Patch
	req.Binary = false
	j, err := s.Diff(ctx, &p, ref, req)
	files := mapped(p.Files, func(f patch.File) FileStat {
		return FileStat{Path: f.Path, From: f.From, Added: f.Added, Removed: f.Removed, Binary: f.Binary}
	})
	return Stat{Files: list(files), Notes: list(p.Notes)}, j, err
}
