package git

import (
	"context"
	"errors"
	"strings"

	"remit/internal/change"
)

// ErrMissing reports an object or a revision that the repository lacks.
var ErrMissing = errors.New("not in the repository")

// Files lists everything in a commit, apart from directories.
func (r Repo) Files(ctx context.Context, commit ID) ([]Entry, error) {
	return r.listTree(ctx, "-r", string(commit))
}

// Lookup returns what tree holds at path, which may be nothing.
func (r Repo) Lookup(ctx context.Context, tree change.Tree, path change.Path) (Object, error) {
	if !ValidPath(path) {
		return Object{}, nil
	}
	entries, err := r.listTree(ctx, string(tree), "--", ":(literal)"+string(path))
	if len(entries) == 0 {
		return Object{}, err
	}
	return entries[0].Object, nil
}

func (r Repo) listTree(ctx context.Context, args ...string) ([]Entry, error) {
	out, err := r.output(ctx, nil, append([]string{"ls-tree", "-z", "--full-tree"}, args...)...)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, record := range records(out) {
		head, path, _ := strings.Cut(record, "\t")
		fields := strings.Fields(head) // mode, type, id
		entries = append(entries, Entry{change.Path(path), Object{parseMode(fields[0]), ID(fields[2])}})
	}
	return entries, nil
}

// Present returns those of ids that the repository has.
func (r Repo) Present(ctx context.Context, ids ...ID) ([]ID, error) {
	out, err := r.output(ctx, terminated(ids, '\n'), "cat-file", "--batch-check=%(objectname)")
	if err != nil {
		return nil, err
	}
	var present []ID
	for line := range strings.Lines(out) {
		if id := strings.TrimSuffix(line, "\n"); !strings.Contains(id, " ") {
			present = append(present, ID(id))
		}
	}
	return present, nil
}
