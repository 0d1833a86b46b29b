package supervisor

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/engine"
	"remit/internal/evidence"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/opencode"
	"remit/internal/runner"
	"remit/internal/sandbox"
	"remit/internal/store"
	"remit/internal/workspace"
)

// These tests run a supervisor in process, with the fake OpenCode as its worker.
var binDir string

func TestMain(m *testing.M) {
	sandbox.Main() // This program is the keeper of what they run.
	var err error
	if binDir, err = os.MkdirTemp("", "remit-bin-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

var tools = sync.OnceValues(func() (opencode.Tools, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return opencode.Tools{}, err
	}
	tools, err := opencode.Locator{Cache: filepath.Join(cache, "remit-test")}.Ensure(context.Background())
	tools.Executable = filepath.Join(binDir, "fakeopencode")
	return tools, errors.Join(err, exec.Command("go", "build", "-o", binDir, "remit/internal/fakeopencode").Run())
})

const account = `{"model": "fake/model", "provider": {"fake": {"npm": "@ai-sdk/openai-compatible", "models": {"model": {}}}}}`

// A rig is a host with one repository and one mission, whose jobs are a batch.
type rig struct {
	*host.Host
	t       *testing.T
	mission contract.Mission
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	tools, err := tools()
	if err != nil && os.Getenv("CI") == "" {
		t.Skipf("Ponytail cannot be installed: %v", err)
	}
	b, dir := &rig{t: t}, t.TempDir()
	b.check(err)
	r := &runner.Runner{
		Dirs:  config.Dirs{Data: dir + "/data", Cache: dir + "/cache", Config: dir + "/config.toml"},
		Tools: tools, Environ: []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"},
	}
	setUp := exec.Command("sh", "-ec", `mkdir -p .config/opencode repo; echo "$0" >.config/opencode/opencode.json
		cd repo; git init -q; echo one >a.txt`, account)
	setUp.Dir, setUp.Env = dir, r.Environ
	b.check(setUp.Run())
	r.Self, err = os.Executable()
	b.check(err)
	r.Account, err = opencode.LoadAccount(r.Environ)
	b.check(err)
	db, err := store.Open(t.Context(), layout.Data(r.Dirs.Data).Database())
	b.check(err)
	t.Cleanup(func() { db.Close() })
	b.Host = host.New(db, r)

	terms, err := contract.Terms{Policy: contract.DefaultPolicy()}.
		With(contract.Draft{Objective: "Edit", Criteria: []string{"Edited"}, Checks: []string{"grep -q two a.txt"}})
	b.check(err)
	b.mission = contract.NewMission("m", dir+"/repo", terms, 0, time.Now())
	b.check(db.Update(t.Context(), func(tx *store.Tx) error {
		lease := b.mission.Grant("l", contract.RoleRequester, "holder", 0, tx.Now)
		return errors.Join(tx.SaveMission(t.Context(), b.mission), tx.SaveLease(t.Context(), lease))
	}))
	return b
}

func (b *rig) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// start dispatches a job whose worker runs script.
func (b *rig) start(id job.ID, script string) *job.Job {
	b.t.Helper()
	ctx := b.t.Context()
	source, err := workspace.FindSource(ctx, b.mission.Repo)
	b.check(err)
	j := &job.Job{
		ID: id, Repo: source.Root, Batch: "b", Lane: contract.Coding, Contract: b.mission.Bind(b.mission.Terms.Criteria[0], nil),
		Worker: job.Worker{Model: "fake/model", ReviewModel: "fake/model"}, Admission: contract.Admission{Decision: contract.Satisfied},
	}
	j.Allowance, _ = job.Allow(j.Contract.Policy, 0)
	j.Base, err = b.Project(j.Repo).Capture(ctx, source, j.Contract.Policy.Withholds)
	b.check(err)
	start := job.Start{Request: job.Request{Lease: "l", Supervisor: job.Supervisor{ID: "s", Capacity: 2, Proved: contract.Unconfined}}}
	b.check(b.Transact(ctx, j, func(tx *engine.Tx) error {
		return errors.Join(tx.Apply(ctx, j, start), tx.AddBrief(ctx, j, job.Brief{Task: "```fake\n" + script + "\n```"}))
	}))
	return j
}

func (b *rig) supervise(ctx context.Context) error { return supervise(ctx, b.Host, "s", nil) }

// rests returns a job, which must stand as given.
func (b *rig) rests(id job.ID, want string) *job.Job {
	b.t.Helper()
	j, err := b.Store.Job(b.t.Context(), id)
	b.check(err)
	if j.Standing() != want {
		b.t.Fatalf("job %s is %s, want %s: %s", id, j.Standing(), want, j.Detail)
	}
	return j
}

// await returns once the job holds, after a commit.
func (b *rig) await(id job.ID, holds func(*job.Job) bool) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.t.Context(), 4*time.Minute)
	defer cancel()
	b.check(b.Store.Await(ctx, watchPace, func() (bool, error) {
		j, err := b.Store.Job(ctx, id)
		return err == nil && holds(j), err
	}))
}

func (b *rig) execSQL(statement string) error {
	db, err := sql.Open("sqlite", b.Data.Database()+"?_pragma=busy_timeout(60000)")
	b.check(err)
	defer db.Close()
	_, err = db.Exec(statement)
	return err
}

