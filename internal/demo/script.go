package demo

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"remit/internal/scripted"
)

var header = regexp.MustCompile(`Job: (\S+)\nTurn: (\S+)\nRound: (\d+)`)

// script plays both the builder and the reviewer. The builder asks a question,
// mends the bug without a test, is sent back for that, and adds one.
func script(req scripted.Request) scripted.Reply {
	ids := header.FindStringSubmatch(req.Prompt)
	if ids == nil {
		return scripted.Say("This model only knows the demo.")
	}
	block := func(fence, fields string) scripted.Reply {
		return scripted.Say(fmt.Sprintf("```remit-%s\n{\"job\": %q, \"turn\": %q, %s}\n```", fence, ids[1], ids[2], fields))
	}
	builder, firstRound := slices.Contains(req.Tools, "edit"), ids[3] == "1"

	var steps []scripted.Reply
	switch {
	case builder && firstRound && !strings.Contains(req.Prompt, "The answer:"):
		steps = []scripted.Reply{
			scripted.Read("bytes.sh"),
			block("question", `"text": "Should 1536 bytes be 1 KiB or 2 KiB?", "options": ["`+Answer+`", "Round to the nearest"]`),
		}
	case builder && firstRound:
		steps = []scripted.Reply{
			scripted.Edit("bytes.sh", "-gt 1024", "-ge 1024"),
			scripted.Bash("sh test.sh"),
			block("delivery", `"status": "completed", "summary": "Exactly 1024 now moves up a unit.", "changed_files": ["bytes.sh"],
				"verification": [{"command": "sh test.sh", "status": "passed"}]`),
		}
	case builder:
		steps = []scripted.Reply{
			scripted.Read("test.sh"),
			scripted.Edit("test.sh", "expect 2048", "expect 1023 \"1023 B\"\nexpect 1024 \"1 KiB\"\nexpect 2048"),
			scripted.Bash("sh test.sh"),
			block("delivery", `"status": "completed", "summary": "Exactly 1024 now moves up a unit, and tests guard both sides of it.",
				"changed_files": ["bytes.sh", "test.sh"], "verification": [{"command": "sh test.sh", "status": "passed"}],
				"test_change_reason": "Only adds cases.", "responses": [{"id": "F1", "action": "fix", "note": "Added 1023 and 1024."}]`),
		}
	case firstRound:
		steps = []scripted.Reply{
			scripted.Read("test.sh"),
			block("verdict", `"verdict": "request_changes", "summary": "The fix is right, but no test would catch the bug.",
				"findings": [{"severity": "medium", "category": "tests", "file": "test.sh", "line": 7, "title": "No test covers exactly 1024",
				"detail": "test.sh passes with and without the fix.", "suggestion": "Test 1023 and 1024."}]`),
		}
	default:
		steps = []scripted.Reply{
			block("verdict", `"verdict": "approve", "summary": "The boundary is fixed and tested.",
				"prior_findings": [{"id": "F1", "status": "resolved"}]`),
		}
	}
	return steps[min(len(req.Results), len(steps)-1)]
}
