package report

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"remit/internal/change"
)

func TestPatchNumbersLinesAndNamesFiles(t *testing.T) {
	const text = `diff --git a/a b.txt b/a b.txt
--- a/a b.txt
+++ b/a b.txt
@@ -7,2 +9,2 @@ x + 1
 same
--- old
+++ new` + "\u202e" + `
diff --git "a/\303\251\n" "b/\303\251\n"
new file mode 100644
Binary files /dev/null and "b/\303\251\n" differ
diff --git a/old b/newer name
rename from old
rename to newer name
`
	var p Patch
	if _, err := io.Copy(&p, iotest.OneByteReader(strings.NewReader(text))); err != nil {
		t.Fatal(err)
	}
	want := []File{
		{File: change.File{Path: "a b.txt", Status: change.Modified}, Added: 1, Removed: 1, Lines: []Line{
			{Remark, 0, 0, "@@ -7,2 +9,2 @@ x + 1"}, {Same, 7, 9, "same"}, {Removed, 8, 0, "-- old"}, {Added, 0, 10, `++ new\u202e`},
		}},
		{File: change.File{Path: "é\n", Status: change.Added}, Note: "A binary file."},
		{File: change.File{Path: "newer name", From: "old", Status: change.Renamed}},
	}
	if diff := cmp.Diff(want, p.Files); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
