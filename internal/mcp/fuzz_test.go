package mcp

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"remit/internal/api"
	"remit/internal/fault"
)

// The only cursor that is taken is the one that was given out, and pages add up to their text.
func FuzzCursor(f *testing.F) {
	given := cursor{subject: "job answer ", offset: 4, version: "één 語\xff"}
	f.Add(given.version, given.String(), uint8(0))
	f.Add("another text", given.String(), uint8(3))
	f.Add("", "+4.."+given.String(), uint8(9))
	f.Fuzz(func(t *testing.T, text, sent string, size uint8) {
		req := partRequest{Part: "answer", Cursor: sent, Size: utf8.UTFMax + int(size)}
		if c, err := req.start("job", text); err == nil && sent != "" && sent != c.String() {
			t.Errorf("%q passes for %q", sent, c)
		} else if err != nil && !fault.Is(err, fault.InvalidArgument) {
			t.Errorf("the error is %v", err)
		}
		var got strings.Builder
		for req.Cursor = ""; ; {
			p, err := req.pageOf("job", bytes.NewBufferString(text))
			if err != nil || len(p.Text) > req.Size || p.Text == "" && text != "" {
				t.Fatalf("a page has %d bytes (%v)", len(p.Text), err)
			}
			if got.WriteString(p.Text); p.Next == nil {
				break
			}
			req.Cursor = *p.Next
		}
		if got.String() != text {
			t.Errorf("the pages give %q", got.String())
		}
	})
}

// A reply of any size fits in a message as valid JSON, and either is whole or says that it was cut.
func FuzzCutter(f *testing.F) {
	f.Add("short", uint8(1), uint8(2))
	f.Add("<\"é\x00\xff\u2028😀", uint8(200), uint8(100))
	f.Fuzz(func(t *testing.T, piece string, length, items uint8) {
		type body struct {
			Text string   `json:"text"`
			List []string `json:"list"`
		}
		text := strings.Repeat(string([]rune(piece[:min(len(piece), 50)])), int(length))
		want := body{text, slices.Repeat([]string{text}, int(items))}
		result, err := reply{body: want}.result(api.FullSet)
		if err != nil || !fits(result) {
			t.Fatalf("the reply does not fit: %v", err)
		}
		var got struct {
			body
			Total int `json:"list_total"`
			Cut   api.Remark
		}
		data, _ := result.StructuredContent.(json.RawMessage)
		if err := json.Unmarshal(data, &got); err != nil {
			t.Fatalf("%s: %v", data, err)
		}
		kept, _, _ := strings.Cut(got.Text, "… [cut: ")
		if !strings.HasPrefix(text, kept) || got.Text != text && !slices.Contains(got.Cut.Fields, "text") {
			t.Errorf("the text is %q, and cut are %q", got.Text, got.Cut.Fields)
		}
		if len(got.List) != len(want.List) && (got.Total != len(want.List) || !slices.Contains(got.Cut.Fields, "list")) {
			t.Errorf("%d of %d items are left, the total is %d, and cut are %q", len(got.List), items, got.Total, got.Cut.Fields)
		}
	})
}
