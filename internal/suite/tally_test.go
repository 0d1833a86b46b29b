package suite

import (
	"fmt"
	"strings"
	"testing"

	"remit/internal/change"
)

// report reads words such as a:T, a:T/sub=failed and a:=failed. A suite's file has its name.
func report(text string) (r Report) {
	for word := range strings.FieldsSeq(text) {
		name, outcome, said := strings.Cut(word, "=")
		if !said {
			outcome = string(Passed)
		}
		suite, name, _ := strings.Cut(name, ":")
		t := Test{Suite: suite, Name: name, File: change.Path(suite)}
		if parent, _, nested := strings.Cut(name, "/"); nested {
			t.Parent = parent
		}
		r = append(r, Result{t, Outcome(outcome)})
	}
	return r
}

func describe(t *Tally) string {
	if t == nil {
		return "nothing"
	}
	parts := []string{fmt.Sprint(t.Passed, t.Failed, t.Skipped)}
	for i, list := range []List{t.Added, t.Fixed, t.Unfixed, t.Broken, t.Lost} {
		if list.Total > 0 {
			parts = append(parts, []string{"added", "fixed", "unfixed", "broken", "lost"}[i]+" "+list.Brief(9))
		}
	}
	return strings.Join(parts, "; ")
}

func TestCompare(t *testing.T) {
	tests := []struct{ name, base, run, want string }{
		{"no runner", "", "", "nothing"},
		{"the same", "a:T a:S=skipped", "a:T a:S=skipped", "1 0 1"},
		{"a fix and a new test", "a:T=failed", "a:T a:N", "2 0 0; added a::N; fixed a::T"},
		{"skipped", "a:T=failed a:U", "a:T=skipped a:U=skipped", "0 0 2; unfixed a::T; lost a::T, a::U"},
		{"no report any more", "a:T=failed a:U", "", "0 0 0; unfixed a::T; lost a::T, a::U"},
		{"broken", "a:T", "a:T=failed", "0 1 0; broken a::T"},
		{"moved", "a:T a:U", "b:T a:U", "2 0 0"},
		{"a failing one is not fixed by its namesake", "a:T=failed", "b:T", "1 0 0; unfixed a::T"},
		{"moved and skipped", "a:T", "b:T=skipped", "0 0 1; added b::T; lost a::T"},
		{"a case is dropped", "a:T=failed a:T/x=failed a:T/y", "a:T a:T/y", "2 0 0; fixed a::T; unfixed a::T/x; lost a::T/x"},
		{"cases go with their test", "a:T a:T/x a:U", "a:U a:N a:N/x", "3 0 0; added a::N; lost a::T"},
		{"a suite builds again", "a:=failed", "a:T", "1 0 0; added a::T; fixed a"},
		{"and runs nothing", "a:=failed", "a:T=skipped", "0 0 1; added a::T; unfixed a"},
		{"and fails", "a:=failed", "a:T a:U=failed", "1 1 0; added a::T, a::U; unfixed a"},
		{"the base stopped early", "a:T=failed", "a:T untouched:U", "2 0 0; fixed a::T"},
		{"and called the rest skipped", "a:T=failed a:U=skipped a:S=skipped", "a:T a:S=skipped", "1 0 1; fixed a::T; lost a::U"},
		{"the run stopped early", "a:T a:U untouched:V", "a:T=failed", "0 1 0; broken a::T; lost a::U"},
		{"run twice", "a:T a:U", "a:T a:T=failed a:U=skipped a:U", "1 1 0; broken a::T"},
	}
	for _, tt := range tests {
		if got := describe(Compare(report(tt.base), report(tt.run), []change.Path{"a", "b"})); got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}

func TestOnlyWhatFailsTwiceHasSurelyFailed(t *testing.T) {
	base := Confirmed(report("a:T=failed a:U=failed a:V"), report("a:T=failed a:U a:V=failed"))
	if got, want := describe(Compare(base, nil, nil)), "0 0 0; unfixed a::T; lost a::T, a::U, a::V"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestALongListIsCutAndStillCounted(t *testing.T) {
	var base Report
	for i := range 250 {
		base = append(base, Result{Test{Name: fmt.Sprint("T", i)}, Failed})
	}
	unfixed := Compare(base, nil, nil).Unfixed
	if len(unfixed.First) != maxListed || unfixed.Brief(2) != "T0, T1 and 248 more" {
		t.Errorf("%d are listed, as %q", len(unfixed.First), unfixed.Brief(2))
	}
	if rest := unfixed.Without(func(Test) bool { return true }); rest.Brief(2) != "150 more" {
		t.Errorf("without those that it names, the list is %q", rest.Brief(2))
	}
}

func TestNamedIn(t *testing.T) {
	const source = `void addsNegatives() {} it("rounds half up")`
	for name, want := range map[string]bool{
		"addsNegatives": true, "addsNegatives()": true, "tests::addsNegatives": true, "addsNegatives[1]": true,
		"rounds half up": true, "adds": false, "rounds half down": false, "": false,
	} {
		if got := (Test{Name: name}).NamedIn(source); got != want {
			t.Errorf("%q: got %v", name, got)
		}
	}
}
