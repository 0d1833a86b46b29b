package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/lists"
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
			return err
		}
	}
	all := map[string]string{"HEAD": "ref: refs/heads/main\n", "info/attributes": rawAttributes}
	maps.Copy(all, files)
	for name, text := range all {
		if err := os.WriteFile(filepath.Join(gitDir, name), []byte(text), 0o600); err != nil {
			return err
		}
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
		return err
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
			return err
		}
	}
	if err := os.Rename(draft, s.dir); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Retain packs the given trees with all that they hold, and deletes every other object. It skips
// objects that the store lacks. If the disk has no room for a pack, it deletes only loose objects.
// Nothing else may write to the store meanwhile.
func (s Store) Retain(ctx context.Context, trees []change.Tree) error {
	trees, err := describe(ctx, s.Repo, "objectname", trees)
	if err != nil {
		return err
	}
	var objects bytes.Buffer
	err = s.run(ctx, terminated(trees, '\n'), &objects, "rev-list", "--objects", "--missing=allow-any", "--stdin")
	if err != nil {
		return err
	}
	out, err := s.output(ctx, &objects,
		"pack-objects", "--quiet", "--window=0", "--no-reuse-object", "objects/pack/pack")
	if fault.DiskFull(err) {
		// This also deletes the unfinished pack, and any that a snapshot has left.
		slices.Sort(trees)
		roots := lists.Map(slices.Compact(trees), func(t change.Tree) string { return string(t) })
		return s.run(ctx, nil, nil, append([]string{"prune", "--expire=now", "--"}, roots...)...)
	}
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

// Pack writes a pack of trees, without the objects of the trees in have. It ignores any tree in have
// that the store lacks. The same arguments give the same bytes until the store is repacked.
func (s Store) Pack(ctx context.Context, w io.Writer, trees, have []change.Tree) error {
	have, err := describe(ctx, s.Repo, "objectname", have)
	if err != nil {
		return err
	}
	revisions := terminated(trees, '\n')
	for _, tree := range have {
		fmt.Fprintf(revisions, "^%s\n", tree)
	}
	return s.run(ctx, revisions, w, "pack-objects", "--revs", "--quiet", "--stdout", "--window=0", "--no-reuse-object")
}

// waivedChecks are the checks of git fsck that judge the content of a file, or how an old git spelled
// a mode. A tree that fails them is still sound, and a local job would accept it.
var waivedChecks = []string{
	"gitmodulesBlob", "gitmodulesLarge", "gitmodulesName", "gitmodulesPath",
	"gitmodulesSymlink", "gitmodulesUpdate", "gitmodulesUrl",
	"gitattributesBlob", "gitattributesLarge", "gitattributesLineLength", "zeroPaddedFilemode",
}

// Unpack adds a pack to the store, unless an object in it is malformed, or
// refers to one that is neither in the pack nor in the store. It then fails
// unless each of trees is a tree, and the store has all that it holds.
func (s Store) Unpack(ctx context.Context, pack io.Reader, trees []change.Tree) error {
	strict := "--strict=" + strings.Join(waivedChecks, "=ignore,") + "=ignore"
	if err := s.run(ctx, pack, nil, "index-pack", "--stdin", strict); err != nil {
		return err
	}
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
	return s.run(ctx, terminated(trees, '\n'), nil, "rev-list", "--objects", "--quiet", "--stdin")
}

// Size returns the sum of the sizes of objects, in bytes.
func (r Repo) Size(ctx context.Context, ids []ID) (total int64, err error) {
	sizes, err := describe(ctx, r, "objectsize", ids)
	if err == nil && len(sizes) < len(ids) {
		err = fmt.Errorf("%d objects: %w", len(ids)-len(sizes), ErrMissing)
	}
	for _, size := range sizes {
		n, _ := strconv.ParseInt(string(size), 10, 64) // Git prints nothing else here.
		total += n
	}
	return total, err
}
