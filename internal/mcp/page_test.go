package mcp

import (
	"bytes"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestPagesAddUpToTheTextInWholeCharacters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOf(rapid.SampledFrom([][]byte{[]byte("a"), []byte("é"), []byte("語"), []byte("😀"), {0xff}, {0x80}, {0xf0, 0x9f}}))
		text := bytes.Join(pieces.Draw(t, "text"), nil)
		sizes := rapid.IntRange(utf8.UTFMax, 12)
		var got []rune
		for req := (partRequest{Part: "answer"}); ; {
			req.Size = sizes.Draw(t, "size")
			page, err := req.pageOf("job", bytes.NewBuffer(text))
			if err != nil {
				t.Fatal(err)
			}
			head := sizes.Draw(t, "head")
			if page = page.head(head); len(page.Text) > min(req.Size, head) || page.Text == "" && len(text) > 0 {
				t.Fatalf("a page has %d bytes", len(page.Text))
			}
			if got = append(got, []rune(page.Text)...); page.Next == nil {
				break
			}
			req.Cursor = *page.Next
		}
		if want := string(bytes.Runes(text)); string(got) != want {
			t.Fatalf("the pages give %q, want %q", string(got), want)
		}
	})
}
