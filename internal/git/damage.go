package git

import (
	"compress/zlib"
	"context"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/fault"
)

// SuggestsDamage reports whether an empty, corrupt or missing object could explain err. Git words that
// in many ways, so any error message from git counts, except one about a full disk.
func SuggestsDamage(err error) bool {
	e, failed := errors.AsType[*Error](err)
	return errors.Is(err, ErrMissing) || failed && e.Stderr != "" && !fault.DiskFull(err)
}

// Purge reads the whole store and removes each damaged object, because git never rewrites an object
// that it thinks it has. It returns the number of damaged files. A damaged pack moves to a repository
// at aside, from which its sound objects are copied back.
func (s Store) Purge(ctx context.Context, aside string) (damaged int, err error) {
	err = filepath.WalkDir(s.Objects(), func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return errors.Join(ctx.Err(), unlessAbsent(err)) // Writers' temporary files come and go.
		}
		pack, isIndex := strings.CutSuffix(path, ".idx")
		switch id := ID(filepath.Base(filepath.Dir(path)) + d.Name()); {
		case id.IsSHA1() && !soundLoose(path, id):
			damaged++
			return os.Remove(path)
		case isIndex && SuggestsDamage(s.run(ctx, nil, nil, "index-pack", "--verify", pack+".pack")):
			damaged++
			if err := Init(aside, map[string]string{"config": storeConfig}); err != nil {
				return err
			}
			to := filepath.Join(aside, "objects", "pack", filepath.Base(pack))
			return errors.Join(unlessAbsent(os.Rename(pack+".pack", to+".pack")), os.Rename(path, to+".idx"))
		}
		return nil
	})
	if err != nil {
		return damaged, err
	}
	// An earlier purge may have set packs aside, and been interrupted.
	if _, statErr := os.Stat(aside); statErr == nil {
		err = s.salvage(ctx, OpenStore(aside))
	}
	return damaged, err
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// soundLoose reports whether the content of a loose object matches its id. A file that cannot be
// opened counts as sound.
func soundLoose(path string, id ID) bool {
	f, err := os.Open(path)
	if err != nil {
		return true
	}
	defer f.Close()
	sum := sha1.New()
	content, err := zlib.NewReader(f)
	if err == nil {
		_, err = io.Copy(sum, content)
	}
	return err == nil && ID(hex.EncodeToString(sum.Sum(nil))) == id
}

// salvage copies into s whatever can still be read from the packs of another store.
func (s Store) salvage(ctx context.Context, from Store) error {
	// Through the index git can read the objects one by one, but only if the end of the pack is intact.
	listed, _ := from.IDs(ctx)
	have, err := s.IDs(ctx)
	isHere := func(id ID) bool {
		_, found := slices.BinarySearch(have, id)
		return found
	}
	if err := errors.Join(err, s.Fetch(ctx, from.Repo, slices.DeleteFunc(listed, isHere))); err != nil {
		return err
	}
	dir := filepath.Join(from.Objects(), "pack")
	files, err := os.ReadDir(dir)
	for _, file := range files {
		if filepath.Ext(file.Name()) != ".pack" {
			continue
		}
		pack, err := os.Open(filepath.Join(dir, file.Name()))
		if err != nil {
			return err
		}
		// Without the index, git reads up to the damage.
		err = s.run(ctx, pack, nil, "unpack-objects", "-q", "-r")
		pack.Close()
		if fault.DiskFull(err) {
			return err
		}
	}
	return errors.Join(err, ctx.Err())
}

// IDs lists every object of the store in order, without reading any.
func (s Store) IDs(ctx context.Context) (ids []ID, err error) {
	out, err := s.output(ctx, nil, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)")
	for id := range strings.FieldsSeq(out) {
		ids = append(ids, ID(id))
	}
	return ids, err
}

// Fetch copies the objects with the given ids from another repository, which it only reads. It skips
// the objects that cannot be read there.
func (s Store) Fetch(ctx context.Context, from Repo, ids []ID) error {
	if len(ids) == 0 {
		return nil
	}
	pack, sink := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		err := from.run(ctx, terminated(ids, '\n'), sink,
			"pack-objects", "--quiet", "--stdout", "--window=0", "--no-reuse-object")
		sink.Close()
		sent <- err
	}()
	err := s.run(ctx, pack, nil, "index-pack", "--stdin") // It names each object by its content.
	pack.Close()
	sendErr := <-sent
	if !SuggestsDamage(sendErr) || fault.DiskFull(err) {
		return err
	}
	if len(ids) == 1 {
		return nil
	}
	// A single bad object fails the whole pack, so try each half by itself.
	half := len(ids) / 2
	return errors.Join(s.Fetch(ctx, from, ids[:half]), s.Fetch(ctx, from, ids[half:]))
}

// Share gives s every object of another store on the same file system, by hard links.
func (s Store) Share(from Store) error {
	return filepath.WalkDir(from.Objects(), func(path string, d fs.DirEntry, err error) error {
		if err != nil || strings.HasPrefix(d.Name(), "tmp_") {
			return unlessAbsent(err)
		}
		to := s.Objects() + strings.TrimPrefix(path, from.Objects())
		if d.IsDir() {
			return os.MkdirAll(to, 0o700)
		}
		if err := os.Link(path, to); !errors.Is(err, fs.ErrExist) {
			return unlessAbsent(err)
		}
		return nil
	})
}
