package cli

import (
	"encoding/json"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"remit/internal/api"
)

func TestALongDiffIsPrintedAsItIsRead(t *testing.T) {
	const text = "+\"説明\" \\ \u202e 😀\n"
	result := func(text string) api.Diff { return api.Diff{Job: "j", Text: text, Changes: []api.File{{Path: "a"}}} }
	var out strings.Builder
	var got api.Diff
	if err := printLongDiff(&out, iotest.OneByteReader(strings.NewReader(text)), result); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal([]byte(out.String()), &got); err != nil || !reflect.DeepEqual(got, result(text)) {
		t.Errorf("got %s, which reads as %+v, %v", &out, got, err)
	}

	out.Reset()
	broken := io.MultiReader(strings.NewReader(text), iotest.ErrReader(io.ErrClosedPipe))
	if err := printLongDiff(&out, broken, result); err == nil || json.Valid([]byte(out.String())) {
		t.Errorf("half a diff passes for a whole one: %s, %v", &out, err)
	}
}
