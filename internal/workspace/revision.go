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
	commit, err := src.Resolve(ctx, rev)
	if err != nil {
		return change.Base{}, err
	}
	return p.captureBase(ctx, src, revision{repo: src.Git(), treeish: git.ID(commit)}, git.ID(commit))
}

// captureBase returns a base with the files of r, and the history of commit.
func (p *Project) captureBase(ctx context.Context, src Source, r revision, commit git.ID) (change.Base, error) {
	unlock, err := p.lock(ctx)
	if err != nil {
		return change.Base{}, err
	}
	defer unlock()

	base := change.Base{Commit: string(commit)}
	err = p.Mending(ctx, nil, func() (err error) {
		base.Tree, err = p.captureRevision(ctx, src, &r)
		return err
	})
	if err != nil {
		return change.Base{}, err
	}
	meta, errRefs := src.Git().Metadata(ctx)
	settings, errSettings := src.Git().Settings(ctx)
	if err := errors.Join(errRefs, errSettings); err != nil {
		return change.Base{}, err
	}
	base.Nested, base.Excludes = sorted(r.nested), src.excludes(settings)
	base.History, err = p.history(src, commit, meta, settings)
	return base, errors.Join(err, p.markRecent(base.Tree))
}

// captureRevision stores the files of r. The caller holds the project's lock.
func (p *Project) captureRevision(ctx context.Context, src Source, r *revision) (change.Tree, error) {
	last, err := p.lastCapture()
	if err != nil {
		return "", err
	}
	r.project = p
	r.root = src.Root
	r.stored = last.files
	r.nested = nil // This may be a second attempt, after a mend.
	tree, err := p.store.Edit(ctx, git.EmptyTree, func(ed *git.Editor) error {
		r.editor = ed
		return r.add(ctx, r.repo, top, r.treeish)
	})
	failure, failed := errors.AsType[*git.Error](err)
	if errors.Is(err, git.ErrMissing) || failed && strings.Contains(failure.Stderr, "promisor") {
		return "", fault.New(fault.Unavailable, "some files of %.12s are not in this clone: %w", r.treeish, err).
			WithHint("Remit never fetches; check that revision out once, so that git fetches them")
	}
	return tree, err
}

// A filtering says what becomes of a file that needs a filter to be checked out.
type filtering int

const (
	refuseFiltered filtering = iota
	skipFiltered
	runFilter
)

// A revision copies a commit or a tree of the source, and its submodules, into the store.
type revision struct {
	repo    git.Repo
	treeish git.ID
	// wanted, if set, selects files and submodules.
	wanted   func(change.Path) bool
	filtered filtering

	project *Project
	editor  *git.Editor
	root    string
	stored  listing // blobs that need no copying

	nested, skipped []change.Path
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
		case r.wanted != nil && !r.wanted(path):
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
		return ctx.Err() // A submodule that is not initialised, or lacks the commit, stays empty.
	}
	return r.add(ctx, repo, dir, commit)
}

// addConverted adds the blobs that a checkout may convert, as git checks them out. It returns the other blobs.
func (r *revision) addConverted(
	ctx context.Context, repo git.Repo, dir change.Path, commit git.ID, blobs []git.Entry,
) ([]git.Entry, error) {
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
		case filter != "" && r.filtered == skipFiltered:
			r.skipped = append(r.skipped, join(dir, e.Path))
		case filter != "" && r.filtered == refuseFiltered:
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
