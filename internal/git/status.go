package git

import (
	"context"
	"strings"

	"remit/internal/change"
)

// A Status says where a work tree stands.
type Status struct {
	// Head is empty before the first commit.
	Head ID
	// Branch is empty if HEAD is detached.
	Branch string
	// Dirty lists the tracked files that differ between HEAD, the index and the work tree.
	Dirty []change.Path
}

// pathField is the position of the path in each kind of entry: changed, and unmerged.
// See "Porcelain Format Version 2" in git-status(1).
var pathField = map[byte]int{'1': 8, 'u': 10}

// Status returns the status of the work tree, without untracked files and submodules. It does not
// refresh the index.
func (r Repo) Status(ctx context.Context) (Status, error) {
	out, err := r.output(ctx, nil, "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind",
		"--untracked-files=no", "--ignore-submodules=all", "--no-renames")
	if err != nil {
		return Status{}, err
	}
	var s Status
	for _, record := range records(out) {
		if id, ok := strings.CutPrefix(record, "# branch.oid "); ok && id != "(initial)" {
			s.Head = ID(id)
		} else if name, ok := strings.CutPrefix(record, "# branch.head "); ok && name != "(detached)" {
			s.Branch = name
		} else if n, ok := pathField[record[0]]; ok {
			s.Dirty = append(s.Dirty, change.Path(strings.SplitN(record, " ", n+1)[n]))
		}
	}
	return s, nil
}
