// Package patch reads the patches that git writes, and wraps one as a message
// for git am. It does no I/O.
package patch

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"remit/internal/change"
)

// The most that a [Patch] keeps.
const (
	maxFileLines  = 1500
	maxPatchLines = 10_000
	maxPatchBytes = 1 << 20
	// maxLineBytes has room for a header with two quoted paths.
	maxLineBytes = 64 << 10
)

// A Patch is a writer that takes a git patch of any size, and keeps every file's
// counts and a bounded part of its lines. The zero value is an empty patch.
//
// Unlike git apply, it does not check the lengths in a hunk's header, because
// masking a private key leaves the hunk with fewer lines.
type Patch struct {
	// Show returns the text to keep of a line. If it is nil, no line is kept.
	Show func(line string) string
	// MaxLines, unless it is 0, lowers the limit on the number of lines that are kept.
	MaxLines int

	// Notes are the lines before the first file, without their "# ".
	Notes          []string
	Files          []File
	Added, Removed int

	pending      []byte // the start of an unfinished line
	start, end   int    // the offsets of that line
	old, new     int    // the numbers of the next lines
	inHunk       bool
	lines, bytes int // what has been kept
}

// A File is the change to one file.
type File struct {
	change.File
	Added, Removed int
	Binary         bool
	// NewMode is empty unless the mode changes.
	NewMode string
	// Start and End are the offsets of the file's part of the patch.
	Start, End int
	Lines      []Line
	// Cut counts the lines that were left off the end.
	Cut int
}

// Within reports whether f, by its old name or its new one, is dir or lies below it.
func (f File) Within(dir change.Path) bool {
	return dir == "." || f.Path.Within(dir) || f.From != "" && f.From.Within(dir)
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
		p.end += len(part)
		part, whole := bytes.CutSuffix(part, []byte("\n"))
		p.pending = append(p.pending, part[:min(len(part), maxLineBytes-len(p.pending))]...)
		if whole {
			p.readLine(string(p.pending))
			p.pending = p.pending[:0]
			p.start = p.end
		}
	}
	return len(data), nil
}

func (p *Patch) readLine(line string) {
	// Content cannot pass for a header, since each line of it has a prefix.
	if names, ok := strings.CutPrefix(line, "diff --git "); ok {
		// Both names are the same, unless a header follows that says otherwise.
		path := change.Path(strings.TrimPrefix(unquote(names[:len(names)/2]), "a/"))
		p.Files = append(p.Files, File{File: change.File{Path: path, Status: change.Modified}, Start: p.start})
		p.inHunk = false
	}
	if len(p.Files) == 0 {
		p.Notes = append(p.Notes, strings.TrimPrefix(line, "# "))
		return
	}
	f := &p.Files[len(p.Files)-1]
	f.End = p.end
	switch {
	case line == "":
	case strings.HasPrefix(line, "@@ -"):
		_, after, _ := strings.Cut(line, "+")
		_, _ = fmt.Sscanf(line, "@@ -%d", &p.old)
		_, _ = fmt.Sscanf(after, "%d", &p.new)
		p.inHunk = true
		p.keep(f, Line{Kind: Remark, Text: line})
	case !p.inHunk:
		f.readHeader(line)
	case line[0] == '+':
		p.keep(f, Line{Kind: Added, New: p.new, Text: line[1:]})
		p.new++
		p.Added++
		f.Added++
	case line[0] == '-':
		p.keep(f, Line{Kind: Removed, Old: p.old, Text: line[1:]})
		p.old++
		p.Removed++
		f.Removed++
	case line[0] == ' ':
		p.keep(f, Line{Kind: Same, Old: p.old, New: p.new, Text: line[1:]})
		p.old++
		p.new++
	default:
		p.keep(f, Line{Kind: Remark, Text: line})
	}
}

func (p *Patch) keep(f *File, line Line) {
	most := min(cmp.Or(p.MaxLines, maxPatchLines), maxPatchLines)
	if p.Show == nil || len(f.Lines) >= maxFileLines || p.lines >= most || p.bytes >= maxPatchBytes {
		f.Cut++
		return
	}
	line.Text = p.Show(line.Text)
	f.Lines = append(f.Lines, line)
	p.lines++
	p.bytes += len(line.Text)
}

func (f *File) readHeader(line string) {
	first, rest, _ := strings.Cut(line, " ")
	second, value, _ := strings.Cut(rest, " ")
	switch first + " " + second {
	case "new file":
		f.Status = change.Added
	case "deleted file":
		f.Status = change.Deleted
	case "rename from":
		f.Status, f.From = change.Renamed, change.Path(unquote(value))
	case "rename to":
		f.Path = change.Path(unquote(value))
	case "new mode":
		f.NewMode = value
	case "Binary files":
		f.Binary = true
	}
}

// unquote undoes git's quoting of an unusual name.
func unquote(name string) string {
	if plain, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		return plain
	}
	return name
}
