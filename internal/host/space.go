package host

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/lists"
	"remit/internal/store"
	"remit/internal/workspace"
)

// A Holding is disk space in the data directory that a command would free.
type Holding struct {
	// Job is empty for what belongs to a whole project.
	Job job.ID
	// What says in words what Path is.
	What, Path string
	Bytes      int64
	Command    string
}

func (h Holding) String() string {
	return fmt.Sprintf("%s holds %s in %s (%s frees it)", h.What, humanize.Bytes(uint64(h.Bytes)), h.Path, h.Command)
}

// Holdings is a list of holdings, the largest first.
type Holdings []Holding

func (hs Holdings) String() string {
	if len(hs) == 0 {
		return "no job's workspace or cache is large, so look outside them"
	}
	return strings.Join(lists.Map(hs, Holding.String), "; ")
}

// LargestHoldings returns the few directories of these jobs and their projects that hold the most space. It
// writes nothing.
func LargestHoldings(data layout.Data, jobs []*job.Job) Holdings {
	const mostNamed, leastBytes = 3, 1 << 20
	var all Holdings
	add := func(id job.ID, what, path, command string) {
		if size := DiskUse(path); size >= leastBytes {
			all = append(all, Holding{id, what, path, size, command})
		}
	}
	seen := map[string]bool{}
	for _, j := range jobs {
		project, of := workspace.OpenProject(data.Project(j.Repo)), " of job "+string(j.ID)
		build, check := project.Workspace(layout.Build.Workspace(j.ID)), project.Workspace(layout.Check.Workspace(j.ID))
		free, collect := "remit discard "+string(j.ID)+" --owner", "remit gc"
		if stop := "remit stop " + string(j.ID) + " && "; j.State.Active() {
			free, collect = stop+free, stop+collect
		} else if j.State.Final() {
			free = collect
		}
		add(j.ID, "the workspace"+of, build.StateDir(), free)
		add(j.ID, "the clean workspace"+of, check.StateDir(), collect)
		add(j.ID, "the session"+of, data.Private(j.ID), free)
		if !j.State.Final() {
			add(j.ID, "the ledger"+of, data.Ledger(j.ID), free)
		}
		if !seen[j.Repo] {
			seen[j.Repo] = true
			add("", "the cache of "+j.Repo, data.Homes(j.Repo), "remit gc")
		}
	}
	slices.SortStableFunc(all, func(a, b Holding) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return all[:min(len(all), mostNamed)]
}

// Holdings is [LargestHoldings] of all jobs.
func (h *Host) Holdings(ctx context.Context) Holdings {
	jobs, _ := h.Store.Jobs(ctx, store.JobFilter{}) // Without them there is less to say.
	return LargestHoldings(h.Data, jobs)
}

// RequireRoom returns an error that names what holds the space, if the disk is full.
func (h *Host) RequireRoom(ctx context.Context) error {
	if !h.Store.DiskFull() {
		return nil
	}
	return fault.New(fault.Unavailable, "the disk of %s is full: %s", h.Data, h.Holdings(ctx)).
		WithHint("free some space, then try again; discarding a job drops its work, and deleting its bulk by hand does not")
}

// DiskUse adds up the sizes of the files under dir, as far as it can read them.
func DiskUse(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			if info, err := e.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}
