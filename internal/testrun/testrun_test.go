package testrun

import (
	"slices"
	"strings"
	"testing"

	"remit/internal/suite"
)

// A listener is a source that keeps what it hears.
type listener struct{ lines []string }

func (l *listener) amend(map[string]string) {}
func (l *listener) readLine(line string)    { l.lines = append(l.lines, line) }
func (l *listener) report() suite.Report    { return nil }

func TestSourcesHearWholeLines(t *testing.T) {
	long := strings.Repeat("x", maxLine)
	output := "a\tb\r\n\n\x1b[32mok\tc\x1b(B\x1b[m\x0f\n" + long + "cut\nlast"
	want := []string{"a\tb", "", "ok\tc", long, "last"}
	for _, size := range []int{1, 7, len(output)} {
		heard := new(listener)
		r := &Recorder{sources: []source{heard}}
		for piece := range slices.Chunk([]byte(output), size) {
			if n, err := r.Write(piece); n != len(piece) || err != nil {
				t.Fatal(n, err)
			}
		}
		r.Report()
		if !slices.Equal(heard.lines, want) {
			t.Errorf("in pieces of %d, heard %.20q", size, heard.lines)
		}
	}
}
