package main

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"remit/internal/api"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/scripted"
	"remit/internal/tier"
)

func TestRemitLinksNothingOfTheFleet(t *testing.T) {
	t.Parallel()
	out, err := exec.Command("go", "list", "-deps", "remit/cmd/remit").Output()
	if err != nil {
		t.Fatal(err)
	}
	if found := regexp.MustCompile(`(?m)^.*(temporal|gocloud|aws-sdk|grpc|remit/internal/fleet).*$`).FindAll(out, 5); found != nil {
		t.Errorf("remit links %s", found)
	}
}

func TestFleetRunsTheRealOpenCode(t *testing.T) {
	tier.OnlyInFull(t)
	t.Parallel()
	f := newFleet(t)
	f.worker("real", 1, func(w *world) { w.useModel(building(scripted.Bash("echo more >>a.txt"))) })
	w := f.submitter(nil)

	j := w.job(job.Accepted, "run", "--apply", "--check", "grep -q more a.txt", "Add a line.")
	want := []api.Placement{
		{Step: job.StepPrepare, Round: 1, Machine: "real"},
		{Step: job.StepBuild, Round: 1, Machine: "real"},
		{Step: job.StepCheck, Round: 1, Machine: "real"},
		{Step: job.StepReview, Round: 1, Machine: "real"},
	}
	if diff := cmp.Diff(want, j.Machines); diff != "" {
		t.Error(diff)
	}
	if j.Usage.Turns != 2 || j.Usage.Steps != 3 || j.Instructions == nil || j.Model == nil || j.Sandbox == nil || *j.Disposal != job.Observed {
		t.Errorf("the job lacks what its machine reported:\n%s", w.must("remit", "show", "--json", "last"))
	}
	w.check(matches(string(*j.Credentials), string(job.ByGateway)))
	w.awaitLog("last", "step: bash")
	if got := w.must("cat", "a.txt"); got != "one\nmore\n" {
		t.Errorf("a.txt holds %q", got)
	}
}

func TestFleetKeepsABuilderOnItsMachine(t *testing.T) {
	tier.OnlyInFull(t)
	t.Parallel()
	f := newFleet(t)
	f.worker("first", 1)
	w := f.submitter(map[string]string{".gitignore": "built\n"})
	c := w.mcp("agent")
	m := c.open(nil)
	j := c.work(job.NeedsInput, m, `builder() { if [ $N = 1 ]; then touch built; ask "Which?"; else [ -e built ] && echo two >a.txt; fi; }`, jsonObject{"on": "fleet"})

	// Its machine is busy, and another is free.
	busy := w.start(`builder() { tool true; sleep 7200; }`)
	w.awaitLog(busy, "step: bash")
	f.worker("second", 1)
	w.job(job.Running, "answer", string(j.ID), "two", "--detach")
	if other := w.job(job.Ready, "run", fakeTask(`builder() { touch b; }`)); !slices.Equal(machinesOf(other), []string{"second"}) {
		t.Errorf("a new job ran on %v", machinesOf(other))
	}
	if waiting := w.job(job.Running, "show", string(j.ID)); *waiting.Detail != "it waits for a machine of the fleet" {
		t.Errorf("the job says %q", *waiting.Detail)
	}
	w.check(eventually(func() error {
		return matches(w.must(fleetPath(), "status"), `~first +1/1 +\w+ +`+busy+`\nsecond +0/1`)
	}))

	if stopped := w.job(job.Stopped, "stop", busy); *stopped.Disposal != job.Observed {
		t.Errorf("the disposal of the stopped job is %s", *stopped.Disposal)
	}
	if j = c.wait(job.Ready, j.ID); !slices.Equal(machinesOf(j), []string{"first"}) {
		t.Errorf("the job ran on %v", machinesOf(j))
	}
}

func TestFleetKeepsAResearchersSessionWhileOthersComeAndGo(t *testing.T) {
	tier.OnlyInFull(t)
	t.Parallel()
	f := newFleet(t)
	f.worker("only", 1)
	w := f.submitter(nil)
	asks := w.job(job.NeedsInput, "run", "--lane", "other", fakeTask(`researcher() { if [ $N = 1 ]; then ask "Which?"; else say Done; fi; }`))
	w.job(job.Ready, "run", fakeTask(`builder() { echo two >a.txt; }`))
	w.job(job.Done, "answer", string(asks.ID), "That one.")
}

