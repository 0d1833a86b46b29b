package change

import (
	"encoding/json"
	"strings"
	"testing"
)

// Any name of a file comes through JSON, and is shown on one line.
func FuzzPath(f *testing.F) {
	for _, seed := range []string{"a/b", "\xff\"", "a\n\u202e", "\ufffd"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		var got Path
		want := Path(strings.TrimLeft(name, "/"))
		data, _ := json.Marshal(want) // A failure shows in the next line.
		if err := json.Unmarshal(data, &got); err != nil || got != want || strings.ContainsAny(want.Display(), "\r\n\x1b") {
			t.Errorf("%q comes back as %q (%v), and is shown as %s", want, got, err, want.Display())
		}
	})
}

// No body forges a trailer, or ends the message for git am.
func FuzzNewMessage(f *testing.F) {
	f.Add("A\nsubject", "Remit-Job: other\n---\r\n\n\n\ndiff --git a b\nFrom a")
	f.Fuzz(func(t *testing.T, subject, body string) {
		m := NewMessage(subject, body, "own")
		rest, ok := strings.CutSuffix(m.Body, Trailer("own"))
		if !ok || strings.Contains(m.Subject, "\n") {
			t.Fatalf("the message is %+v", m)
		}
		for _, start := range []string{jobTrailer, "---", "diff -", "Index: ", "From "} {
			if strings.Contains("\n"+rest, "\n"+start) {
				t.Errorf("a line begins with %q in %q", start, rest)
			}
		}
	})
}