const edits = `builder() { echo two >a.txt; }`

func TestEachStepLeavesItsFactUnderItsKey(t *testing.T) {
	b := newRig(t)
	b.start("j", `builder() { if [ "$ROUND" = 1 ]; then echo wrong; else echo two; fi >a.txt; }`)
	b.check(b.supervise(t.Context()))
	j := b.rests("j", "ready")
	var facts []string
	for _, f := range j.Facts {
		facts = append(facts, fmt.Sprint(f.Body.Type(), ":", f.Key == j.FactKey()))
	}
	const want = "scope:false delivery:false run:false run:false verdict:false " +
		"scope:true delivery:true run:true run:true verdict:true"
	if got := strings.Join(facts, " "); got != want {
		t.Errorf("the facts, and whether each is about the last snapshot:\n got %s\nwant %s", got, want)
	}
}

func TestOneJobsTroubleIsItsOwn(t *testing.T) {
	t.Parallel()
	t.Run("a verdict that cannot be written", func(t *testing.T) {
		b := newRig(t)
		b.start("troubled", edits)
		b.start("sibling", edits)
		b.check(os.MkdirAll(b.Ledger("troubled").Path(1, "verdict.json"), 0o700))
		b.check(b.supervise(t.Context()))
		b.rests("sibling", "ready")
		warnings := b.rests("troubled", "ready").Warnings()
		if !slices.ContainsFunc(warnings, func(w evidence.Warning) bool { return w.Code == job.WarnLedgerIncomplete }) {
			t.Errorf("its warnings are %v", warnings)
		}
	})
	t.Run("a brief that cannot be read", func(t *testing.T) {
		b := newRig(t)
		b.start("troubled", edits)
		b.start("sibling", edits)
		b.check(b.execSQL(`UPDATE briefs SET doc = '[' WHERE job = 'troubled'`))
		b.check(b.supervise(t.Context()))
		b.rests("troubled", "failed (internal)")
		b.rests("sibling", "ready")
	})
	t.Run("a job that cannot be read", func(t *testing.T) {
		b := newRig(t)
		b.start("troubled", edits)
		b.start("sibling", edits)
		b.check(b.execSQL(`UPDATE jobs SET doc = '[' WHERE id = 'troubled'`))
		if err := b.supervise(t.Context()); err == nil || !strings.Contains(err.Error(), "job troubled") {
			t.Errorf("the supervisor ended with %v", err)
		}
		b.rests("sibling", "ready")
	})
}

func TestAWatcherThatCannotReadStopsNothing(t *testing.T) {
	b := newRig(t)
	b.start("j", edits)
	b.check(b.execSQL(`UPDATE leases SET doc = '['`))
	// It looks at once, and would return what went wrong.
	enough := errors.New("enough")
	ctx, cancel := context.WithTimeoutCause(t.Context(), watchPace.Gap, enough)
	defer cancel()
	d := &driver{supervisor: &supervisor{Host: b.Host}}
	if err := d.watch(ctx, "j"); !errors.Is(err, enough) {
		t.Errorf("the watcher gave %v", err)
	}
}

func TestAStoppedTurnKeepsItsWork(t *testing.T) {
	t.Parallel()
	for want, stop := range map[string]func(*rig, context.CancelFunc){
		"stopped (requested)": func(_ *rig, quit context.CancelFunc) { quit() },
		"stopped (lease_revoked)": func(b *rig, _ context.CancelFunc) {
			b.check(b.execSQL(`UPDATE leases SET doc = json_set(doc, '$.revoked_at', '2030-01-01T00:00:00Z') WHERE id = 'l'`))
		},
	} {
		t.Run(want, func(t *testing.T) {
			b := newRig(t)
			b.start("j", `builder() { echo two >a.txt; step; sleep 600; }`)
			ctx, quit := context.WithCancel(t.Context())
			var supervisor sync.WaitGroup
			defer supervisor.Wait()
			defer quit()
			supervisor.Go(func() { _ = b.supervise(ctx) }) // Quitting is an error.
			b.await("j", func(j *job.Job) bool { return j.Usage.Steps == 1 })
			stop(b, quit)
			supervisor.Wait()
			if j := b.rests("j", want); len(j.Work().Changes) != 1 || j.Disposal != job.Observed {
				t.Errorf("it changed %v, and its processes are %s", j.Work().Changes, j.Disposal)
			}
		})
	}
}

func TestAnEffectThatHangsHoldsNoLockOnTheDatabase(t *testing.T) {
	b := newRig(t)
	j := b.start("j", edits)
	log := b.Ledger("j").LogPath()
	b.check(errors.Join(os.MkdirAll(filepath.Dir(log), 0o700), syscall.Mkfifo(log, 0o600)))
	done := make(chan error)
	go func() {
		_, err := b.Apply(t.Context(), j, job.Interrupted{Ending: job.Ending{State: job.Lost}})
		done <- err
	}()
	b.await("j", func(j *job.Job) bool { return j.State == job.Lost })
	b.check(b.execSQL(`UPDATE audit_head SET seq = seq`))
	if text, err := os.ReadFile(log); err != nil || !strings.HasSuffix(string(text), " lost\n") {
		t.Errorf("the log got %q (%v)", text, err)
	}
	b.check(<-done)
}
