package patch

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"remit/internal/change"
)

func TestPatchNumbersLinesAndNamesFiles(t *testing.T) {
	files := []struct {
		text string
		want File
	}{
		{
			"diff --git a/a b.txt b/a b.txt\n--- a/a b.txt\n+++ b/a b.txt\n" +
				"@@ -7,2 +9,2 @@ x + 1\n same\n--- old\n+++ new\n",
			File{File: change.File{Path: "a b.txt", Status: change.Modified}, Added: 1, Removed: 1, Lines: []Line{
				{Remark, 0, 0, "@@ -7,2 +9,2 @@ X + 1"},
				{Same, 7, 9, "SAME"},
				{Removed, 8, 0, "-- OLD"},
				{Added, 0, 10, "++ NEW"},
			}},
		},
		{
			`diff --git "a/\303\251\n" "b/\303\251\n"` + "\nnew file mode 100644\nBinary files /dev/null and b differ\n",
			File{File: change.File{Path: "é\n", Status: change.Added}, Binary: true},
		},
		{
			"diff --git a/old b/newer name\nold mode 100644\nnew mode 100755\nrename from old\nrename to newer name\n",
			File{File: change.File{Path: "newer name", From: "old", Status: change.Renamed}, NewMode: "100755"},
		},
		{
			// A masked key takes one line, whatever the hunk's head says.
			`diff --git "a/key\\" "b/key\\"` + "\ndeleted file mode 100644\n@@ -1,28 +0,0 @@\n-[KEY]\n",
			File{File: change.File{Path: `key\`, Status: change.Deleted}, Removed: 1, Lines: []Line{
				{Remark, 0, 0, "@@ -1,28 +0,0 @@"},
				{Removed, 1, 0, "[KEY]"},
			}},
		},
	}
	text := "# a note\n"
	var want []File
	for _, f := range files {
		f.want.Start, f.want.End = len(text), len(text)+len(f.text)
		text += f.text
		want = append(want, f.want)
	}
	p := Patch{Show: strings.ToUpper}
	if _, err := io.Copy(&p, iotest.OneByteReader(strings.NewReader(text))); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, p.Files) + cmp.Diff([]string{"a note"}, p.Notes); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestPatchCountsMoreThanItKeeps(t *testing.T) {
	const files, lines = 10, 2 * maxFileLines
	for _, width := range []int{1, 1000} {
		p := Patch{Show: strings.Clone}
		for i := range files {
			fmt.Fprintf(&p, "diff --git a/%d b/%[1]d\n@@ -0,0 +1,%d @@\n", i, lines)
			fmt.Fprint(&p, strings.Repeat("+"+strings.Repeat("x", width)+"\n", lines))
		}
		kept := 0
		for _, f := range p.Files {
			kept += len(f.Lines)
			if len(f.Lines) > maxFileLines || len(f.Lines)+f.Cut != 1+lines {
				t.Errorf("file %s keeps %d lines and cuts %d", f.Path, len(f.Lines), f.Cut)
			}
		}
		if p.Added != files*lines || kept > maxPatchLines || (kept-2)*width > maxPatchBytes {
			t.Errorf("of %d lines of %d bytes, %d are kept", p.Added, width, kept)
		}
	}
}
