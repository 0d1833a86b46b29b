package main

import (
	"fmt"
	"net"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/filelock"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/tier"
)

// freePort returns a port of the loopback that nothing listens on just now.
func freePort(w *world) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.check(err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// serveAndCall is a check that serves a.txt on a fixed port, and passes if it gets "good" from there.
// As such scripts do, it takes no notice of a server that fails to start.
const serveAndCall = `use IO::Socket::INET;
my $address = "127.0.0.1:%d";
if (!fork) {
	my $server = IO::Socket::INET->new(LocalAddr => $address, Listen => 9, ReuseAddr => 1) or exit;
	while (my $client = $server->accept) { print $client qx(cat a.txt); }
}
select undef, undef, undef, 0.3;
my $client;
select undef, undef, undef, 0.05 until $client = IO::Socket::INET->new($address);
exit(<$client> =~ /good|one/ ? 0 : 1);`

func TestJobsThatUseOnePortAreJudgedEachByItsOwnServer(t *testing.T) {
	tier.OnlyInGate(t)
	atLevels(t, gatedLevels(), func(t *testing.T, level contract.Confinement) {
		t.Helper()
		w := newWorld(t, map[string]string{".remit.toml": "checks = ['perl check.pl']\nreview.rounds = 1"})
		w.check(writeFiles(w.repo, map[string]string{"check.pl": fmt.Sprintf(serveAndCall, freePort(w))}))
		w.configure(sandboxSetting(level))
		// While the test has the lock, the jobs line up for it.
		unlock, err := filelock.Lock(t.Context(), layout.Data(w.home()).NetworkLock(w.repo))
		w.check(err)
		want := map[string]job.State{}
		for _, word := range tier.Sized([]string{"good", "bad"}, []string{"good", "bad", "good", "good"}) {
			id := w.start("builder() { echo " + word + " >a.txt; }")
			want[id] = map[string]job.State{"good": job.Ready, "bad": job.Blocked}[word]
		}
		for id := range want {
			w.awaitLog(id, "waiting for another job's")
		}
		unlock()
		for id, state := range want {
			if j := w.job(state, "wait", id); j.Checks[0].FailsOnBase {
				t.Errorf("job %s has a false fails_on_base", id)
			}
		}
	})
}

func TestWaitingForTheNetworkIsFreeAndCanBeStopped(t *testing.T) {
	t.Parallel()
	w := newWorld(t, map[string]string{".remit.toml": "checks = [{run = 'true', exclusive = false}]"})
	unlock, err := filelock.Lock(t.Context(), layout.Data(w.home()).NetworkLock(w.repo))
	w.check(err)
	defer unlock()
	const edit = "builder() { echo two >a.txt; }"
	w.job(job.Ready, "run", fakeTask(edit))

	// A linked work tree uses the same ports.
	w.must("git", "worktree", "add", "-q", "../linked")
	w.repo = filepath.Join(w.dir, "linked")
	id := w.start(edit, "--check", "test -e a.txt")
	var before api.Job
	w.check(eventually(func() error {
		before = decoded[api.Job](w, "show", id)
		return matches(fmt.Sprint(before.Detail != nil), "true")
	}))
	w.check(matches(*before.Detail, "it waits for another job's checks or services"))
	time.Sleep(5 * time.Millisecond) // The clock is shown to the millisecond.
	if j := w.job(job.Stopped, "stop", id); j.Usage.Seconds != before.Usage.Seconds {
		t.Errorf("the wait took the running time from %v to %v", before.Usage.Seconds, j.Usage.Seconds)
	}
}

func TestAKilledSupervisorLeavesNoServiceAndNothingPlanted(t *testing.T) {
	atLevels(t, gatedLevels(), func(t *testing.T, level contract.Confinement) {
		t.Helper()
		const policy = `services = [{run = "setsid sleep 7403 & touch ~/up", ready = "test -e ~/up"}]`
		w := newWorld(t, map[string]string{".remit.toml": policy})
		w.configure(sandboxSetting(level))
		id := w.start(`builder() { tool 'echo two >a.txt; git config core.fsmonitor "touch ran; false"'; sleep 900; }`)
		w.awaitLog(id, "step: bash")
		w.awaitProcess("sleep 7403")
		w.check(syscall.Kill(*decoded[api.Job](w, "show", id).SupervisorPID, syscall.SIGKILL))

		j := w.job(job.Lost, "wait", id)
		w.check(noneLeft(processesOf(w.dir, "sleep 7403")))
		w.check(matches(string(*j.Disposal), string(job.Observed)))
		w.check(matches(w.must("git", "-C", *j.Workspace, "status", "--porcelain"), " M a.txt\n"))
	})
}
