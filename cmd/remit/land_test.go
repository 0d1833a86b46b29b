package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"remit/internal/api"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/lists"
	"remit/internal/queue"
	"remit/internal/tier"
)

var (
	landStories = flag.Int("land.stories", tier.Sized(1, 25), "how many random nights to land")
	landKills   = flag.Int("land.kills", tier.Sized(len(landingMoments), 90), "how many landings to kill")
	landSeed    = flag.Uint64("land.seed", 1, "the first seed of those")
)

// night runs a batch with a builder for each script, and returns it once all are ready.
func (w *world) night(scripts ...string) api.Batch {
	w.t.Helper()
	var file strings.Builder
	for i, script := range scripts {
		fmt.Fprintf(&file, "[[tasks]]\nid = 't%d'\ntask = '''\n%s'''\n", i, fakeTask("builder() { "+script+"; }"))
	}
	w.check(writeFiles(w.dir, map[string]string{"night.toml": file.String()}))
	id := string(decoded[api.Batch](w, "batch", filepath.Join(w.dir, "night.toml")).ID)
	w.must("remit", "wait", id)
	return decoded[api.Batch](w, "show", id)
}

// oneCheck returns the files of a repository with one check, which needs no fixed port.
func oneCheck(script string) map[string]string {
	return map[string]string{".remit.toml": "[[checks]]\nname = 'test'\nrun = 'sh check.sh'\nexclusive = false\n", "check.sh": script}
}

func TestEightJobsLandInOneRunAndABadOneIsFoundInSeven(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	w := newWorld(t, oneCheck(`echo run >>~/.npm/_cacache/runs; ! { [ -e poison ] && [ -e 2.txt ]; }`))
	var scripts []string
	for i := range 8 {
		scripts = append(scripts, fmt.Sprintf("echo %d >%[1]d.txt", i))
	}
	batch := w.night(scripts...)
	// The check keeps a diary of its own, in the one directory that outlasts it.
	diary := filepath.Join(layout.Data(w.home()).Caches(w.repo, layout.Check), ".npm/_cacache/runs")
	land := func(branch string) (api.Landing, int) {
		w.check(os.Remove(diary))
		l := decoded[api.Landing](w, "land", string(batch.ID), "--owner", "--branch", branch)
		return l, strings.Count(w.must("cat", diary), "\n")
	}
	if l, runs := land("good"); len(l.Landed) != 8 || runs != 1 {
		t.Errorf("%d jobs have landed in %d runs", len(l.Landed), runs)
	}
	w.must("sh", "-c", "echo >poison && git add poison && git commit -qm Poison")
	if l, runs := land("bad"); len(l.Landed) != 7 || len(l.Left) != 1 || l.Left[0].Job != batch.Jobs[2].ID || runs > 7 {
		t.Errorf("in %d runs, %d jobs have landed and %+v is left", runs, len(l.Landed), l.Left)
	}
}

// randomEdit returns something for a job or a teammate to do.
// The same script, run in a clone, says what a commit of it must hold.
func randomEdit(random *rand.Rand, name string) string {
	word := []string{"x", "y"}[random.IntN(2)]
	return []string{
		fmt.Sprintf("echo %s >%[1]s.txt", name),
		fmt.Sprintf("echo %s >>log", name),
		fmt.Sprintf("sed -i 's/^%d$/%s/' list*", 2+4*random.IntN(4), name),
		fmt.Sprintf("echo %s >%s.uses", word, name),
		fmt.Sprintf("echo %s >%s.uses", word, name),
		fmt.Sprintf("rm -f %s.defined; echo >%s.txt", word, name),
		fmt.Sprintf("mv list* list-%s", name),
	}[random.IntN(7)]
}