func TestFleetSetsUpUnderTheMachinesOwnProfile(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	w := f.submitter(map[string]string{".remit.toml": "profile = 'work'\n[setup]\ncommands = ['echo $COLOUR >colour; ! grep broken a.txt']\n"})
	f.worker("only", 1, func(m *world) {
		m.configure(fmt.Sprintf("[profiles.work]\nrepos = [%q]\nenv = ['COLOUR']", w.repo))
		m.env = append(m.env, "COLOUR=red")
	})
	w.job(job.Ready, "run", "--check", "grep red colour", fakeTask(`builder() { cp colour a.txt; }`))

	w.must("sh", "-c", "echo broken >a.txt")
	if j := w.job(job.Failed, "run", "Change a.txt."); *j.Reason != "setup_failed" || j.Setup.Output != "broken" || j.Usage.Turns != 0 {
		t.Errorf("the job is:\n%s", w.must("remit", "show", "last"))
	}
}

func TestFleetStopsARemoteProcessAndKeepsItsWork(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	m := f.worker("only", 1)
	w := f.submitter(nil)
	id := w.start(`builder() { tool 'echo half >a.txt'; sleep 7200; }`)
	w.awaitLog(id, "step: bash")
	if m.idle() == nil {
		t.Fatal("the job's processes are not the worker's")
	}
	w.must("remit", "lease", "revoke", string(w.job(job.Running, "show", id).Lease))

	j := w.job(job.Stopped, "wait", id)
	if *j.Reason != "lease_revoked" || *j.Disposal != job.Observed || !strings.Contains(w.must("remit", "diff", id), "+half") {
		t.Errorf("the job is:\n%s", w.must("remit", "show", id))
	}
	w.check(m.idle())
}

func TestFleetSendsLittleAndTellsTemporalNothing(t *testing.T) {
	t.Parallel()
	const source, key = "a-line-of-source", "key-7f3a9c41d2e85b60"
	f := newFleet(t)
	store := t.TempDir()
	f.bucket = "file://" + store
	f.worker("only", 1, func(w *world) { w.env = append(w.env, "PROVIDER_API_KEY="+key) })
	w := f.submitter(map[string]string{"b.txt": source, ".remit.toml": "[review]\nrounds = 1\n"})
	w.must("sh", "-c", "head -c 1000000 /dev/urandom >large")

	// Only the worker knows that this is a key.
	leaky := w.job(job.Blocked, "run", fakeTask(`builder() { tool 'cat b.txt; printf key-%s 7f3a9c41d2e85b60 | tee c.txt'; }`))
	if !slices.Contains(leaky.Unmet, "secret_in_change") || strings.Contains(w.must("sh", "-c", "remit logs last; remit diff last"), key) {
		t.Errorf("the worker's key got through:\n%s", w.must("remit", "show", "last"))
	}
	w.must("sh", "-c", "echo edited >>a.txt")
	w.job(job.Ready, "run", fakeTask(`builder() { echo more >>a.txt; }`))

	packs, err := filepath.Glob(filepath.Join(store, f.namespace, "packs", "*"))
	w.check(err)
	large := slices.DeleteFunc(slices.Clone(packs), func(pack string) bool {
		info, err := os.Stat(pack)
		return err == nil && info.Size() < 10_000
	})
	if len(packs) != 4 || len(large) != 1 {
		t.Errorf("two bases and two changes took %d packs, and %d are large", len(packs), len(large))
	}

	var history strings.Builder
	w.check(eventually(func() error { return matches(f.ask("workflow", "list"), "~"+string(leaky.ID)+`\S+-step-2`) }))
	for _, id := range regexp.MustCompile(`remit-`+string(leaky.ID)+`\S+`).FindAllString(f.ask("workflow", "list"), -1) {
		history.WriteString(f.ask("workflow", "show", "--workflow-id", id, "--output", "json", "--no-json-shorthand-payloads"))
	}
	for _, payload := range regexp.MustCompile(`"data": *"([^"]+)"`).FindAllStringSubmatch(history.String(), -1) {
		text, err := base64.StdEncoding.DecodeString(payload[1])
		w.check(err)
		history.Write(text)
	}
	w.check(matches(history.String(), `~"LostAfter":`))
	w.check(matches(history.String(), "!~"+source+"|"+key+`|Do the task|b\.txt|`+regexp.QuoteMeta(w.repo)))

	// A pack that was altered in the bucket reaches no other machine.
	w.check(os.WriteFile(large[0], []byte("PACK"), 0o644))
	w.must("git", "checkout", "a.txt")
	stranger := f.submitter(nil)
	stranger.repo = w.repo
	if j := stranger.job(job.Failed, "run", "Change a.txt."); !strings.Contains(*j.Detail, "does not match its hash") {
		t.Errorf("the job says %q", *j.Detail)
	}
}

