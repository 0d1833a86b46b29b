package git

import (
	"context"
	"strings"

	"remit/internal/change"
	"remit/internal/lists"
)

// ListIgnored returns the untracked paths that are ignored. It does not look
// into a directory that is ignored as a whole.
func (r Repo) ListIgnored(ctx context.Context) ([]change.Path, error) {
	out, err := r.output(ctx, nil, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	return lists.Map(records(out), func(p string) change.Path { return change.Path(strings.TrimSuffix(p, "/")) }), err
}
