package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/lists"
	"remit/internal/store"
)

// database checks the database, if there is one yet, and reads its jobs for later checks.
func (e *exam) database(ctx context.Context) (sound bool) {
	path := layout.Data(e.machine.Dirs.Data).Database()
	if !exists(path) {
		return true
	}
	err := store.Peek(ctx, path, func(r store.Reader) (err error) {
		e.jobs, err = r.Check(ctx)
		return err
	})
	e.either("database", Fail, err, path)
	return err == nil
}

// stores checks and mends this repository's object store. Outside a repository it does so for all stores.
func (e *exam) stores(ctx context.Context) {
	jobsOf := map[string][]*job.Job{e.source.Root: nil}
	for _, j := range e.jobs {
		if e.source.Root == "" || j.Repo == e.source.Root {
			jobsOf[j.Repo] = append(jobsOf[j.Repo], j)
		}
	}
	before, data := len(e.checks), layout.Data(e.machine.Dirs.Data)
	for _, repo := range slices.Sorted(maps.Keys(jobsOf)) {
		if len(jobsOf[repo]) > 0 || exists(data.Project(repo)) {
			e.store(ctx, repo, jobsOf[repo])
		}
	}
	if len(e.checks) == before && exists(data.Database()) {
		e.ok("store", "no object is damaged")
	}
}

func (e *exam) store(ctx context.Context, repo string, jobs []*job.Job) {
	r, _ := e.machine.Settings() // What cannot be read grants nothing.
	found, lost, err := host.MendStore(ctx, r, repo, jobs)
	if err != nil {
		e.problem("store", Fail, err)
		return
	}
	if found && len(lost) == 0 {
		e.advise("store", Fail, "objects of "+repo+" were damaged; all that its jobs need is restored",
			"run remit doctor again, and remit revise any job that failed on them; if it recurs, check the disk")
	}
	for _, j := range lost {
		status, fix := Fail, fmt.Sprintf("then remit discard %s, and start it again", j.ID)
		if j.State.Final() {
			status, fix = Warn, "if you still need it" // It cannot be discarded, and holds up no other job.
		}
		e.advise("store", status, fmt.Sprintf("the store of %s is damaged, and the snapshot of job %s is lost", repo, j.ID),
			fmt.Sprintf("take its change from the last diff.patch in %s, %s", layout.Data(r.Dirs.Data).Ledger(j.ID), fix))
	}
}

// holdings names what Remit keeps that is worth freeing, each on a line of its own.
func (e *exam) holdings() string {
	held := host.LargestHoldings(layout.Data(e.machine.Dirs.Data), e.jobs)
	return strings.Join(lists.Map(held, func(h host.Holding) string { return "\n" + h.String() }), "")
}
