package cli

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"testing/iotest"

	"remit/internal/api"
)

// A diff that arrives byte by byte is printed as JSON with no character split.
func FuzzPrintLongDiff(f *testing.F) {
	f.Add("+é語😀\"\\\n\x1b\u202e\xf0\x9f")
	f.Fuzz(func(t *testing.T, text string) {
		var out bytes.Buffer
		err := printLongDiff(&out, iotest.OneByteReader(strings.NewReader(text)), func(text string) api.Diff {
			var d api.Diff
			d.Text = text
			return d
		})
		var got api.Diff
		if err != nil || json.Unmarshal(out.Bytes(), &got) != nil || got.Text != string([]rune(text)) {
			t.Errorf("%q is printed as %s (%v)", text, &out, err)
		}
	})
}
