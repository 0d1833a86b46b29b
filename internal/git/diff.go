package git

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"remit/internal/change"
	"remit/internal/lists"
)

// A Delta is a path at which two trees differ.
type Delta struct {
	Path     change.Path
	Old, New Object
	// From is the path of Old, if it was renamed.
	From change.Path
}

// A Detail selects what [Repo.Deltas] reports.
type Detail string

const (
	// FilesOnly reports a rename as a deletion and an addition.
	FilesOnly Detail = "--no-renames"
	// WithRenames pairs deletions with similar additions.
	WithRenames Detail = "--find-renames"
	// WithDirectories is FilesOnly, and the directories too. A path that turns
	// from a file into a directory, or back, is a deletion and an addition.
	WithDirectories Detail = "-t"
)

// Deltas lists the differences between two trees, in git's order of paths.
func (r Repo) Deltas(ctx context.Context, from, to change.Tree, detail Detail) ([]Delta, error) {
	if from == to {
		return nil, nil
	}
	out, err := r.output(ctx, nil, "diff-tree", "-r", "-z", string(detail), string(from), string(to), "--")
	if err != nil {
		return nil, err
	}
	var deltas []Delta
	for rest := records(out); len(rest) > 0; rest = rest[2:] {
		fields := strings.Fields(rest[0][1:]) // two modes, two ids, status
		d := Delta{Old: parseObject(fields[0], fields[2]), New: parseObject(fields[1], fields[3])}
		if fields[4][0] == 'R' {
			d.From, rest = change.Path(rest[1]), rest[1:]
		}
		d.Path = change.Path(rest[1])
		deltas = append(deltas, d)
	}
	return deltas, nil
}

// PathsWith lists the files of tree whose paths contain any of parts, which must hold no wildcard.
func (r Repo) PathsWith(ctx context.Context, tree change.Tree, parts ...string) ([]change.Path, error) {
	args := []string{"diff-tree", "-r", "-z", "--name-only", string(EmptyTree), string(tree), "--"}
	for _, part := range parts {
		args = append(args, "*"+part+"*")
	}
	out, err := r.output(ctx, nil, args...)
	return lists.Map(records(out), func(name string) change.Path { return change.Path(name) }), err
}

func parseObject(mode, id string) Object {
	if m := parseMode(mode); m != 0 {
		return Object{m, ID(id)}
	}
	return Object{}
}

// A Line is a line of a blob, without its ending. Numbers start at 1.
type Line struct {
	Number int
	Text   string
}

// ErrBinary reports a blob that has no lines to compare.
var ErrBinary = errors.New("binary content")

// ChangedLines returns the lines that only the blob from has, and those that
// only the blob to has. Line endings do not count.
func (r Repo) ChangedLines(ctx context.Context, from, to ID) (removed, added []Line, err error) {
	out, err := r.output(ctx, nil, "diff", "--unified=0", "--ignore-cr-at-eol", string(from), string(to), "--")
	if err != nil {
		return nil, nil, err
	}
	var inHunk bool
	var oldNumber, newNumber int
	for line := range strings.Lines(out) {
		text := strings.TrimRight(line[1:], "\r\n")
		switch {
		case strings.HasPrefix(line, "Binary files"):
			return nil, nil, fmt.Errorf("compare %s with %s: %w", from, to, ErrBinary)
		case line[0] == '@':
			fields := strings.Fields(line)
			inHunk, oldNumber, newNumber = true, rangeStart(fields[1]), rangeStart(fields[2])
		case inHunk && line[0] == '-':
			removed = append(removed, Line{oldNumber, text})
			oldNumber++
		case inHunk && line[0] == '+':
			added = append(added, Line{newNumber, text})
			newNumber++
		}
	}
	return removed, added, nil
}

// rangeStart returns 12 for "-12,3" or "+12".
func rangeStart(field string) int {
	start, _, _ := strings.Cut(field[1:], ",")
	n, _ := strconv.Atoi(start) // Git prints nothing else here.
	return n
}
