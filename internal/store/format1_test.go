package store

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/lists"
)

// standing sums up what the rules make of a job that was read from text.
func standing(t *testing.T, text []byte) (*job.Job, string) {
	t.Helper()
	j := new(job.Job)
	if err := fromFormat1(j, text); err != nil {
		t.Fatal(err)
	}
	gates := lists.Map(j.Unmet(job.Surroundings{}), func(r evidence.Requirement) string { return string(r.Gate) })
	r := j.Review()
	return j, fmt.Sprintf("[%s] %s of %q, last saw %q", strings.Join(gates, " "), r.Decision, r.Tree, r.LastSeen)
}

func TestWhatAJobOfFormat1StandsFor(t *testing.T) {
	const (
		common = `"id": "j", "lane": "coding", "base": {"tree": "B"}, "work": {"tree": "T"}, "round": {"number": 2, "start": "T"},
			"contract": {"version": 1, "checks": [{"name": "test"}], "policy": {"review": {"by": "worker"}}}`
		passed   = `"evidence": {"tree": "T", "results": {"snapshot": [{"name": "test", "status": "passed"}]}}`
		own      = `{"round": 1, "tree": "T", "source": "worker", "decision": "approve"}`
		approval = `"review": {"decision": "approve", "tree": "T", "last_seen": "T"}`
		approved = passed + `, "verdicts": [` + own + `], ` + approval
		jointly  = passed + `, "verdicts": [` + own + `, {"tree": "T", "source": "joint", "raised": ["F1"]}], `
		revised  = `"messages": [{"round": 2, "text": "take that out"}]`
	)
	tests := []struct{ name, doc, want string }{
		{"ready", approved, `[] approve of "T", last saw "T"`},
		{
			"asked for afresh", `"verdicts": [` + own + `], "review": {"decision": "approve", "last_seen": "T"}`,
			`[checks_failed review_missing] approve of "", last saw "T"`,
		},
		{"rebased", `"verdicts": [` + own + `], "review": {"decision": "approve"}`, `[checks_failed review_missing] approve of "", last saw ""`},
		{"edited", approved + `, "work": {"tree": "E"}`, `[checks_failed stale_review] approve of "T", last saw "T"`},
		{
			"about to be reviewed again", approved + `, "state": "running", "dispatch": {"step": "review"}`,
			`[review_missing] approve of "", last saw "T"`,
		},
		{
			"refused, with no finding left", strings.ReplaceAll(approved, "approve", "request_changes"),
			`[review_refused] request_changes of "T", last saw "T"`,
		},
		{
			"a revision handed back", approved + `, "state": "blocked", "reason": "worker_blocked", ` + revised,
			`[revision_open] approve of "T", last saw "T"`,
		},
		{
			"a revision that was reviewed", strings.ReplaceAll(approved, `"round": 1`, `"round": 2`) + `, "state": "ready", ` + revised,
			`[] approve of "T", last saw "T"`,
		},
		{
			"a side that waits", approved + `, "joint": {}, "state": "queued", "dispatch": {"step": "review", "awaits": "joint_review"}`,
			`[review_missing] approve of "T", last saw "T"`,
		},
		{"an approved side", jointly + approval + `, "joint": {"approved": {"j": "T"}}`, `[] approve of "T", last saw "T"`},
		{"a side refused in its last round", jointly + `"joint": {}, "review": {"decision": "request_changes", "tree": "T", "last_seen": "T",
			"findings": [{"id": "F1", "severity": "low", "status": "open"}]}`, `[review_missing findings_open] request_changes of "T", last saw "T"`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			j, got := standing(t, []byte("{"+common+", "+tt.doc+"}"))
			if got != tt.want {
				t.Errorf("got %s, want %s", got, tt.want)
			}
			// This release writes it back, and then an earlier one, for which the facts no longer stand.
			j.Facts = append(j.Facts, evidence.Fact{Key: j.FactKey(), Body: evidence.Responses{}})
			doc, err := toFormat1(j)
			for _, writer := range []string{"this release", "an earlier one"} {
				text, _ := json.Marshal(doc)
				back, got := standing(t, text)
				if _, kept := back.Facts[len(back.Facts)-1].Body.(evidence.Responses); kept != (doc.Later != nil) {
					t.Errorf("as %s writes it, a fact that format 1 lacks is kept = %t", writer, kept)
				}
				if err != nil || got != tt.want {
					t.Errorf("as %s writes it: got %s (%v), want %s", writer, got, err, tt.want)
				}
				doc.Later = nil
			}
		})
	}
}

func TestAStoreThatALaterReleaseHasMigratedIsNotWritten(t *testing.T) {
	s := openAt(t, t.TempDir())
	if _, err := s.db.Exec(fmt.Sprint("PRAGMA user_version = ", Format+1)); err != nil {
		t.Fatal(err)
	}
	err := s.Update(t.Context(), func(*Tx) error { return nil })
	if err == nil || !strings.Contains(err.Error(), "newer Remit") {
		t.Errorf("got %v", err)
	}
}
