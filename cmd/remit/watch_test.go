package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"remit/internal/job"
	"remit/internal/tier"
)

const (
	keyUp    = "\x1b[A"
	keyDown  = "\x1b[B"
	keyRight = "\x1b[C"
	keyLeft  = "\x1b[D"
)

// colour matches a sequence that sets one of the terminal's colours.
var colour = regexp.MustCompile(`\x1b\[([0-9]+;)*3[1-6][;m]`)

func TestWatchTakesAJobFromItsQuestionToTheWorkTree(t *testing.T) {
	t.Parallel()
	w := newWorld(t, map[string]string{".remit.toml": "[limits]\nagent_apply = false\n"})
	s := w.screen(80, 24, nil, "watch")
	s.shows("No jobs yet")
	id := w.start(`builder() { if [ "$N" = 1 ]; then ask 'Which colour?' red green; else [ "$N" != 2 ] || prompt_has green; echo "round $ROUND" >a.txt; fi; }
reviewer() { [ "$ROUND" = 2 ] || reject "a.txt is wrong"; }`, "--check", "true")
	s.shows("^> "+id+" +needs_input", "enter answer")
	s.press("\r")
	s.shows(`2\. green`, "enter send")
	s.press("q3\x7f\x7f2\r")
	s.shows("^> "+id+" +ready", "Checks +passed check-1", "F1 resolved high: a.txt is wrong", `round 2 · .* \$0\.\d\d$`)
	s.press(keyLeft)
	s.shows(`\[Diff\]`, `^-one`, `^\+round 2`)

	ready := w.job(job.Ready, "show", id)
	s.press("a")
	s.shows("Accept job " + id + " at tree " + ready.Tree.Short())
	s.press("y")
	s.shows("Accepted job", "p apply")
	s.press("p")
	s.shows("Apply job " + id)
	s.press("y")
	s.shows("agent_apply is false", `as the owner\?`)
	s.press("y")
	s.shows("Applied job", "accepted, applied")
	s.press("q")
	if raw := s.ends(); !colour.MatchString(raw) {
		t.Errorf("the view has no colour:\n%q", raw)
	}
	if text := w.must("cat", "a.txt"); text != "round 2\n" {
		t.Errorf("a.txt holds %q", text)
	}
	if audit := w.must("remit", "audit", "--json"); !strings.Contains(audit, `"owner":"terminal"`) {
		t.Errorf("the audit does not say how the owner consented:\n%s", audit)
	}
}

func TestWatchKeepsItsSelectionAndAsksBeforeAStop(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	first := w.start(`builder() { tool 'echo out$((6*7))'; sleep 7200; }`)
	second := w.start(`builder() { sleep 7200; }`)
	s := w.screen(80, 24, []string{"NO_COLOR=1"}, "watch", first)
	s.shows("^> "+first+" +building", "^  "+second, "step: bash echo", `1 step · .* \$0\.01`)
	third := w.start(`builder() { sleep 7200; }`)
	s.shows("^  "+third, "^> "+first)
	s.press(keyRight)
	s.shows(`\[Steps\]`, "out42")
	s.press("a")
	s.shows("Cannot accept job " + first)
	s.press(keyUp + "s")
	s.shows(`Stop job ` + second + `\?`)
	s.press("n")
	s.shows("Nothing was changed")
	s.press(keyDown + "sy")
	s.shows("^> "+first+" +stopped", "^  "+second+" +building")
	s.press("\x03")
	if raw := s.ends(); colour.MatchString(raw) {
		t.Errorf("the view has colour despite NO_COLOR:\n%q", raw)
	}
	w.job(job.Running, "show", second)
}

func TestWatchGroupsABatchAndReviewsAndDiscardsItsTasks(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	alone := w.job(job.Ready, "run", fakeTask(`builder() { echo alone >a.txt; }`))
	b := w.night("echo 0 >0.txt", "echo 1 >1.txt")
	s := w.screen(100, 24, nil, "watch")
	s.shows("^  "+string(b.ID)+` +2 ready · \$0\.04\n> ├ t0 +ready.*\n  └ t1 +ready.*\n  `+string(alone.ID),
		`^─ 3 jobs · 6 steps · .* \$0\.06 ─`)
	s.press("v")
	s.shows("review task t0, job " + string(b.Jobs[0].ID) + ` again\?`)
	s.press("y")
	s.shows(`2 ready · \$0\.05`)
	s.press(keyDown + "d")
	s.shows("As the owner, discard task t1")
	s.press("n")
	s.shows("Nothing was changed")
	w.job(job.Ready, "show", string(b.Jobs[1].ID))
	s.press("dy")
	s.shows("1 ready, 1 discarded", "^> └ t1 +discarded")

	// With room for two rows, the heading stays above the selected task.
	s.resize(30, 9)
	s.shows("^  " + string(b.ID) + ` +1 .*… · \$0\.05\n> └ t1 +discarded`)
}

