package report

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"remit/internal/redact"
)

// No text adds to a report's structure, or leaves a mention, a link or a tag outside of code.
func FuzzMarkdown(f *testing.F) {
	f.Add("# a\n\n- [ ] `b` | ``c\\| <!-- @team #12 ")
	f.Add("1) www.a.invalid\r\n```\n![a](b) &commat; \xff")
	harmless, err := Markdown(filled("word", 1))
	if err != nil {
		f.Fatal(err)
	}
	want, _ := outline(harmless)
	effect := regexp.MustCompile(`[@#&$<]|www\.|://`)
	f.Fuzz(func(t *testing.T, said string) {
		// A longer text would be cut, and lose the word that keeps it from being empty.
		said = said[:min(len(said), 200)] + "word"
		if !strings.HasSuffix(redact.Printable(said), "ord") {
			t.Skip("the word is part of an escape sequence")
		}
		markdown, err := Markdown(filled(said, 1))
		if err != nil {
			t.Fatal(err)
		}
		if got, plain := outline(markdown); !slices.Equal(got, want) || effect.MatchString(plain) {
			t.Errorf("%q has an effect (%q):\n%s", said, effect.FindString(plain), markdown)
		}
	})
}
