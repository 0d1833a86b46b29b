package git

import (
	"context"
	"errors"
	"slices"
	"strings"

	"remit/internal/change"
)

// Merge returns the three-way merge of two trees, or else the paths that conflict.
// It follows renamed files, but not renamed directories.
func (s Store) Merge(ctx context.Context, base, ours, theirs change.Tree) (change.Tree, []change.Path, error) {
	switch {
	case ours == base, ours == theirs:
		return theirs, nil, nil
	case theirs == base:
		return ours, nil, nil
	}
	// Before 2.40, merge-tree finds the base through commits only.
	root, errRoot := s.CommitTree(ctx, base, "", "base")
	left, errLeft := s.CommitTree(ctx, ours, root, "ours")
	right, errRight := s.CommitTree(ctx, theirs, root, "theirs")
	if err := errors.Join(errRoot, errLeft, errRight); err != nil {
		return "", nil, err
	}
	out, err := s.output(ctx, nil,
		"merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", string(left), string(right))
	fields := records(out)
	switch {
	case err == nil:
		return change.Tree(fields[0]), nil, nil
	case !answeredNo(err) || len(fields) < 2:
		return "", nil, err
	}
	var conflicts []change.Path
	for _, path := range fields[1:] {
		// Git moves a file out of a directory's way by adding its side's name.
		path = strings.TrimSuffix(strings.TrimSuffix(path, "~"+string(left)), "~"+string(right))
		conflicts = append(conflicts, change.Path(path))
	}
	slices.Sort(conflicts)
	return "", slices.Compact(conflicts), nil
}

// Move is like [Store.Merge], but a new file also follows a directory that the other side has renamed.
func (s Store) Move(ctx context.Context, base, ours, theirs change.Tree) (change.Tree, []change.Path, error) {
	tree, conflicts, err := Store{s.with("-c", "merge.directoryRenames=true")}.Merge(ctx, base, ours, theirs)
	if answeredNo(err) {
		// A directory that was split in two gives a conflict that names no file.
		// See "Mistakes to avoid" in git-merge-tree(1).
		return s.Merge(ctx, base, ours, theirs)
	}
	return tree, conflicts, err
}
