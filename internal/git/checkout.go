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
	repo Repo
	dir  string
}

// Checkout prepares a checkout of commit. It writes only to scratch, which is
// the absolute path of an empty directory.
func (r Repo) Checkout(ctx context.Context, commit ID, scratch string) (Checkout, error) {
	// A split index would write its shared part into the repository.
	r = r.withEnv("GIT_INDEX_FILE="+filepath.Join(scratch, "index")).
		with("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "-c", "index.sparse=false")
	_, err := r.output(ctx, nil, "read-tree", "--no-recurse-submodules", string(commit))
	return Checkout{r, filepath.Join(scratch, "files")}, err
}

// A Conversion says how a checkout may change the bytes of a file.
type Conversion struct {
	// Filter names the file's filter driver, if it has one.
	Filter string
}

// Conversions returns those of paths whose attributes, as of the commit, make
// them differ from their blobs. See also [Settings].
func (c Checkout) Conversions(ctx context.Context, paths []change.Path) (map[change.Path]Conversion, error) {
	out, err := c.repo.output(ctx, terminated(paths, 0), "check-attr", "--cached", "--all", "--stdin", "-z")
	if err != nil {
		return nil, err
	}
	conversions := map[change.Path]Conversion{}
	for rest := records(out); len(rest) >= 3; rest = rest[3:] {
		switch path, name, value := change.Path(rest[0]), rest[1], rest[2]; {
		case value == "unset":
		case name == "filter" && value != "set":
			conversions[path] = Conversion{Filter: value}
		case name == "ident", name == "working-tree-encoding", name == "eol" && value == "crlf":
			conversions[path] = Conversion{Filter: conversions[path].Filter}
		}
	}
	return conversions, nil
}

// Write checks out paths, and returns the directory that holds them.
// It runs the filter of any path that has one.
func (c Checkout) Write(ctx context.Context, paths []change.Path) (string, error) {
	if err := os.Mkdir(c.dir, 0o700); err != nil {
		return "", fmt.Errorf("check out: %w", err)
	}
	// With --prefix instead, the real work tree's .gitattributes would apply.
	_, err := c.repo.with("--work-tree="+c.dir).output(ctx, terminated(paths, 0), "checkout-index", "-z", "--stdin")
	return c.dir, err
}
