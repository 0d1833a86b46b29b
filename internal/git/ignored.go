package git

import (
	"context"
	"path"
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

// WhollyIgnored returns those of paths that git ignores, and that neither are, hold nor
// lie in anything tracked, in any letter case. A final slash makes a path count as a
// directory though it does not exist. The directory of r must be the work tree.
func (r Repo) WhollyIgnored(ctx context.Context, paths []change.Path) ([]change.Path, error) {
	// The prefix keeps a leading colon from being read as pathspec magic.
	asked := lists.Map(paths, func(p change.Path) change.Path { return "./" + p })
	out, err := r.output(ctx, terminated(asked, 0), "check-ignore", "--no-index", "--stdin", "-z")
	if answeredNo(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	ignored := lists.Map(records(out), func(p string) change.Path { return change.Path(strings.TrimPrefix(p, "./")) })

	if out, err = r.output(ctx, nil, "ls-files", "-z"); err != nil {
		return nil, err
	}
	tracked, holders := map[string]bool{}, map[string]bool{}
	for _, file := range records(out) {
		file = strings.ToLower(file)
		tracked[file] = true
		for dir := path.Dir(file); dir != "." && !holders[dir]; dir = path.Dir(dir) {
			holders[dir] = true
		}
	}
	return lists.Filter(ignored, func(p change.Path) bool {
		name := path.Clean(strings.ToLower(string(p)))
		// What is tracked above a path is a submodule, or a file that it would replace.
		for above := name; above != "."; above = path.Dir(above) {
			if tracked[above] {
				return false
			}
		}
		return !holders[name]
	}), nil
}
