package redact

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"naïve\t日本語 👩\u200d💻\n":                    "naïve\t日本語 👩\u200d💻\n",
		"\x1b[1;31mred\x1b[0m\x1b[2J\x1b[?25l":     "red",
		"\x1b]0;title\aafter":                      "after",
		"\x1b]8;;file:///x\x1b\\a\x1b]8;;\x1b\\ b": "a b",
		"\x1b]0;never ended\nnext":                 "\nnext",
		"\x1bPdata\x1b\\a\x1b(Bb\x1bc":             "ab",
		"\u009b31ma\u009d0;title\u009cb\u0085":     "ab",
		"a\r\nb\rc\b\x00\x7f\x1b":                  "a\nbc",
		"a\u202eb\u2066c\u200f":                    "abc",
		"a\xff\x9bb":                               "a\uFFFDb",
	} {
		if got := Printable(text); got != want {
			t.Errorf("Printable(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestPrintableLeavesNoControls(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SliceOf(rapid.SampledFrom([]byte("\x1b[]0;m\a\\\r\n\xc2\x9b\xe2\x80\xae"))).Draw(t, "text")
		got := Printable(string(text))
		if !utf8.ValidString(got) || strings.ContainsAny(got, "\x1b\a\r\u009b\u0080\u202e") {
			t.Fatalf("got %q", got)
		}
	})
}

func TestPrintableRejoinsASplitKey(t *testing.T) {
	text := "known-\x1b[0msecret " + gitHubKey[:10] + "\x1b[31m" + gitHubKey[10:]
	if got, want := New("known-secret").String(Printable(text)), "[redacted] [redacted]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
