package service

import (
	"context"
	"strconv"
	"strings"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/lists"
)

// Stat counts the lines of what [Service.Diff] writes.
func (s *Service) Stat(ctx context.Context, ref string, req DiffRequest) (api.Stat, api.Job, error) {
	var patch strings.Builder
	req.Binary = false
	j, err := s.Diff(ctx, &patch, ref, req)
	notes, files := splitPatch(patch.String())
	return api.Stat{Job: j.ID, Files: append([]api.FileStat{}, lists.Map(files, func(f filePatch) api.FileStat { return f.FileStat })...), Notes: append([]string{}, notes...)}, j, err
}

// A filePatch is the part of a patch that is about one file.
type filePatch struct {
	api.FileStat
	text string
}

func (f filePatch) within(dir change.Path) bool {
	return dir == "." || f.Path.Within(dir) || f.From != "" && f.From.Within(dir)
}

const fileHeader = "diff --git "

// splitPatch takes apart a patch that git wrote, after any lines of notes.
// Content cannot pass for a header, since each line of it has a prefix.
func splitPatch(patch string) (notes []string, files []filePatch) {
	for patch != "" && !strings.HasPrefix(patch, fileHeader) {
		var note string
		note, patch, _ = strings.Cut(patch, "\n")
		notes = append(notes, strings.TrimPrefix(note, "# "))
	}
	for patch != "" {
		end := strings.Index(patch, "\n"+fileHeader) + 1
		if end == 0 {
			end = len(patch)
		}
		files, patch = append(files, filePatch{countLines(patch[:end]), patch[:end]}), patch[end:]
	}
	return notes, files
}

func countLines(patch string) (stat api.FileStat) {
	header, hunks, _ := strings.Cut(patch, "\n@@")
	stat.Added, stat.Removed = strings.Count(hunks, "\n+"), strings.Count(hunks, "\n-")
	for line := range strings.SplitSeq(header, "\n") {
		if names, ok := strings.CutPrefix(line, fileHeader); ok {
			// Unless a rename follows, these are "a/" and "b/" before the same name.
			stat.Path = change.Path(strings.TrimPrefix(unquote(names[:len(names)/2]), "a/"))
		} else if name, ok := strings.CutPrefix(line, "rename from "); ok {
			stat.From = change.Path(unquote(name))
		} else if name, ok := strings.CutPrefix(line, "rename to "); ok {
			stat.Path = change.Path(unquote(name))
		}
		stat.Binary = stat.Binary || strings.HasPrefix(line, "Binary files ")
	}
	return stat
}

// unquote undoes the quoting that git gives to an unusual name.
func unquote(name string) string {
	if plain, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		return plain
	}
	return name
}