func TestWatchRevisesAJobThatRunsOrRests(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	id := w.start(`builder() {
	if grep -q 'in green' "$STDIN"; then echo green >a.txt
	elif grep -q 'in red' "$STDIN"; then echo red >a.txt
	else echo kept >kept.txt; tool 'echo begun'; sleep 7200; fi
}`)
	s := w.screen(80, 24, nil, "watch")
	s.shows("step: bash echo", "e revise")
	s.press("e")
	s.shows("Interrupt job " + id)
	s.press("\rin red\r")
	s.shows("^> "+id+" +ready", "kept.txt", "a accept")
	s.press("e")
	s.shows("Revise job " + id)
	s.press("in green\r")
	s.shows("Job " + id + " goes on")
	s.press(keyLeft)
	s.shows(`^\+green`)
}

func TestWatchTellsARateLimitFromTheQueue(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	id := w.start(`builder() { fail 429 'Slow down'; }`, "--patience", "1h")
	s := w.screen(80, 24, nil, "watch")
	s.shows("^> "+id+` +queued \(rate_limited\)`, "^Why ", "s stop")
	s.resize(40, 12)
	s.shows("^> " + id + " +rate_limited")
}

func TestWatchAcceptsOnlyTheTreeThatItShowed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	j := w.job(job.Ready, "run", fakeTask(`builder() { echo "round $ROUND" >a.txt; }`))
	s := w.screen(80, 24, nil, "watch")
	s.shows("a accept")
	s.press("a")
	s.shows("at tree " + j.Tree.Short())
	w.job(job.Ready, "revise", string(j.ID), "once more")
	s.shows("round 2 ·")
	s.press("y")
	s.shows("^error: ", "^hint: ")
	w.job(job.Ready, "show", string(j.ID))
}

func TestWatchShowsAHostileAndHugeJobAtAnySize(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	w := newWorld(t, nil)
	j := w.job(job.Ready, "run", fakeTask(`builder() {
	for i in $(seq 40); do tool 'seq 1000 1400; printf "\033]0;owned\007the\033[2Jend\n"'; done
	printf '\033]0;owned\007\n' >a.txt; seq 200000 >big.txt
	deliver '{"summary": "sum\u001b]0;owned\u0007mary"}'
}`))
	s := w.screen(80, 24, nil, "watch", "last")
	s.shows("Builder +summary")
	s.press(keyRight)
	s.shows(`\[Steps\]`, " ready$")
	s.press("g")
	s.shows("This is the end of the log; remit logs "+string(j.ID), ` 1-\d+ of \d{4}$`)
	s.press(keyRight)
	s.shows(`^\+\\x1b\]0;owned\\a`, "This is the start of the diff", ` 1-\d+ of \d{5}$`)
	s.press(" ")
	s.shows(` 19-37 of \d{5}$`)
	s.press("G")
	s.shows(`^\+\d+\nThis is the start of the diff; remit diff ` + string(j.ID))

	s.resize(40, 12)
	s.shows("^> "+string(j.ID)+" +ready", `^─.{39}$`, `\A(.*\n){11}a accept.*q quit`)
	s.resize(12, 2)
	s.shows(`\A> .*\na accept`)
	s.resize(1, 1)
	s.shows(`\A…`)
	s.resize(120, 40)
	s.shows(`^─.{119}$`, `\A(.*\n){39}a accept.*scroll`)
	s.press("q")
	if raw := s.ends(); strings.Contains(raw, "\x1b]0;owned") {
		t.Errorf("the worker's escape sequence reached the terminal")
	}
}

func TestDiffPagesInColourOnATerminal(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.job(job.Ready, "run", fakeTask(`builder() { printf 'two\033[2J\n' >a.txt; seq 100000 >big.txt; }`))
	paged := filepath.Join(w.dir, "paged")
	for _, env := range [][]string{nil, {"NO_COLOR=1"}} {
		w.screen(80, 24, append(env, "PAGER=cat >"+paged), "diff", "last", "a.txt").ends()
		text, err := os.ReadFile(paged)
		w.check(err)
		if !strings.Contains(string(text), `+two\x1b[2J`) || colour.Match(text) != (env == nil) {
			t.Errorf("with %q the pager got:\n%q", env, text)
		}
	}
	if raw := w.screen(80, 24, []string{"PAGER=head -n 1"}, "diff", "last").ends(); strings.Count(raw, "\n") != 1 {
		t.Errorf("a pager that left early was followed by:\n%q", raw)
	}
	w.screen(80, 24, []string{"PAGER=no-such-pager"}, "diff", "last", "a.txt").shows(`^\+two`)
	if r := w.run("sh", "-c", "remit diff last | head -n 1"); r != (result{stdout: "diff --git a/a.txt b/a.txt\n"}) {
		t.Errorf("a closed pipe gave %+v", r)
	}
}

func TestListAndShowFitANarrowTerminal(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	id := string(w.job(job.Ready, "run", "Make the first file say two, and not one\n"+fakeTask(`builder() { echo two >a.txt; }`)).ID)
	w.screen(40, 40, nil, "list").shows(`\AJOB +STATE +TASK\n`+id+` +ready +Make the first file.*…\n`, `^Next: remit accept `+id)
	w.screen(40, 40, nil, "show", "last").shows(`\A`+id+` +ready\nMake the first file say two, and not one\n`, `^Next: remit accept `+id)
}
