package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"remit/internal/api"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/scripted"
	"remit/internal/tier"
)

// A chore is a task of the rehearsal. Its builder runs work in every round.
type chore struct{ id, keys, work string }

// The tests of the rehearsal's project are scripts, which pass by exiting with 0.
const rehearsalRunner = `status=0
echo '<testsuite name="all">' >report.xml
for file in ${1:-tests}/*_test.sh; do
	failure=
	sh "$file" || { failure='<failure/>'; status=1; }
	echo "<testcase name=\"$file\" file=\"$file\">$failure</testcase>" >>report.xml
done
echo '</testsuite>' >>report.xml
exit $status`

var chores = []chore{
	{"limited", "", "echo 1 >one.txt"},
	{"child", `depends_on = ["limited"]`, "echo $(($(cat one.txt) + 1)) >two.txt"},
	{"grandchild", `depends_on = ["child"]`, "echo $(($(cat two.txt) + 1)) >three.txt; echo 'grep 3 three.txt' >tests/three_test.sh"},
	{"flaky", "", "touch shaky.txt"},
	{"asks", "", "echo tabs >style.txt"},
	{"styled", `depends_on = ["asks"]`, "cp style.txt styled.txt"},
	{"skips", `checks = ["sh test.sh pending"]`, `if [ ROUND = 1 ]; then echo 'exit 0 # skipped' >pending/answer_test.sh
		else git checkout HEAD -- pending; fi; echo $((40 + ROUND)) >answer.txt`},
	{"left", "", "grep -q left CHANGES || echo left >>CHANGES"},
	{"right", "", "grep -q right CHANGES || echo right >>CHANGES"},
	{"rename", "", "sed -i.old s/greet/hello/ lib.sh main.sh $(ls caller.sh); rm *.old"},
	{"caller", "", `echo ". ./lib.sh; $(cut -d'(' -f1 lib.sh)" >caller.sh; echo 'sh caller.sh | grep hi' >tests/caller_test.sh`},
	{"hopeless", "", "echo 'grep odd two.even' >tests/impossible_test.sh"},
}

var (
	choreID   = regexp.MustCompile(`Do the chore (\w+)\.`)
	findingID = regexp.MustCompile(`(?m)^### (F\d+) `)
)

// rehearsalModel plays the chores. Its reviewer approves anything, so only the host stands in the way.
func rehearsalModel() func(scripted.Request) scripted.Reply {
	var refused atomic.Bool
	return func(req scripted.Request) scripted.Reply {
		id := choreID.FindStringSubmatch(req.System)[1]
		switch {
		case !isBuilder(req):
			rulings := lists.Map(findingID.FindAllStringSubmatch(req.Prompt, -1), func(m []string) string {
				return fmt.Sprintf(`{"id": %q, "status": "withdrawn"}`, m[1])
			})
			return replyBlock(req, "verdict", `"verdict": "approve", "prior_findings": [`+strings.Join(rulings, ",")+`]`)
		case id == "limited" && !refused.Swap(true):
			return scripted.Reply{Status: 429, Text: "slow down", RetryAfter: 20 * time.Second}
		case id == "asks" && !strings.Contains(req.Prompt, "The answer:"):
			return replyBlock(req, "question", `"text": "Tabs or spaces?"`)
		}
		work := chores[slices.IndexFunc(chores, func(c chore) bool { return c.id == id })].work
		return building(scripted.Bash(strings.ReplaceAll(work, "ROUND", promptHeader.FindStringSubmatch(req.Prompt)[3])))(req)
	}
}

