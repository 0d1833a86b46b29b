package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"remit/internal/change"
)

// A Checkout gives the files of a commit as git would check them out, while
// leaving the repository and its work tree alone.
type Checkout struct {
	// Converted has the paths whose attributes make them differ from their blobs,
	// each with its filter driver if it has one. See also [Settings].
	Converted map[change.Path]string

	repo Repo
	dir  string
}

// Checkout prepares a checkout of paths as commit has them. It writes only to
// scratch, which is the absolute path of an empty directory.
func (r Repo) Checkout(ctx context.Context, commit ID, paths []change.Path, scratch string) (Checkout, error) {
	r = r.withIndex(filepath.Join(scratch, "index"))
	if err := r.run(ctx, nil, nil, "read-tree", "--no-recurse-submodules", string(commit)); err != nil {
		return Checkout{}, err
	}
	out, err := r.output(ctx, terminated(paths, 0), "check-attr", "--cached", "--all", "--stdin", "-z")
	conversions := map[change.Path]string{}
	for rest := records(out); len(rest) >= 3; rest = rest[3:] {
		switch path, name, value := change.Path(rest[0]), rest[1], rest[2]; {
		case value == "unset":
		case name == "filter" && value != "set":
			conversions[path] = value
		case name == "ident", name == "working-tree-encoding", name == "eol" && value == "crlf":
			if _, ok := conversions[path]; !ok {
				conversions[path] = ""
			}
		}
	}
	return Checkout{conversions, r, filepath.Join(scratch, "files")}, err
}

// Write checks out paths, and returns the directory that holds them.
// It runs the filter of any path that has one.
func (c Checkout) Write(ctx context.Context, paths []change.Path) (string, error) {
	if err := os.Mkdir(c.dir, 0o700); err != nil {
		return "", fmt.Errorf("check out: %w", err)
	}
	// With --prefix instead, the real work tree's .gitattributes would apply.
	return c.dir, c.repo.with("--work-tree="+c.dir).
		run(ctx, terminated(paths, 0), nil, "checkout-index", "-z", "--stdin")
}
