package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/git"
	"remit/internal/lists"
)

// CaptureRevision stores the files of rev as a checkout would give them, with
// those of each submodule whose commit is at hand. An unknown rev is
// [fault.NotFound]. A file that needs a filter, such as LFS, is refused.
func (p *Project) CaptureRevision(ctx context.Context, src Source, rev string) (change.Base, error) {
	if _, err := git.Version(ctx); err != nil {
		return change.Base{}, err
	}
	unlock, err := p.lock(ctx)
	if err != nil {
		return change.Base{}, err
	}
	defer unlock()

	var base change.Base
	err = p.Mending(ctx, nil, func() (err error) {
		base, err = p.captureRevision(ctx, src, rev, func(change.Path) bool { return true })
		return err
	})
	if err != nil {
		return change.Base{}, err
	}
	like, errRefs := src.repo().Likeness(ctx)
	settings, errSettings := src.repo().Settings(ctx)
	if err := errors.Join(errRefs, errSettings); err != nil {
		return change.Base{}, err
	}
	base.Excludes = src.excludes(settings)
	base.History, err = p.history(src, git.ID(base.Commit), like, settings)
	return base, errors.Join(err, p.markRecent(base.Tree))
}

// captureRevision takes only the files and submodules that are wanted.
func (p *Project) captureRevision(ctx context.Context, src Source, rev string, wanted func(change.Path) bool) (change.Base, error) {
	commit, err := src.Resolve(ctx, rev)
	if err != nil {
		return change.Base{}, err
	}
	last, err := p.lastCapture()
	if err != nil {
		return change.Base{}, err
	}
	r := revision{project: p, root: src.Root, wanted: wanted, stored: last.files}
	tree, err := p.store.Edit(ctx, git.EmptyTree, func(ed *git.Editor) error {
		r.editor = ed
		return r.add(ctx, src.repo(), top, git.ID(commit))
	})
	if failure, ok := errors.AsType[*git.Error](err); errors.Is(err, git.ErrMissing) || ok && strings.Contains(failure.Stderr, "promisor") {
		return change.Base{}, fault.New(fault.Unavailable, "some files of %s are not in this clone: %w", rev, err).
			WithHint("Remit never fetches; check that revision out once, so that git fetches them")
	}
	if err != nil {
		return change.Base{}, err
	}
	return change.Base{Tree: tree, Commit: commit, Nested: sorted(r.nested)}, nil
}

// A revision copies commits of the source and its submodules into the store.
type revision struct {
	project *Project
	editor  *git.Editor
	root    string
	wanted  func(change.Path) bool
	stored  listing // blobs that need no copying

	nested []change.Path
}

// add puts the files of commit below dir.
func (r *revision) add(ctx context.Context, repo git.Repo, dir change.Path, commit git.ID) error {
	entries, err := repo.Files(ctx, commit)
	if err != nil {
		return err
	}
	var blobs []git.Entry
	for _, e := range entries {
		switch path := join(dir, e.Path); {
		case !r.wanted(path):
		case e.Mode == git.Submodule:
			if err := r.addSubmodule(ctx, path, e.ID); err != nil {
				return err
			}
		default:
			blobs = append(blobs, e)
		}
	}
	plain, err := r.addConverted(ctx, repo, dir, commit, blobs)
	if err != nil {
		return err
	}
	var unknown []git.Entry
	for _, e := range plain {
		if path := join(dir, e.Path); r.stored.find(string(path), false).ID != e.ID {
			unknown = append(unknown, e)
		} else {
			r.editor.Set(path, e.Object)
		}
	}
	return repo.ReadBlobs(ctx, unknown, func(e git.Entry, size int64, content io.Reader) error {
		_, err := r.editor.Write(join(dir, e.Path), e.Mode, size, content)
		return err
	})
}

func (r *revision) addSubmodule(ctx context.Context, dir change.Path, commit git.ID) error {
	r.nested = append(r.nested, dir)
	repo := git.Nested(filepath.Join(r.root, string(dir)))
	if _, err := repo.Commit(ctx, string(commit)); err != nil {
		return ctx.Err() // It is not initialised, or lacks that commit.
	}
	return r.add(ctx, repo, dir, commit)
}

// addConverted puts in the blobs that a checkout may convert, and returns the rest.
func (r *revision) addConverted(ctx context.Context, repo git.Repo, dir change.Path, commit git.ID, blobs []git.Entry) ([]git.Entry, error) {
	scratch, err := r.project.tempDir(scratchDir)
	if err != nil {
		return nil, fmt.Errorf("capture revision: %w", err)
	}
	defer os.RemoveAll(scratch)
	checkout, err := repo.Checkout(ctx, commit, pathsOf(blobs), scratch)
	if err != nil {
		return nil, err
	}
	settings, err := repo.Settings(ctx)
	if err != nil {
		return nil, err
	}
	var plain, converted []git.Entry
	for _, e := range blobs {
		switch filter, ok := checkout.Converted[e.Path]; {
		case !e.Mode.IsFile() || !ok && !settings.CRLF:
			plain = append(plain, e)
		case filter != "":
			return nil, fault.New(fault.InvalidArgument, "%s needs the %q filter, and Remit runs no filters",
				join(dir, e.Path).Display(), filter).
				WithHint("check that revision out, and use the work tree in its place")
		default:
			converted = append(converted, e)
		}
	}
	if len(converted) == 0 {
		return plain, nil
	}
	written, err := checkout.Write(ctx, pathsOf(converted))
	if err != nil {
		return nil, err
	}
	return plain, r.addFiles(written, dir, converted)
}

func (r *revision) addFiles(from string, dir change.Path, entries []git.Entry) error {
	d, err := openDisk(from)
	if err != nil {
		return err
	}
	defer d.Close()
	for _, e := range entries {
		st, err := d.stamp(e.Path)
		if err != nil {
			return err
		}
		if _, err := d.store(r.editor, file{e.Path, st}, join(dir, e.Path), e.Mode); err != nil {
			return err
		}
	}
	return nil
}

func pathsOf(entries []git.Entry) []change.Path {
	return lists.Map(entries, func(e git.Entry) change.Path { return e.Path })
}
