package demo

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"remit/internal/scripted"
)

// A nightTask is a task of the night's batch, with what its scripted builder makes of it.
type nightTask struct {
	id, text, after string
	// limited makes the provider refuse the task's first request. question, if set, is what the builder asks
	// first.
	limited  bool
	question string
	// work is a command, which is run again after a conflict. delivery has the fields of the reply.
	work, delivery string
}

// delivered returns the fields of a completed delivery.
func delivered(subject, summary string) string {
	return fmt.Sprintf(`"status": "completed", "summary": %q, "commit": {"subject": %q}`, summary, subject)
}

var nightTasks = []nightTask{
	{
		id: "boundary", text: Task, limited: true,
		work:     `sed s/-gt/-ge/ bytes.sh >new && mv new bytes.sh && echo 'expect 1024 "1 KiB"' >tests/kibibyte_test.sh`,
		delivery: delivered("Move up a unit at exactly 1024", "Exactly 1024 of any unit now moves up to the next."),
	},
	{
		id: "tebibytes", text: "Print sizes of a tebibyte and more in TiB.", after: "boundary",
		work: `grep -q TiB bytes.sh || { sed 's/GiB;/GiB TiB;/' bytes.sh >new && mv new bytes.sh; }; ` +
			`echo 'expect 1099511627776 "1 TiB"' >tests/tebibyte_test.sh; echo '- Sizes go up to TiB.' >>CHANGES.md`,
		delivery: delivered("Print tebibytes", "The list of units now ends in TiB."),
	},
	{
		id: "readme", text: "Write a README that shows how to use bytes.sh.", question: "Should the README cover installing it too?",
		work:     `echo 'Run sh bytes.sh 2048 to get 2 KiB.' >README.md; echo '- There is a README.' >>CHANGES.md`,
		delivery: delivered("Add a README", "It has one example.") + `, "assumptions": ["One script needs no instructions to install it."]`,
	},
	{
		id: "decimal", text: "Print 2048 as 2 kB, and keep the tests as they are.",
		delivery: `"status": "blocked", "summary": "tests/sizes_test.sh requires 2 KiB for 2048, so the task contradicts itself."`,
	},
}

// nightLimit is long enough for a job to leave its turn, and wait.
const nightLimit = 12 * time.Second

// nightScript returns the model of one night. Its reviewer approves whatever the host lets through.
func nightScript() func(scripted.Request) scripted.Reply {
	var refused atomic.Bool
	return func(req scripted.Request) scripted.Reply {
		for _, t := range nightTasks {
			switch {
			case !strings.Contains(req.System, t.text):
			case isReview(req):
				return block(req, "verdict", `"verdict": "approve", "summary": "It does what was asked."`)
			case t.limited && !refused.Swap(true):
				return scripted.Reply{Status: http.StatusTooManyRequests, Text: "Rate limit reached", RetryAfter: nightLimit}
			case t.question != "" && !strings.Contains(req.Prompt, "The answer:"):
				return block(req, "question", fmt.Sprintf(`"text": %q`, t.question))
			case t.work != "" && len(req.Results) == 0:
				return scripted.Bash(t.work)
			default:
				return block(req, "delivery", t.delivery)
			}
		}
		return unknown
	}
}

// WriteNight writes the batch file of the night, and returns its path.
func (f *Fixture) WriteNight() (string, error) {
	var file strings.Builder
	file.WriteString("integrate = true\ncost_usd = 5\n\n[defaults]\npatience = \"8h\"\nquestions = \"decide\"\n")
	for _, t := range nightTasks {
		fmt.Fprintf(&file, "\n[[tasks]]\nid = %q\ntask = %q\n", t.id, t.text)
		if t.after != "" {
			fmt.Fprintf(&file, "depends_on = [%q]\n", t.after)
		}
	}
	path := filepath.Join(f.dir, "night.toml")
	return path, os.WriteFile(path, []byte(file.String()), 0o600)
}

// MoveMain commits what a colleague might have overnight.
func (f *Fixture) MoveMain(ctx context.Context) error {
	if err := os.WriteFile(filepath.Join(f.Repo, "tests", "zero_test.sh"), []byte("expect 0 \"0 B\"\n"), 0o600); err != nil {
		return err
	}
	return f.commit(ctx, "Test a size of zero")
}
