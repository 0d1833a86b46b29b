package git

import (
	"context"
	"slices"
	"strings"

	"remit/internal/lists"
)

// Holding returns the texts that occur in some file of commit. They reach git on stdin, so no process
// list or log shows them. A text that spans lines is never found, and a text whose every occurrence
// overlaps another text may be missed.
func (r Repo) Holding(ctx context.Context, commit ID, texts []string) ([]string, error) {
	texts = lists.Filter(texts, func(t string) bool { return t != "" && !strings.ContainsAny(t, "\x00\r\n") })
	if len(texts) == 0 {
		return nil, nil
	}
	// The negative options undo the user's configuration.
	out, err := r.output(ctx, terminated(texts, '\n'), "grep", "--fixed-strings", "--text", "--only-matching", "-h",
		"--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules", "-f", "-", string(commit), "--")
	if err != nil && !answeredNo(err) {
		return nil, err
	}
	// Of several texts that begin at one place, git prints only the longest.
	found := strings.Join(slices.Compact(slices.Sorted(strings.Lines(out))), "")
	return lists.Filter(texts, func(t string) bool { return strings.Contains(found, t) }), nil
}
