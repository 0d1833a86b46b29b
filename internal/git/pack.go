package git

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"remit/internal/change"
)

// Pack writes a pack of trees, without the objects that those in have hold.
// The store must have all of both. The same arguments give the same bytes, for
// as long as the store is not repacked.
func (s Store) Pack(ctx context.Context, w io.Writer, trees, have []change.Tree) error {
	revisions := terminated(trees, '\n')
	for _, tree := range have {
		fmt.Fprintf(revisions, "^%s\n", tree)
	}
	c := s.command(ctx, "pack-objects", "--revs", "--quiet", "--stdout", "--window=0", "--no-reuse-object")
	c.Stdin, c.Stdout = revisions, w
	return c.run()
}

// waivedChecks are those of git fsck that judge what a file says, or how an old
// git spelt a mode. A tree that fails them is sound, and runs in a local job.
var waivedChecks = []string{
	"gitmodulesBlob", "gitmodulesLarge", "gitmodulesName", "gitmodulesPath", "gitmodulesSymlink", "gitmodulesUpdate", "gitmodulesUrl",
	"gitattributesBlob", "gitattributesLarge", "gitattributesLineLength", "zeroPaddedFilemode",
}

// Unpack adds a pack to the store, unless an object in it is malformed, or
// refers to one that is neither in the pack nor in the store.
func (s Store) Unpack(ctx context.Context, pack io.Reader) error {
	_, err := s.output(ctx, pack, "index-pack", "--stdin", "--strict="+strings.Join(waivedChecks, "=ignore,")+"=ignore")
	return err
}

// Whole returns an error unless each of trees is a tree, and the store has all
// that it holds.
func (s Store) Whole(ctx context.Context, trees []change.Tree) error {
	for _, tree := range trees {
		if !ID(tree).IsSHA1() || strings.Trim(string(tree), "0123456789abcdef") != "" {
			return fmt.Errorf("%.50q is not the id of a tree", tree)
		}
	}
	kinds, err := s.output(ctx, terminated(trees, '\n'), "cat-file", "--batch-check=%(objecttype)")
	if err != nil {
		return err
	}
	if kinds != strings.Repeat("tree\n", len(trees)) {
		return fmt.Errorf("trees %v: %w", trees, ErrMissing)
	}
	_, err = s.output(ctx, terminated(trees, '\n'), "rev-list", "--objects", "--quiet", "--stdin")
	return err
}

// Sizes returns the size of each object, in bytes.
func (r Repo) Sizes(ctx context.Context, ids []ID) ([]int64, error) {
	out, err := r.output(ctx, terminated(ids, '\n'), "cat-file", "--batch-check=%(objectsize)")
	if err != nil {
		return nil, err
	}
	sizes := make([]int64, len(ids))
	for i, line := range slices.Collect(strings.Lines(out)) {
		if sizes[i], err = strconv.ParseInt(strings.TrimSpace(line), 10, 64); err != nil {
			return nil, fmt.Errorf("object %s: %w", ids[i], ErrMissing)
		}
	}
	return sizes, nil
}
