package guard

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/git"
)

// A baseline is the state of a work tree before a call.
type baseline struct {
	Root string `json:"root"`
	// Allow is the policy's list from before the call, which may edit the policy.
	Allow  contract.Patterns `json:"allow"`
	Head   git.ID            `json:"head"`
	Branch string            `json:"branch"`
	// Dirty has the tracked files that were not as in Head.
	Dirty map[change.Path]content `json:"dirty"`
}

func takeBaseline(ctx context.Context, repo Repo) (baseline, error) {
	status, err := git.Nested(repo.Root).Status(ctx)
	b := baseline{
		Root: repo.Root, Allow: repo.Allow, Head: status.Head, Branch: status.Branch,
		Dirty: map[change.Path]content{},
	}
	for _, file := range status.Dirty {
		if !b.exempts(file) {
			b.Dirty[file] = readContent(b.path(file))
		}
	}
	return b, err
}

func (b baseline) exempts(file change.Path) bool {
	return Repo{GuardPolicy: contract.GuardPolicy{Allow: b.Allow}}.exempts(file)
}

func (b baseline) path(file change.Path) string { return filepath.Join(b.Root, string(file)) }

// changed returns the tracked files that were changed after began, as they are now.
// It leaves out what the owner exempts, and what a switch of branches brought.
func (b baseline) changed(ctx context.Context, began time.Time) (map[change.Path]content, error) {
	repo := git.Nested(b.Root)
	status, err := repo.Status(ctx)
	if err != nil {
		return nil, err
	}
	var moved []git.Delta
	if b.Head != "" && status.Head != "" {
		if moved, err = repo.Deltas(ctx, change.Tree(b.Head), change.Tree(status.Head), git.FilesOnly); err != nil {
			return nil, err
		}
	}
	switched := status.Branch != b.Branch || status.Branch == ""
	suspects := slices.AppendSeq(status.Dirty, maps.Keys(b.Dirty))
	brought := map[change.Path]bool{}
	for _, d := range moved {
		if switched {
			brought[d.Path] = true
		} else if d.Old.Mode != git.Submodule && d.New.Mode != git.Submodule {
			suspects = append(suspects, d.Path) // A commit has made it look clean.
		}
	}
	slices.Sort(suspects)

	changed := map[change.Path]content{}
	for _, file := range slices.Compact(suspects) {
		before, wasDirty := b.Dirty[file]
		// Staging a file or moving HEAD makes it dirty, too, without touching it.
		if b.exempts(file) || wasDirty && brought[file] || !wasDirty && untouchedSince(b.path(file), began) {
			continue
		}
		if now := readContent(b.path(file)); !wasDirty || now != before {
			changed[file] = now
		}
	}
	return changed, nil
}

// untouchedSince reports whether a file was last changed before t. It goes by the inode's change time,
// which no program can set.
func untouchedSince(name string, t time.Time) bool {
	var st unix.Stat_t
	return unix.Lstat(name, &st) == nil && time.Unix(st.Ctim.Unix()).Before(t)
}

// A content identifies what is at a path. It is zero if no file or link can be read there.
type content struct {
	Blob git.ID   `json:"blob"`
	Mode git.Mode `json:"mode"`
}

func readContent(name string) (c content) {
	switch info, err := os.Lstat(name); {
	case err != nil:
	case info.Mode().Type() == fs.ModeSymlink:
		target, _ := os.Readlink(name)
		c.Mode = git.Symlink
		c.Blob, _ = git.HashBlob(strings.NewReader(target), int64(len(target)))
	case info.Mode().IsRegular():
		f, err := os.Open(name)
		if err != nil {
			return c
		}
		defer f.Close()
		c.Mode = git.Regular
		if info.Mode()&0o100 != 0 {
			c.Mode = git.Executable
		}
		c.Blob, _ = git.HashBlob(f, info.Size()) // A file that shrinks meanwhile has changed.
	}
	return c
}