func TestALandedBranchPassesAndHoldsExactlyItsChanges(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	for n := range uint64(*landStories) {
		t.Run(fmt.Sprint("seed_", *landSeed+n), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(*landSeed+n, 0))
			files := oneCheck(`for f in *.uses; do [ ! -e "$f" ] || [ -e "$(cat "$f").defined" ] || exit 1; done`)
			files["x.defined"], files["y.defined"], files["log"] = "x\n", "y\n", "first\n"
			for line := range 18 {
				files["list"] += fmt.Sprintln(line)
			}
			w := newWorld(t, files)
			w.check(writeFiles(w.repo, map[string]string{"a.txt": "uncommitted\n", "draft.txt": "untracked\n"}))
			edits := make([]string, 6)
			for i := range edits {
				edits[i] = randomEdit(random, fmt.Sprint("job", i))
			}
			batch := w.night(edits...)
			for round := range 3 {
				teammate := randomEdit(random, fmt.Sprint("main", round))
				w.must("sh", "-c", teammate+" && git add -A -- . ':!a.txt' ':!draft.txt' && git commit -q --allow-empty -m Moves")
				named := lists.Filter(batch.Jobs, func(api.Job) bool { return random.IntN(5) > 0 })
				args := []string{"land", "--owner", "--branch", fmt.Sprint("night", round), string(batch.Jobs[0].ID)}
				l := decoded[api.Landing](w, append(args, lists.Map(named, func(j api.Job) string { return string(j.ID) })...)...)
				t.Logf("after %q, of %q: %d landed, and left %v", teammate, edits, len(l.Landed),
					lists.Map(l.Left, func(left api.Left) queue.Reason { return left.Reason }))
				w.holdsExactly(l, func(id job.ID) string {
					return edits[slices.IndexFunc(batch.Jobs, func(j api.Job) bool { return j.ID == id })]
				})
			}
			if status := w.must("git", "status", "--porcelain"); status != " M a.txt\n?? draft.txt\n" {
				t.Errorf("the work tree has changed:\n%s", status)
			}
		})
	}
}

// holdsExactly makes each landed job's edit by hand in a fresh clone, and compares that with the branch.
func (w *world) holdsExactly(l api.Landing, editOf func(job.ID) string) {
	w.t.Helper()
	if l.Branch == nil {
		if slices.ContainsFunc(l.Landed, func(c api.Landed) bool { return !c.Already }) {
			w.t.Errorf("jobs have landed without a branch: %+v", l)
		}
		return
	}
	clone := filepath.Join(w.dir, string(*l.Branch))
	in := func(script string) string { return strings.TrimSpace(w.must("sh", "-c", "cd "+clone+" && "+script)) }
	w.must("git", "clone", "-q", "-b", string(*l.Branch), ".", clone)
	in("sh check.sh && git checkout -q origin/main")
	commits := strings.Fields(in("git rev-list --reverse origin/main.." + string(*l.Branch)))
	made := lists.Filter(l.Landed, func(c api.Landed) bool { return !c.Already })
	if diff := cmp.Diff(commits, lists.Map(made, func(c api.Landed) string { return c.Commit })); diff != "" {
		w.t.Fatal(diff)
	}
	for _, c := range made {
		if diff := in(editOf(c.Job) + " && git add -A && git diff --cached " + c.Commit); diff != "" {
			w.t.Errorf("the commit of %q differs from that edit:\n%s", editOf(c.Job), diff)
		}
	}
}

// landingMoments are where a landing is killed, in turn.
var landingMoments = []string{inItsCheck, asCommitsArrive, atAnyTime}

const (
	inItsCheck      = "landing, in its check"
	asCommitsArrive = "landing, as its commits arrive"
	atAnyTime       = "landing, at any time"
)

// landingCheck leaves a process behind, and stops at its gate.
const landingCheck = `(setsid sleep 7300 &); cd ~/.npm/_cacache; echo check >>diary
while [ -e landing ]; do sleep 0.01; done; sleep 0.0$(( $$ % 9 ))`

