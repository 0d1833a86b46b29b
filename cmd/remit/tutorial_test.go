package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"remit/internal/scripted"
	"remit/internal/tier"
)

// tutorialModel does the tutorial's three tasks.
func tutorialModel(req scripted.Request) scripted.Reply {
	const test = `echo 'test("drops punctuation", () => equal(slug("Hi, you!"), "hi-you"));' >>slug.test.js`
	summary, steps := "Trim spaces in slugs", []scripted.Reply{scripted.Edit("slug.js", "title.", "title.trim().")}
	switch brief := req.System + req.Prompt; {
	case strings.Contains(brief, "Write a short README.md"):
		summary, steps = "Describe slug in a README", []scripted.Reply{scripted.Write("README.md", "`slug(\"Hi, you!\")` is `hi-you`.\n")}
	case strings.Contains(brief, "Make slug() drop punctuation"):
		summary = "Drop punctuation from slugs"
		steps = []scripted.Reply{scripted.Edit("slug.js", "trim().", `trim().replace(/\p{P}/gu, "").`), scripted.Bash(test)}
	}
	reply := building(steps...)(req)
	if isBuilder(req) {
		reply.Text = strings.Replace(reply.Text, `"summary": "ok"`, `"summary": "`+summary+`.", "commit": {"subject": "`+summary+`"}`, 1)
	} else {
		reply.Text = strings.Replace(reply.Text, `"ok"`, `"The change does what was asked."`, 1)
	}
	return reply
}

var (
	shellBlock = regexp.MustCompile("(?s)```(sh|console)\n(.*?)```")
	batchID    = regexp.MustCompile(`\bb-[a-z2-7]{8}\b`)
	// fleeting matches what differs from run to run: paths, ids, hashes, numbers and the space around them.
	fleeting = regexp.MustCompile(`(?:^| )/\S+|\b[a-z2-7]{8}\b|\b[0-9a-f]{7,}\b|[0-9.]+(?:ms|m|s)?|\s`)
)

// Each line of output that the tutorial shows must come from its command, in that order.
func TestTheTutorialWorksAsWritten(t *testing.T) {
	tier.OnlyInGate(t)
	t.Parallel()
	page, err := os.ReadFile("../../docs/tutorial.md")
	w := newWorld(t, nil)
	w.check(err)
	w.useModel(tutorialModel)
	_, steps, _ := strings.Cut(string(page), "## Make a project") // Before that, it needs an account.

	w.repo = w.dir
	var batch string
	for _, block := range shellBlock.FindAllStringSubmatch(steps, -1) {
		if block[1] == "sh" {
			w.must("sh", "-ec", block[2])
			w.repo = filepath.Join(w.dir, "slugs")
			continue
		}
		for _, step := range strings.Split("\n"+block[2], "\n$ ")[1:] {
			command, shown, _ := strings.Cut(step, "\n")
			printed := w.must("sh", "-c", "exec 2>&1; "+batchID.ReplaceAllString(command, batch))
			if batch == "" {
				batch = batchID.FindString(printed)
			}
			t.Logf("$ %s\n%s", command, printed)
			if line, found := firstMissing(shown, printed); found {
				t.Errorf("%s does not print: %s", command, line)
			}
		}
	}
	w.check(matches(w.must("sh", "-c", "git merge -q night && npm test && cat README.md"), "~(?s)pass 3.*hi-you"))
}

// firstMissing returns the first of the shown lines that printed does not have in its place.
func firstMissing(shown, printed string) (line string, found bool) {
	rest := strings.Split(printed, "\n")
	for line := range strings.SplitSeq(shown, "\n") {
		want := fleeting.ReplaceAllString(line, "")
		if want == "" || want == "…" {
			continue
		}
		i := slices.IndexFunc(rest, func(got string) bool { return fleeting.ReplaceAllString(got, "") == want })
		if i < 0 {
			return line, true
		}
		rest = rest[i+1:]
	}
	return "", false
}