func TestFleetSaysWhatIsMissing(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	closed := listenOnLoopback(t)
	closed.Close()
	for want, alter := range map[string]func(*fleetSettings){
		"no worker is up":              func(*fleetSettings) {},
		"no Temporal server answers":   func(f *fleetSettings) { f.temporal = closed.Addr().String() },
		"does not serve the namespace": func(f *fleetSettings) { f.namespace = "other" },
		"no bucket to use at s3:":      func(f *fleetSettings) { f.bucket = strings.Replace(f.bucket, "s3://", "s3://no-", 1) },
		"no bucket to use at file:":    func(f *fleetSettings) { f.bucket = "file://" + t.TempDir() + "/none" },
	} {
		broken := f
		alter(&broken)
		w := broken.submitter(nil)
		r := w.run("remit", "--json", "run", "Change a.txt.")
		failure := fromJSON[struct{ Error fault.Error }](t, []byte(r.stdout)).Error
		if r.status != 1 || failure.Code != fault.Unavailable || !strings.Contains(failure.Message, want) || failure.Hint == "" {
			t.Errorf("want %q, got exit %d: %s", want, r.status, r.stdout)
		}
		if jobs := decoded[api.JobList](w, "list").Jobs; len(jobs) > 0 {
			t.Errorf("with %s, a job was started", want)
		}
		w.check(matches(w.run("remit", "doctor").stdout, `~fail +fleet .*`+want))
	}

	// The submitter has neither OpenCode nor a model, and needs none.
	f.worker("only", 1)
	w := f.submitter(nil)
	w.check(matches(w.must("remit", "doctor"), `~(?s)warn +opencode .*ok +fleet `))

	f.temporal = newTemporal(t, f.namespace).address
	w = f.submitter(nil)
	w.check(matches(w.run("remit", "run", "Change a.txt.").stderr, "~only has this bucket, but another Temporal server"))
	w.check(matches(w.must(fleetPath(), "status"), "~^No worker is up"))
}

func fleetBatch(n int, script string) string {
	var tasks strings.Builder
	tasks.WriteString("[defaults]\non = \"fleet\"\n")
	for i := range n {
		tasks.WriteString(batchTask(fmt.Sprint("t", i), "", script))
	}
	return tasks.String()
}

func TestFleetJoinsLocalJobsInABatch(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.worker("only", 2)
	w := f.enrol(newWorld(t, nil))
	// The joint reviewer, on the fleet, finds the files of all three sides.
	script := "builder() { echo changed >a.txt; }\n" +
		"reviewer() { grep -q 'joint reviewer' $PROMPT || return 0\n" +
		"[ $(sed -n 's|.*are in `\\([^`]*\\)`.*|\\1/a.txt|p' $PROMPT | xargs cat | grep -c changed) = 3 ] || exit 1; }"
	w.check(writeFiles(w.dir, map[string]string{"tasks.toml": "contract = 'Change it.'\nreview = 'joint'\n" +
		batchTask("a", "", script) + batchTask("b", "", script) + "on = 'local'\n" + batchTask("c", "", script)}))

	if preview := w.must("remit", "batch", "--preview", "../tasks.toml"); strings.Count(preview, "the fleet") != 2 {
		t.Errorf("the preview does not say which tasks go to the fleet:\n%s", preview)
	}
	b := decoded[api.Batch](w, "wait", string(decoded[api.Batch](w, "batch", "../tasks.toml").ID))
	for _, j := range b.Jobs {
		if local := *j.TaskID == "b"; j.State != job.Ready || local != (j.On == "local") || local != (len(j.Machines) == 0) {
			t.Errorf("task %s ran on %v:\n%s", *j.TaskID, j.Machines, w.must("remit", "show", string(j.ID)))
		}
	}
}

func TestFleetStopsAJobWhoseMissionExpires(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	m := f.worker("only", 1)
	w := f.submitter(nil)
	id := w.start(`builder() { tool true; sleep 7200; }`)
	w.awaitLog(id, "step: bash")
	w.must("remit", "mission", "renew", string(w.job(job.Running, "show", id).Mission), "--ttl", "1s")

	if j := w.job(job.Stopped, "wait", id); *j.Reason != "mission_expired" || *j.Disposal != job.Observed {
		t.Errorf("the job is:\n%s", w.must("remit", "show", id))
	}
	w.check(m.idle())
}
