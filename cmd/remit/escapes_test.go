package main

import (
	"regexp"
	"testing"

	"remit/internal/job"
)

func TestAWorkerPutsNoEscapeSequenceOnTheTerminal(t *testing.T) {
	t.Parallel()
	// A new title, a cleared screen, the same in its 8-bit form, and text that runs backwards.
	const hostile = `\033]0;owned\007\033[2J\302\2332J\342\200\256`
	const script = `raw=$(printf '` + hostile + `')
		text='a\u001b]0;owned\u0007\u001b[2J\u009b2J\u202ez'
		builder() {
			echo "$raw"; echo "$raw" >&2; tool "echo '$raw'"
			case $N in
			1) echo "$raw" | tee a.txt "file$raw" >"key$raw.pem"; mkfifo "fifo$raw"; echo x >"no/$raw"; ask "a$raw" "b$raw" ;;
			2) rm "no/$raw"; echo "$raw" >>a.txt; deliver "{\"summary\": \"$text\", \"changed_files\": [\"$text\"], \"residual_risks\": [\"$text\"]}" ;;
			*) echo x >"no/$raw"; fail 500 "$raw" ;;
			esac
		}
		reviewer() { approve "{\"summary\": \"$text\", \"findings\": [{\"severity\": \"low\", \"title\": \"$text\", \"file\": \"$text\"}]}"; }`
	w := newWorld(t, map[string]string{".remit.toml": `deny = ["no"]`, "no/keep": "", "check.sh": "printf '" + hostile + "'"})
	w.env = append(w.env, "PAGER=cat")
	raw := regexp.MustCompile("\a|\x1b\\]|\x1b\\[2J|\u009b|\u202e")
	onTerminal := func(status int, args ...string) {
		t.Helper()
		term := w.terminal(args...)
		term.exits(status)
		if raw.MatchString(term.String()) {
			t.Errorf("remit %q wrote:\n%q", args, term)
		}
	}
	look := func() {
		t.Helper()
		for _, args := range [][]string{{"show", "last"}, {"logs", "last"}, {"diff", "last"}, {"list"}} {
			onTerminal(0, args...)
			onTerminal(0, append(args, "--json")...)
		}
	}

	w.job(job.NeedsInput, "run", "--check", "sh check.sh", fakeTask(script))
	look()
	onTerminal(3, "accept", "last")
	onTerminal(0, "answer", "last", "Yes.")
	look()
	onTerminal(1, "revise", "last")
	onTerminal(0, "apply", "last", "--unaccepted", "--owner")
	look()
}