// TestCrashOfALanding kills land, with all that is in its process group.
// The first kill in each world comes while the check stands at a shut gate.
func TestCrashOfALanding(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	const killsInAWorld = 30
	kills := countKills(t, *landSeed)
	for first := 0; first < *landKills; first += killsInAWorld {
		level := levels()[first/killsInAWorld%len(levels())]
		t.Run(fmt.Sprintf("%d_%s", first, level), func(t *testing.T) {
			t.Parallel()
			c := landingCrash{crash: newCrashWith(t, level, first, oneCheck(landingCheck))}
			c.random = rand.New(rand.NewPCG(*landSeed, uint64(first)))
			c.configure(sandboxSetting(level))
			c.batch = c.night("echo 0 >0.txt", "echo 1 >1.txt")
			began := time.Now()
			c.want = decoded[api.Landing](c.world, c.land("whole")...)
			c.took = time.Since(began)
			for n := first; n < min(first+killsInAWorld, *landKills); n++ {
				branch, moment := fmt.Sprint("night", n), landingMoments[n%len(landingMoments)]
				c.staysShut = n == first
				c.killLanding(n, branch, moment)
				kills.add(moment, c.landsAgain(branch))
			}
			c.must("remit", "audit")
			for _, dir := range []string{"shells", "private"} {
				if left, _ := os.ReadDir(filepath.Join(c.home(), dir)); len(left) > 0 {
					t.Errorf("the landings have left %v in %s", left, dir)
				}
			}
		})
	}
}

// A landingCrash has a batch of two jobs, and what landing it gave and took when nothing was killed.
type landingCrash struct {
	*crash
	batch api.Batch
	want  api.Landing
	took  time.Duration
}

func (c landingCrash) land(branch string) []string {
	return []string{"land", string(c.batch.ID), "--owner", "--branch", branch}
}

func (c landingCrash) killLanding(n int, branch, moment string) {
	packs := func() int {
		names, _ := filepath.Glob(filepath.Join(c.repo, ".git/objects/pack/*"))
		return len(names)
	}
	packsBefore, checksBefore, open := packs(), len(c.diary("check")), func() {}
	if moment == inItsCheck {
		open = c.shut(c.checksDir(), "landing")
	}
	defer open()
	cmd := c.command("remit", c.land(branch)...)
	// With another date the commits are new to the repository.
	cmd.Env, cmd.SysProcAttr.Setpgid = append(slices.Clip(c.env), fmt.Sprintf("GIT_AUTHOR_DATE=@%d +0000", 1e9+n)), true
	c.check(cmd.Start())
	defer func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // It may have ended, and is not reaped before the next line.
		_ = cmd.Wait()
	}()
	// These moments are too short for the pauses of eventually.
	await := func(reached func() bool) {
		for deadline := time.Now().Add(patience); !reached(); time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				c.t.Fatalf("kill %d has missed its moment: %s", n, moment)
			}
		}
	}
	delay := time.Duration(c.random.Float64() * float64(c.took))
	switch moment {
	case inItsCheck:
		await(func() bool { return len(c.diary("check")) > checksBefore })
		if !c.staysShut {
			open()
			time.Sleep(delay / 3)
		}
	case asCommitsArrive:
		await(func() bool { return packs() != packsBefore })
		time.Sleep(delay / 10)
	default:
		time.Sleep(delay)
	}
}

// landsAgain checks what a killed landing has left, repeats it, and says what it found.
func (c landingCrash) landsAgain(branch string) (found string) {
	c.must("git", "fsck", "--strict", "--no-dangling")
	found = "no branch"
	if tree := c.run("git", "rev-parse", "--verify", "--quiet", branch+"^{tree}"); tree.status == 0 {
		found = "a whole branch"
		if c.staysShut || strings.TrimSpace(tree.stdout) != string(*c.want.Tree) {
			c.t.Fatalf("the kill has left %s with the tree %s", branch, tree.stdout)
		}
	}
	l := decoded[api.Landing](c.world, c.land(branch)...)
	if len(l.Landed) != 2 || *l.Tree != *c.want.Tree || c.must("git", "rev-list", "--count", "main.."+branch) != "2\n" {
		c.t.Fatalf("landing on %s again gave %+v", branch, l)
	}
	c.nothingLingers()
	j := c.job(job.Accepted, "show", string(c.batch.Jobs[1].ID))
	if j.Landed.Commit != c.must("git", "rev-parse", branch)[:40] || j.Usage.Turns != c.batch.Jobs[1].Usage.Turns {
		c.t.Errorf("the job has landed at %+v and not on %s, or has had more turns: %d", j.Landed, branch, j.Usage.Turns)
	}
	if status := c.must("git", "status", "--porcelain", "--ignored", "--branch"); status != "## main\n" {
		c.t.Errorf("the work tree has changed:\n%s", status)
	}
	c.check(eventually(func() error { return noneLeft(c.alive(), nil) }))
	return found
}

