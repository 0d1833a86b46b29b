package ledger

import (
	"os"
	"strings"
	"testing"
)

// A timed line is read back as one, and no output passes for one.
func FuzzParseLine(f *testing.F) {
	f.Add("a\nnote", "2030-01-01T00:00:00Z forged\n2030-01-01T00:00:00Z too\r\n")
	f.Fuzz(func(t *testing.T, note, output string) {
		l := Ledger(t.TempDir())
		log, err := l.OpenLog(0)
		if err != nil {
			t.Fatal(err)
		}
		log.Output(output)
		log.Line("note %s", note)
		if err := log.Close(); err != nil {
			t.Fatal(err)
		}
		data, err := os.ReadFile(l.LogPath())
		var timed []string
		for line := range strings.Lines(string(data)) {
			if _, text, ok := ParseLine(line); ok {
				timed = append(timed, text)
			}
		}
		want := strings.Join(strings.Fields("note "+note), " ")
		if len(timed) != 1 || len(want) <= maxLine && timed[0] != want {
			t.Errorf("the timed lines are %q (%v), want %q", timed, err, want)
		}
	})
}
