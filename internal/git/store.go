package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"remit/internal/change"
)

// rawAttributes outranks every .gitattributes file, so that bytes are never
// converted and no file can choose how it is compared or merged.
const rawAttributes = "* -text -crlf -ident !eol !filter !working-tree-encoding !diff !merge\n"

// Init makes an empty SHA-1 repository at gitDir, for its owner only, without
// running git. It ignores .gitattributes. The keys of files are paths within
// gitDir, such as "config".
func Init(gitDir string, files map[string]string) error {
	for _, dir := range []string{"info", "objects/info", "objects/pack", "refs"} {
		if err := os.MkdirAll(filepath.Join(gitDir, dir), 0o700); err != nil {
			return fmt.Errorf("make repository: %w", err)
		}
	}
	write := func(name, text string) error { return os.WriteFile(filepath.Join(gitDir, name), []byte(text), 0o600) }
	err := errors.Join(write("HEAD", "ref: refs/heads/main\n"), write("info/attributes", rawAttributes))
	for name, text := range files {
		err = errors.Join(err, write(name, text))
	}
	if err != nil {
		return fmt.Errorf("make repository: %w", err)
	}
	return nil
}

// A Store is a private, bare SHA-1 repository that has objects and no refs.
type Store struct{ Repo }

const storeConfig = `[core]
	repositoryFormatVersion = 0
	bare = true
	compression = 1
	fsync = objects,pack-metadata
	sharedRepository = 0600
[gc]
	auto = 0
[fastimport]
	unpackLimit = 16
[merge]
	directoryRenames = false
`

// OpenStore returns the store at the absolute path dir. It does no I/O.
func OpenStore(dir string) Store { return Store{Private(dir)} }

// Objects returns the directory that another repository may borrow from.
func (s Store) Objects() string { return filepath.Join(s.dir, "objects") }

// Create makes the store unless it exists. Processes may race to do so.
func (s Store) Create() error {
	if _, err := os.Stat(s.dir); err == nil {
		return nil
	}
	draft, err := os.MkdirTemp(filepath.Dir(s.dir), "draft-")
	if err != nil {
		return fmt.Errorf("make store: %w", err)
	}
	defer os.RemoveAll(draft)
	if err := Init(draft, map[string]string{"config": storeConfig}); err != nil {
		return err
	}
	for _, name := range []string{"HEAD", "config", "info/attributes"} {
		f, err := os.Open(filepath.Join(draft, name))
		if err == nil {
			err = errors.Join(f.Sync(), f.Close())
		}
		if err != nil {
			return fmt.Errorf("make store: %w", err)
		}
	}
	if err := os.Rename(draft, s.dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("make store: %w", err)
	}
	return nil
}

// Merge returns the three-way merge of two trees, or else the paths that conflict.
func (s Store) Merge(ctx context.Context, base, ours, theirs change.Tree) (change.Tree, []change.Path, error) {
	// Before 2.40, merge-tree finds the base through commits only.
	root, errRoot := s.CommitTree(ctx, base, "", "base")
	left, errLeft := s.CommitTree(ctx, ours, root, "ours")
	right, errRight := s.CommitTree(ctx, theirs, root, "theirs")
	if err := errors.Join(errRoot, errLeft, errRight); err != nil {
		return "", nil, err
	}
	out, err := s.output(ctx, nil, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", string(left), string(right))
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

// Retain packs the given trees with all that they hold, and deletes every other
// object. It passes over trees that the store lacks. Nothing else may write to
// the store meanwhile.
func (s Store) Retain(ctx context.Context, trees []ID) error {
	trees, err := s.Present(ctx, trees...)
	if err != nil {
		return err
	}
	out, err := s.output(ctx, terminated(trees, '\n'), "pack-objects", "--revs", "--quiet", "--window=0", "--no-reuse-object", "objects/pack/pack")
	if err != nil {
		return err
	}
	pack := "pack-" + strings.TrimSpace(out) + "."
	return filepath.WalkDir(s.Objects(), func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || strings.HasPrefix(d.Name(), pack) {
			return err
		}
		return os.Remove(path)
	})
}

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
