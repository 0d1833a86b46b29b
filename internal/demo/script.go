package demo

import (
	"fmt"
	"slices"
	"strings"

	"remit/internal/lazy"
	"remit/internal/scripted"
)

var header = lazy.Regexp(`Job: (\S+)\nTurn: (\S+)\nRound: (\d+)`)

var unknown = scripted.Say("This model only knows the demo.")

func isReview(req scripted.Request) bool { return strings.Contains(req.Prompt, "You are the reviewer") }

// block returns the reply that ends req's turn: a remit-FENCE block with the given JSON fields.
func block(req scripted.Request, fence, fields string) scripted.Reply {
	ids := header().FindStringSubmatch(req.Prompt)
	if ids == nil {
		return unknown
	}
	return scripted.Say(fmt.Sprintf("```remit-%s\n{\"job\": %q, \"turn\": %q, %s}\n```", fence, ids[1], ids[2], fields))
}

const (
	halfFix = "size=$1\n[ \"$size\" != 1024 ] || { echo \"1 KiB\"; exit; }\n"
	// proof is the test that the reviewer writes, at proofPath.
	proof, proofPath = "expect 1048576 \"1 MiB\"\n", "tests/mebibyte_test.sh"
)

// script plays both the builder and the reviewer. The builder asks a question, and mends
// only the example in the task. The reviewer proves that with a test, and the builder mends the rest.
func script(req scripted.Request) scripted.Reply {
	ids := header().FindStringSubmatch(req.Prompt)
	if ids == nil {
		return unknown
	}
	builder, firstRound := !isReview(req), ids[3] == "1"
	const finding = `"severity": "high", "category": "correctness", "file": "bytes.sh", "line": 4,
		"title": "Only 1024 itself is mended", "detail": "1048576 still prints as 1024 KiB.",
		"suggestion": "Mend the comparison in the loop."`
	const refusal = `"verdict": "request_changes", "summary": "It special-cases the example, and the bug is still there."`

	// play returns the step that follows those whose results have come.
	play := func(steps ...scripted.Reply) scripted.Reply { return steps[min(len(req.Results), len(steps)-1)] }
	switch {
	case builder && firstRound && !strings.Contains(req.Prompt, "The answer:"):
		return play(
			scripted.Read("bytes.sh"),
			block(req, "question", `"text": "Should 1536 bytes be 1 KiB or 2 KiB?", "options": ["`+Answer+`", "Round to the nearest"]`),
		)
	case builder && firstRound:
		return play(
			scripted.Edit("bytes.sh", "size=$1\n", halfFix),
			scripted.Write("tests/kibibyte_test.sh", "expect 1024 \"1 KiB\"\n"),
			scripted.Bash("sh test.sh"),
			block(req, "delivery", `"status": "completed", "summary": "1024 now prints as 1 KiB.",
				"changed_files": ["bytes.sh", "tests/kibibyte_test.sh"], "verification": [{"command": "sh test.sh", "status": "passed"}]`),
		)
	case builder:
		return play(
			scripted.Edit("bytes.sh", halfFix, "size=$1\n"),
			scripted.Edit("bytes.sh", "-gt 1024", "-ge 1024"),
			scripted.Write(proofPath, proof),
			scripted.Bash("sh test.sh"),
			block(req, "delivery", `"status": "completed", "summary": "Exactly 1024 of any unit now moves up to the next.",
				"changed_files": ["bytes.sh", "tests/kibibyte_test.sh", "`+proofPath+`"],
				"verification": [{"command": "sh test.sh", "status": "passed"}],
				"responses": [{"id": "F1", "action": "fix", "note": "Mended the loop, and kept the test."}]`),
		)
	case firstRound && slices.Contains(req.Tools, "bash"):
		return play(
			scripted.Write(proofPath, proof),
			scripted.Bash("sh test.sh"),
			block(req, "verdict", refusal+`, "findings": [{`+finding+`, "proof": ["`+proofPath+`"]}]`),
		)
	case firstRound: // Without a sandbox, a reviewer only reads.
		return play(scripted.Read("bytes.sh"), block(req, "verdict", refusal+`, "findings": [{`+finding+`}]`))
	}
	return block(req, "verdict", `"verdict": "approve", "summary": "The boundary is mended for every unit, and tested.",
		"prior_findings": [{"id": "F1", "status": "resolved"}]`)
}
