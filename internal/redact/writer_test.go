package redact

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestWriterEqualsStringForEverySplit(t *testing.T) {
	long := strings.Repeat("long secret ", 60) + "end"
	r := New("abcdefghij", "ghijklmnop", "abababab", long)
	pieces := rapid.SampledFrom([]string{
		"abcdef", "ghij", "klmnop", "abab", long, "\n", " ", `\n`, "\x1b[31m", "ta", "sk-", "AKIA", "ABCDEFGH",
		openAIKey, gitHubKey, header, footer, block, body, strings.Repeat(".", 190), strings.Repeat("x", 700),
		strings.Repeat(body+"\n", 90),
	})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 40).Draw(t, "pieces"), "")
		sizes := rapid.SliceOfN(rapid.IntRange(1, 2000), 1, 8).Draw(t, "sizes")
		var out strings.Builder
		w := r.Writer(&out)
		for i, rest := 0, text; rest != ""; i++ {
			size := min(sizes[i%len(sizes)], len(rest))
			if n, err := io.WriteString(w, rest[:size]); n != size || err != nil {
				t.Fatalf("Write = %d, %v", n, err)
			}
			rest = rest[size:]
		}
		if err := w.Close(); err != nil {
			t.Fatal(err)
		}
		if want := r.String(text); out.String() != want {
			t.Fatalf("got  %q\nwant %q", out.String(), want)
		}
		if want := replaceAtOnce(r, text); out.String() != want {
			t.Fatalf("got  %q\nwant %q, as from one scan", out.String(), want)
		}
	})
}

// replaceAtOnce is what a stream must equal, without any buffering.
func replaceAtOnce(r Redactor, text string) string {
	ends := make([]int, len(text))
	r.scan([]byte(text), 0, func(m match) {
		if m.end > m.start {
			ends[m.start] = max(ends[m.start], m.end)
		}
	})
	var out strings.Builder
	hidden := 0
	for i, end := range ends {
		switch {
		case i < hidden:
		case end > 0:
			out.WriteString(marker)
		default:
			out.WriteByte(text[i])
		}
		hidden = max(hidden, end)
	}
	return out.String()
}

func TestWriterPassesCompleteLinesAtOnce(t *testing.T) {
	var out bytes.Buffer
	w := New("known-secret").Writer(&out)
	for _, step := range []struct{ write, want string }{
		{"one\ntwo known-", "one\n"},
		{"secret\n", "two [redacted]\n"},
		{"key: " + header + "\n" + body + "\n", "key: "},
		{footer + "\n", "[redacted]\n"},
	} {
		fmt.Fprint(w, step.write)
		if got := string(out.Next(out.Len())); got != step.want {
			t.Fatalf("after %q: got %q, want %q", step.write, got, step.want)
		}
	}
}

func TestWriterHoldsLittle(t *testing.T) {
	for name, text := range map[string]string{
		"one line":      strings.Repeat("x", 1<<20),
		"one secret":    strings.Repeat("a", 1<<18),
		"endless block": header + strings.Repeat("\n"+body, 1<<12),
	} {
		w := New("aaaaaaaa").Writer(io.Discard)
		fmt.Fprint(w, text)
		if held := len(w.(*stream).text); held > maxBlock+lookbehind {
			t.Errorf("%s: holds %d bytes", name, held)
		}
	}
}

func TestWriterReportsFailure(t *testing.T) {
	reader, pipe := io.Pipe()
	reader.Close()
	w := Redactor{}.Writer(pipe)
	if _, err := io.WriteString(w, "line\n"); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("Write = %v", err)
	}
	if err := w.Close(); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("Close = %v", err)
	}
}

func BenchmarkWriter(b *testing.B) {
	var secrets []string
	for i := range 20 {
		secrets = append(secrets, fmt.Sprintf("%x-%s", uint32(i+1)*2654435761, body[:24]))
	}
	output := bytes.Repeat([]byte(`--- PASS: TestTaskRunner/disk-usage (0.01s)
{"type":"tool_use","part":{"tool":"bash","state":{"output":"ok  \texample/internal/store\t0.412s\n"}}}
npm warn deprecated left-pad@1.3.0: use String.prototype.padStart(), at 2026-01-02T15:04:05Z
`), 4096)
	w := New(secrets...).Writer(io.Discard)
	b.SetBytes(int64(len(output)))
	for b.Loop() {
		for chunk := range slices.Chunk(output, 32<<10) {
			if _, err := w.Write(chunk); err != nil {
				b.Fatal(err)
			}
		}
	}
}
