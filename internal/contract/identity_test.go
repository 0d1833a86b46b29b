package contract

import (
	"testing"
	"time"
)

func TestLikeness(t *testing.T) {
	opened := time.Unix(1000, 0)
	before, after := opened.Add(-time.Hour), opened.Add(time.Hour)
	marked, release1 := Identity{Mark: "m", CopyMark: "c"}, Identity{}
	for name, test := range map[string]struct {
		identity Identity
		seen     Sighting
		want     Likeness
	}{
		"renamed, with no commit":      {marked, Sighting{"/new", "m", "", before, NoCommits}, Original},
		"rewritten and collected":      {marked, Sighting{"/old", "m", "", before, Unrelated}, Original},
		"on another file system":       {marked, Sighting{"/new", "x", "", after, Related}, Kin},
		"rewritten there":              {marked, Sighting{"/new", "c", "", after, Unrelated}, Copy},
		"cloned again in place":        {marked, Sighting{"/old", "x", "", after, Related}, Kin},
		"a clone that lay beside it":   {marked, Sighting{"/new", "x", "", before, Related}, Stranger},
		"a new linked work tree":       {marked, Sighting{"/new", "x", "w", after, Related}, Stranger},
		"the main one of a linked one": {Identity{Worktree: "w"}, Sighting{"/new", "x", "", after, Related}, Stranger},
		"an older one moved in":        {marked, Sighting{"/old", "x", "", before, Unrelated}, Stranger},
		"a new one, with no commit":    {marked, Sighting{"/old", "x", "", after, NoCommits}, Stranger},
		"release 1, renamed":           {release1, Sighting{"/new", "x", "", before, Related}, Kin},
		"release 1, rewritten":         {release1, Sighting{"/old", "x", "", before, Unrelated}, Presumed},
		"release 1, replaced":          {release1, Sighting{"/old", "x", "", after, Unrelated}, Stranger},
		"no births, and no commit":     {release1, Sighting{Root: "/old"}, Presumed},
		"no births, elsewhere":         {release1, Sighting{Root: "/new"}, Stranger},
		"no births, other commits":     {release1, Sighting{Root: "/old", History: Unrelated}, Stranger},
	} {
		m := Mission{Repo: "/old", CreatedAt: opened, Identity: test.identity}
		if got := m.Likeness(test.seen); got != test.want {
			t.Errorf("%s: got likeness %d, want %d", name, got, test.want)
		}
	}
}