func TestAnInterruptedLandingLeavesNoBranch(t *testing.T) {
	t.Parallel()
	w := newWorld(t, oneCheck(`[ ! -e slow ] || sleep 7200`))
	j := w.job(job.Ready, "run", fakeTask(`builder() { echo two >a.txt; }`))
	w.must("sh", "-c", "echo >slow && git add slow && git commit -qm Slow")
	s := w.screen(100, 24, nil, "land", "last")
	s.shows("This will accept job "+string(j.ID), `Go ahead, as the owner\?`)
	s.press("y\r")
	s.shows("checking HEAD and job "+string(j.ID)+" together", "check test: sh check.sh")
	s.press("\x03")
	s.shows("interrupted")
	if branches := w.must("git", "branch"); branches != "* main\n" {
		t.Errorf("the branches are:\n%s", branches)
	}
	w.job(job.Ready, "show", "last")
}

func TestWatchRebasesAndLands(t *testing.T) {
	t.Parallel()
	w := newWorld(t, oneCheck("true"))
	id := string(w.job(job.Ready, "run", fakeTask(`builder() { echo two >a.txt; }`)).ID)
	w.must("sh", "-c", "echo >b.txt && git add b.txt && git commit -qm Moves")
	s := w.screen(100, 30, nil, "watch")
	s.shows("r rebase  l land")
	s.press("ry")
	s.shows("^> "+id+" +ready", "carried over")
	s.press("l")
	s.shows("As the owner, land job " + id)
	s.press("y")
	s.shows("Landed 1 job on branch remit/"+id, "Next: git push", "accepted, landed")
	s.press("q")
	s.ends()
	if files := w.must("git", "diff", "--name-only", "main", "remit/"+id); files != "a.txt\n" {
		t.Errorf("the branch changes %q", files)
	}
}

func TestMCPRebasesAnAcceptedJobAndCannotLand(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	c := w.mcp("agent")
	m := c.open(nil)
	j := c.work(job.Ready, m, `builder() { echo "round $ROUND" >>a.txt; }`, nil)
	c.job(job.Accepted, "job_accept", jsonObject{"lease": *m.Lease, "job": j.ID, "tree": *j.Tree})
	w.check(writeFiles(w.repo, map[string]string{"a.txt": "one\nmine\n"}))
	j = c.wait(job.Accepted, j.ID)
	if j.Moved == nil || j.Moved.Merges != api.Conflicting || *j.Next.Tool != "job_rebase" {
		t.Fatalf("the job has moved %+v, and next is %+v", j.Moved, j.Next)
	}
	args := jsonObject{"lease": j.Next.Arguments.Lease, "job": j.Next.Arguments.Job}
	c.refused(fault.StaleReview, "is at tree", "job_rebase", overlaid(args, jsonObject{"tree": *j.Base}))
	successor := fromJSON[api.Job](t, c.call("job_rebase", args))
	if repeat := fromJSON[api.Job](t, c.call("job_rebase", args)); repeat.ID != successor.ID || *successor.Supersedes != j.ID {
		t.Errorf("the calls gave the jobs %s and %s", successor.ID, repeat.ID)
	}
	if ready := c.wait(job.Ready, successor.ID); ready.Round != 2 || *ready.Next.Tool != "job_accept" {
		t.Errorf("the successor is in round %d, and next is %+v", ready.Round, ready.Next)
	}
	if tools := string(c.await(c.request("tools/list", nil)).Result); !strings.Contains(tools, `"job_rebase"`) || strings.Contains(tools, `land"`) {
		t.Errorf("the tools are %s", tools)
	}
}
