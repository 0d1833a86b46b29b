package report

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"remit/internal/change"
	"remit/internal/redact"
)

// The most that a [Patch] keeps.
const (
	maxLineBytes  = 1000
	maxFileLines  = 1500
	maxPatchLines = 10_000
	maxPatchBytes = 1 << 20
	// maxHeaderBytes has room for two quoted paths.
	maxHeaderBytes = 64 << 10
)

// A Patch is a writer that takes a git patch of any size, and keeps every file's
// counts and a bounded part of its lines. The zero value is an empty patch.
type Patch struct {
	Files          []File
	Added, Removed int

	pending      []byte // the start of an unfinished line
	old, new     int    // the numbers of the next lines
	inHunk       bool
	lines, bytes int // what has been kept
}

// A File is the change to one file.
type File struct {
	change.File
	Added, Removed int
	// Note describes a change that has no lines: of mode, or to a binary file.
	Note  string
	Lines []Line
	// Cut counts the lines that were left off the end.
	Cut int
}

// A Line is one line of a hunk. A number is 0 on a side that lacks the line.
type Line struct {
	Kind     LineKind
	Old, New int
	Text     string
}

// A LineKind says what a line of a patch is.
type LineKind string

// The kinds of line.
const (
	Same    LineKind = "same"
	Added   LineKind = "added"
	Removed LineKind = "removed"
	Remark  LineKind = "remark" // the head of a hunk, or git's note on a last line
)

// Write takes the next part of the patch. It never fails.
func (p *Patch) Write(data []byte) (int, error) {
	for part := range bytes.Lines(data) {
		part, whole := bytes.CutSuffix(part, []byte("\n"))
		p.pending = append(p.pending, part[:min(len(part), maxHeaderBytes-len(p.pending))]...)
		if whole {
			p.take(string(p.pending))
			p.pending = p.pending[:0]
		}
	}
	return len(data), nil
}

func (p *Patch) take(line string) {
	if names, ok := strings.CutPrefix(line, "diff --git "); ok {
		// Both names are the same, unless a header follows that says otherwise.
		path := strings.TrimPrefix(string(unquote(names[:len(names)/2])), "a/")
		p.Files, p.inHunk = append(p.Files, File{File: change.File{Path: change.Path(path), Status: change.Modified}}), false
		return
	}
	if len(p.Files) == 0 || line == "" {
		return
	}
	switch f := &p.Files[len(p.Files)-1]; {
	case strings.HasPrefix(line, "@@ -"):
		_, after, _ := strings.Cut(line, "+")
		_, _ = fmt.Sscanf(line, "@@ -%d", &p.old)
		_, _ = fmt.Sscanf(after, "%d", &p.new)
		p.inHunk = true
		p.keep(f, Line{Kind: Remark, Text: line})
	case !p.inHunk:
		f.header(line)
	case line[0] == '+':
		p.keep(f, Line{Kind: Added, New: p.new, Text: line[1:]})
		p.new, p.Added, f.Added = p.new+1, p.Added+1, f.Added+1
	case line[0] == '-':
		p.keep(f, Line{Kind: Removed, Old: p.old, Text: line[1:]})
		p.old, p.Removed, f.Removed = p.old+1, p.Removed+1, f.Removed+1
	case line[0] == ' ':
		p.keep(f, Line{Kind: Same, Old: p.old, New: p.new, Text: line[1:]})
		p.old, p.new = p.old+1, p.new+1
	default:
		p.keep(f, Line{Kind: Remark, Text: line})
	}
}

func (p *Patch) keep(f *File, line Line) {
	if len(f.Lines) >= maxFileLines || p.lines >= maxPatchLines || p.bytes >= maxPatchBytes {
		f.Cut++
		return
	}
	line.Text = source(line.Text)
	f.Lines, p.lines, p.bytes = append(f.Lines, line), p.lines+1, p.bytes+len(line.Text)
}

func (f *File) header(line string) {
	switch fields := strings.SplitN(line, " ", 3); {
	case len(fields) < 3:
	case strings.HasPrefix(line, "new file "):
		f.Status = change.Added
	case strings.HasPrefix(line, "deleted file "):
		f.Status = change.Deleted
	case strings.HasPrefix(line, "rename from "):
		f.Status, f.From = change.Renamed, unquote(fields[2])
	case strings.HasPrefix(line, "rename to "):
		f.Path = unquote(fields[2])
	case strings.HasPrefix(line, "new mode "):
		f.Note = "Its mode is now " + fields[2] + "."
	case strings.HasPrefix(line, "Binary files "):
		f.Note = "A binary file."
	}
}

// unquote undoes git's quoting of an unusual name.
func unquote(name string) change.Path {
	if plain, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		return change.Path(plain)
	}
	return change.Path(name)
}

// source makes a line of code fit to show, with nothing in it hidden.
func source(line string) string { return redact.Visible(head(line, maxLineBytes)) }
