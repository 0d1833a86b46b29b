package guard

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"remit/internal/atomicfile"
	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/layout"
	"remit/internal/lists"
	"remit/internal/workspace"
)

// A watch carries the state of work trees from the hook before one call to the hook after it.
type watch struct {
	file string
	data layout.Data
}

func watchOf(e event, dirs config.Dirs) watch {
	name := fmt.Sprintf("%x", sha256.Sum256([]byte(e.Session+"\x00"+e.CallID)))
	return watch{file: filepath.Join(dirs.Cache, "guard", name), data: layout.Data(dirs.Data)}
}

// begin stores a baseline of each of repos. A work tree that git cannot read is left out.
func (w watch) begin(ctx context.Context, repos []Repo) (err error) {
	var baselines []baseline
	for _, repo := range repos {
		b, gitErr := takeBaseline(ctx, repo)
		if gitErr != nil {
			err = errors.Join(err, gitErr)
			continue
		}
		baselines = append(baselines, b)
	}
	if len(baselines) == 0 {
		return err
	}
	encode := func(to io.Writer) error { return json.NewEncoder(to).Encode(baselines) }
	return errors.Join(err, atomicfile.Write(w.file, encode), w.dropOldest())
}

// maxWatches bounds the stored records. A record is left behind if no hook follows its call: the user
// refused the call, or the client runs no hook afterwards.
const maxWatches = 64

func (w watch) dropOldest() error {
	dir := filepath.Dir(w.file)
	entries, err := os.ReadDir(dir)
	if len(entries) <= maxWatches {
		return err
	}
	written := map[string]time.Time{}
	for _, e := range entries {
		if info, err := e.Info(); err == nil {
			written[e.Name()] = info.ModTime()
		}
	}
	newest := slices.SortedFunc(maps.Keys(written), func(a, b string) int { return written[b].Compare(written[a]) })
	for _, name := range newest[min(len(newest), maxWatches):] {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
	}
	return err
}

// take reads the record and removes it. Of two hooks on one call, only one gets it.
func (w watch) take() (baselines []baseline, began time.Time, err error) {
	// began is the record's own timestamp. The kernel stamps files by a clock that lags behind
	// time.Now, so only another file's stamp can be compared with theirs.
	info, err := os.Stat(w.file)
	if err != nil {
		return nil, began, err
	}
	data, err := os.ReadFile(w.file)
	if err := errors.Join(err, os.Remove(w.file)); err != nil {
		return nil, began, err
	}
	err = json.Unmarshal(data, &baselines)
	return baselines, info.ModTime(), err
}

// end returns the notice of what has changed since begin, or "" if it knows of nothing.
func (w watch) end(ctx context.Context) string {
	baselines, began, err := w.take()
	if err != nil {
		slog.Debug("the guard has not watched this call", "error", err)
		return ""
	}
	var found []string
	for _, b := range baselines {
		changed, err := b.changed(ctx, began)
		if err != nil {
			slog.Debug("the guard cannot compare a work tree", "root", b.Root, "error", err)
		}
		if len(changed) > 0 {
			w.dropApplied(changed, b.Root, began)
		}
		if len(changed) > 0 {
			found = append(found, enumerate(slices.Sorted(maps.Keys(changed)))+" in "+b.Root)
		}
	}
	if len(found) == 0 {
		return ""
	}
	return "Remit's guard: tracked files changed during this call, and not through Remit: " + strings.Join(found, "; ") +
		". If this call made the change, undo it or tell the user. " + delegate +
		" If the call only undid such a change, or someone else made it, go on."
}

// applyTime allows for an apply that was under way when a call began.
const applyTime = time.Minute

// dropApplied removes from changed each file whose content is what a recent apply wrote.
func (w watch) dropApplied(changed map[change.Path]content, root string, began time.Time) {
	projects, _ := os.ReadDir(w.data.Projects()) // There is none before the first job.
	for _, e := range projects {
		project := workspace.OpenProject(filepath.Join(w.data.Projects(), e.Name()))
		for _, applied := range project.AppliedSince(began.Add(-applyTime)) {
			maps.DeleteFunc(changed, func(file change.Path, now content) bool {
				blob, written := applied.Blobs[file]
				return applied.Root == root && written && blob == now.Blob
			})
		}
	}
}

// maxNamed is how many files of a work tree a notice names.
const maxNamed = 20

func enumerate(files []change.Path) string {
	return lists.AtMost(maxNamed, lists.Map(files, change.Path.Display), len(files))
}
