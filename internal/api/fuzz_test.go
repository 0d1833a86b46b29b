package api

import (
	"strings"
	"testing"
)

// Only the commands of a hint are reworded, and its next step is one of them.
func FuzzHint(f *testing.F) {
	f.Add(`remit revise ab3k7m2q "…" --interrupt, or remit discard ab3k7m2q --owner`)
	f.Add("try remit run --base ab3k7m2q; remit lease grant m-ab3k7m2q --role reviewer")
	f.Add("remit accept JOB --waive a --reason \"b c\" or remit apply b-ab3k7m2q")
	f.Fuzz(func(t *testing.T, hint string) {
		for _, set := range []ToolSet{FullSet, BriefSet} {
			rest := set.Word(hint)
			for _, prose := range commandLine().Split(hint, -1) {
				var found bool
				if _, rest, found = strings.Cut(rest, prose); !found {
					t.Fatalf("%q has lost %q", set.Word(hint), prose)
				}
			}
			n := set.next(hint)
			if n == nil {
				continue
			}
			if !strings.Contains(hint, n.Command) || !strings.Contains(n.Command, string(n.Arguments.Job)) {
				t.Errorf("next is %+v", n)
			}
			if n.Tool != nil && !strings.Contains(set.Word(hint), *n.Tool) {
				t.Errorf("next is %s, which %q does not name", *n.Tool, set.Word(hint))
			}
			if after := set.afterError(hint); after.Tool != nil && *after.Tool == "job_accept" {
				t.Error("an error leads to an acceptance")
			}
		}
	})
}