func TestARehearsalOfANight(t *testing.T) {
	tier.OnlyInFull(t)
	t.Parallel()
	var shaken atomic.Bool
	shaky := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !shaken.Swap(true) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer shaky.Close()
	w := newWorld(t, map[string]string{
		".remit.toml": `checks = [{name = "test", run = "sh test.sh", report = "report.xml"}]`, ".gitignore": "report.xml\n",
		"test.sh": rehearsalRunner, "CHANGES": "first\n", "lib.sh": "greet() { echo hi; }\n", "main.sh": ". ./lib.sh; greet\n",
		"tests/main_test.sh": "sh main.sh | grep hi", "tests/shaky_test.sh": "[ ! -e shaky.txt ] || curl -sf " + shaky.URL,
		"pending/answer_test.sh": "grep 42 answer.txt",
	})
	w.play("1", "notify = 'jq -r .event >>told'", rehearsalModel())
	file := []byte("integrate = true\ncost_usd = 5\ndefaults = {patience = '1h', questions = 'decide'}\n")
	for _, c := range chores {
		file = fmt.Appendf(file, "[[tasks]]\nid = %q\ntask = 'Do the chore %[1]s.'\n%s\n", c.id, c.keys)
	}
	w.check(writeFiles(w.dir, map[string]string{"night.toml": string(file)}))

	id := string(decoded[api.Batch](w, "batch", "../night.toml").ID)
	w.must("sh", "-c", "echo main >>CHANGES && git commit -qam 'Move on'")
	b := decoded[api.Batch](w, "wait", id)
	jobs, logs := map[string]api.Job{}, ""
	for _, j := range b.Jobs {
		jobs[*j.TaskID], logs = j, logs+w.must("remit", "logs", string(j.ID))
		if (j.State == job.Ready) == (*j.TaskID == "hopeless") {
			t.Fatalf("in the morning:\n%s\n%s", w.must("remit", "show", id), w.must("remit", "logs", string(j.ID)))
		}
	}
	w.check(matches(fmt.Sprint(jobs["limited"].Usage.WaitedSeconds > 0, jobs["skips"].Round, jobs["asks"].Assumptions), `~^true 2 .*Tabs or spaces`))
	w.check(matches(fmt.Sprint(jobs["flaky"].WarningCodes()), "~flaky"))
	if sentBack := strings.Count(logs, "it moves on top of the rest of its batch"); sentBack != 2 {
		t.Errorf("the union has sent %d tasks back:\n%s", sentBack, logs)
	}
	w.check(eventually(func() error { return matches(w.run("cat", "../home/told").stdout, "batch_rested\n") }))

	l := decoded[api.Landing](w, "land", id, "--mend", "--owner", "--branch", "night")
	if len(l.Landed) != 11 || len(l.Left) != 1 || l.Left[0].Job != jobs["hopeless"].ID {
		t.Fatalf("%d have landed, and these are left: %+v", len(l.Landed), l.Left)
	}
	w.check(matches(w.must("cat", "../home/told"), "batch_rested\n"))
	const fresh = "git clone -qb night . ../fresh && cd ../fresh && sh test.sh && sh test.sh pending && sort CHANGES && cat pending/*"
	w.check(matches(w.must("sh", "-c", fresh), `~first\nleft\nmain\nright\ngrep 42 answer.txt$`))
	w.must("remit", "report", id, "-o", "../night.html")
	page, err := os.ReadFile(filepath.Join(w.dir, "night.html"))
	w.check(err)
	lead, _, _ := strings.Cut(string(page), "<details")
	w.check(matches(lead, `~(?s)hopeless.*check test failed`))
}

func TestTheDemoOfANightEndsWithThePageAndTheBranch(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	w := newWorld(t, nil)
	w.useOpenCode("1", "")
	w.check(writeFiles(w.dir, map[string]string{"tmp/.keep": ""}))
	w.check(os.RemoveAll(filepath.Join(w.dir, "home/.config")))
	w.env = append(w.env, "TMPDIR="+filepath.Join(w.dir, "tmp"))

	r := w.run("remit", "demo", "--night")
	if r.status != 0 {
		t.Fatalf("exit %d:\n%s%s", r.status, r.stdout, r.stderr)
	}
	w.expect(r.stderr, `~boundary: queued \(rate_limited\)`)
	w.expect(r.stdout, `~Move up a unit at exactly 1024`, `~Print tebibytes`, `~Add a README`, `~Test a size of zero`)
	left, err := filepath.Glob(filepath.Join(w.dir, "tmp", "remit-*"))
	if err != nil || len(left) != 1 || !strings.Contains(r.stdout, left[0]) {
		t.Fatalf("the demo has left %v (%v), and said:\n%s", left, err, r.stdout)
	}
	w.expect(w.must("cat", left[0]), `~the task contradicts itself`, `~One script needs no instructions`)
}
