package patch

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"remit/internal/change"
)

func asItIs(line string) string { return line }

// A patch reads the same however it is split, and its files divide it among them.
func FuzzPatch(f *testing.F) {
	f.Add("# note\ndiff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n same\n-old\n+new\n\\ No newline\n", uint8(3))
	f.Add("diff --git \"a/\\303\" b/c\nrename from \"\\303\"\nrename to c\ndiff --git \nBinary files differ\n@@ -\n", uint8(0))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		whole, split := Patch{Show: asItIs}, Patch{Show: asItIs}
		fmt.Fprint(&whole, text)
		for part := range slices.Chunk([]byte(text), int(size)+1) {
			fmt.Fprintf(&split, "%s", part)
		}
		if diff := cmp.Diff(whole, split, cmpopts.IgnoreUnexported(Patch{}), cmpopts.IgnoreFields(Patch{}, "Show")); diff != "" {
			t.Fatal(diff)
		}
		added, removed := 0, 0
		for i, file := range whole.Files {
			if !strings.HasPrefix(text[file.Start:file.End], "diff --git ") || i > 0 && whole.Files[i-1].End != file.Start {
				t.Errorf("file %d lies from %d to %d", i, file.Start, file.End)
			}
			added, removed = added+file.Added, removed+file.Removed
		}
		if added != whole.Added || removed != whole.Removed {
			t.Errorf("the files have +%d -%d, and the patch +%d -%d", added, removed, whole.Added, whole.Removed)
		}
	})
}

// addition returns the patch of a new file, whose hunk says that it begins at a line.
func addition(name, content string, line int) string {
	return fmt.Sprintf("diff --git %s %s\nnew file mode 100644\n@@ -0,0 +%d @@\n+%s\n",
		strconv.Quote("a/"+name), strconv.Quote("b/"+name), line, strings.ReplaceAll(content, "\n", "\n+"))
}

// Neither a file's name nor its content passes for a part of the patch around it.
func FuzzContentIsNeverAHeader(f *testing.F) {
	f.Add("a b/c", "diff --git a/x b/x\n@@ -1 +1 @@\n\nBinary files differ")
	f.Add("\"\n\xff", "GIT binary patch\r")
	f.Fuzz(func(t *testing.T, name, content string) {
		if len(name)+len(content) >= maxFileLines-2 {
			t.Skip("it may be cut")
		}
		p := Patch{Show: asItIs}
		fmt.Fprint(&p, addition(name, content, 1))
		if len(p.Files) != 1 || p.Files[0].File != (change.File{Path: change.Path(name), Status: change.Added}) || p.Files[0].Binary {
			t.Fatalf("the files are %+v", p.Files)
		}
		for i, text := range strings.Split(content, "\n") {
			if got, want := p.Files[0].Lines[i+1], (Line{Kind: Added, New: i + 1, Text: text}); got != want {
				t.Fatalf("got %+v, want %+v", got, want)
			}
		}
	})
}

// A digest depends on what is changed, and not on where or in which order.
func FuzzDigestOf(f *testing.F) {
	f.Add("a", "one\n@@ -1 +1 @@", "diff --git a/x b/x")
	f.Add("new file", "same", "same")
	f.Fuzz(func(t *testing.T, name, one, other string) {
		digest := func(text string) Digest {
			d, err := DigestOf(iotest.HalfReader(strings.NewReader(text)))
			if err != nil {
				t.Fatal(err)
			}
			return d
		}
		if digest(addition("a", one, 1)+addition("b", other, 1)) != digest(addition(name, other, 7)+addition("c", one, 9)) {
			t.Error("moving the changes gives another digest")
		}
		if same := digest(addition(name, one, 1)) == digest(addition(name, other, 1)); same != (one == other) {
			t.Errorf("%q and %q have one digest: %t", one, other, same)
		}
	})
}
