package main

import (
	"database/sql"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"remit/internal/api"
	"remit/internal/job"
	"remit/internal/store"
	"remit/internal/tier"
)

// execSQL changes the world's database behind Remit's back.
func (w *world) execSQL(statement string) {
	w.t.Helper()
	db, err := sql.Open("sqlite", filepath.Join(w.home(), "remit.db")+"?_pragma=busy_timeout(60000)")
	w.check(err)
	defer db.Close()
	_, err = db.Exec(statement)
	w.check(err)
}

func TestAuditReportsTampering(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	tests := []struct{ name, statement, want string }{
		{"edited", `UPDATE audit SET actor = 'someone' WHERE seq = 3`, "event 3 was edited"},
		{"removed", `DELETE FROM audit WHERE seq = 3`, "event 3 was removed"},
		{"first removed", `DELETE FROM audit WHERE seq <= 2`, "events 1 to 2 were removed"},
		{"end cut off", `DELETE FROM audit WHERE seq = (SELECT max(seq) FROM audit)`, "was removed"},
		{"reordered", `UPDATE audit SET seq = -seq WHERE seq IN (2, 3); UPDATE audit SET seq = 5 + seq WHERE seq < 0`, "event 2 was edited or reordered"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, nil)
			w.job(job.Accepted, "run", "--apply", fakeTask(`builder() { echo two >a.txt; }`))
			w.must("remit", "audit")
			w.must("remit", "verify", "last")

			w.execSQL(tt.statement)
			for _, args := range [][]string{{"audit"}, {"verify", "last"}} {
				if r := w.run("remit", args...); r.status != 3 || !strings.Contains(r.stderr, tt.want) {
					t.Errorf("remit %s exited with %d, and did not say %q:\n%s", args[0], r.status, tt.want, r.stderr)
				}
			}
		})
	}
}

func TestADatabaseFromANewerRemitIsLeftAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.must("remit", "list")
	w.execSQL("PRAGMA user_version = 9999")
	path := filepath.Join(w.home(), "remit.db")
	before, err := os.ReadFile(path)
	w.check(err)

	r := w.run("remit", "run", "task")
	if r.status != 1 || !strings.Contains(r.stderr, "from a newer Remit") {
		t.Errorf("exit %d: %s", r.status, r.stderr)
	}
	if after, err := os.ReadFile(path); err != nil || string(after) != string(before) {
		t.Errorf("the database was altered (%v)", err)
	}
}

func TestCapacityHoldsWhenManyStartAtOnce(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	starters, capacity := tier.Sized(8, 32), 3
	w := newWorld(t, nil)
	w.configure("parallel = 3")

	results := make([]result, starters)
	var group sync.WaitGroup
	for i := range results {
		group.Go(func() { results[i] = w.run("remit", "run", "--json", fakeTask(`builder() { echo two >a.txt; }`)) })
	}
	group.Wait()
	for _, r := range results {
		if j := unmarshal[api.Job](w, r); j.State != job.Ready {
			t.Errorf("job %s is %s:\n%s", j.ID, j.State, r.stderr)
		}
	}

	// The audit has every change of state, in the order in which they happened.
	audit := decoded[api.Audit](w, "audit")
	running, most := map[job.ID]bool{}, 0
	var queued, admitted []job.ID
	for _, e := range audit.Events {
		switch {
		case e.Kind == store.JobTurn && !running[e.Job]:
			t.Errorf("job %s took a turn without a slot", e.Job)
		case e.Kind != store.JobState:
		case e.Detail.State == job.Queued:
			queued = append(queued, e.Job)
		case e.Detail.State == job.Running:
			admitted, running[e.Job] = append(admitted, e.Job), true
			most = max(most, len(running))
		default:
			delete(running, e.Job)
		}
	}
	if most > capacity || len(admitted) != starters || !slices.Equal(queued, admitted) || !audit.Whole {
		t.Errorf("%d ran at once; queued %v, admitted %v; audit whole: %t", most, queued, admitted, audit.Whole)
	}
}
