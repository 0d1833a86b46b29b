package patch

import (
	"strings"
	"testing"
)

func TestADigestCountsLinesAndModesButNotPlaces(t *testing.T) {
	long := strings.Repeat("x", maxLineBytes-1)
	first := "diff --git a/a b/a\nindex 111..222 100644\n--- a/a\n+++ b/a\n@@ -1,3 +1,3 @@ func a\n one\n-two\n+2\n+" + long + "@@ 1\n"
	second := "diff --git a/b b/b\nnew file mode 100644\nindex 000..333\nGIT binary patch\nliteral 3\nKcmZQz\n"
	whole := first + second
	edited := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(whole) }
	for name, tt := range map[string]struct {
		patch string
		same  bool
	}{
		"other line numbers":        {edited("@@ -1,3 +1,3 @@ func a", "@@ -7,3 +7,3 @@ func b", "111..222", "444..555"), true},
		"another name":              {edited("a/a", "a/z", "b/a", "b/z"), true},
		"another order":             {second + first, true},
		"another context line":      {edited(" one\n", " uno\n"), false},
		"other white space":         {edited(" one\n", " one\r\n"), false},
		"another added line":        {edited("+2\n", "+3\n"), false},
		"another end of a long one": {edited("@@ 1\n", "@@ 2\n"), false},
		"a hunk that is split":      {edited("-two\n", "@@ -9 +9 @@\n-two\n"), false},
		"another mode":              {edited("new file mode 100644", "new file mode 100755"), false},
		"other binary content":      {edited("KcmZQz", "KcmZQy"), false},
		"a file less":               {first, false},
	} {
		want, errWant := DigestOf(strings.NewReader(whole))
		got, errGot := DigestOf(strings.NewReader(tt.patch))
		if (got == want) != tt.same || errWant != nil || errGot != nil {
			t.Errorf("%s: the digests are the same = %t (%v, %v)", name, got == want, errWant, errGot)
		}
	}
}
