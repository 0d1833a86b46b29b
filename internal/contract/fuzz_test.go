package contract

import (
	"path"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"remit/internal/change"
	"remit/internal/fault"
)

// isRefused reports whether there is an error, which must be one for a user.
func isRefused(t *testing.T, err error) bool {
	t.Helper()
	if err != nil && (!fault.Is(err, fault.InvalidArgument) || fault.From(err).Hint == "") {
		t.Errorf("the error names no way out: %v", err)
	}
	return err != nil
}

// A duration is in range, and is read again from what it prints.
func FuzzParseDuration(f *testing.F) {
	for _, seed := range []string{"90s", " 1.5D 2 h ", "3650d", "1h0m10s", "1µs", "0", "1..d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseDuration(text)
		if isRefused(t, err) {
			return
		}
		var stored Duration
		again, err := ParseDuration(d.String())
		if d <= 0 || d.Std() > maxDuration || again != d || stored.UnmarshalText([]byte(d.String())) != nil || stored != d {
			t.Errorf("%q is %s, which is read as %s (%v) and stored as %s", text, d, again, err, stored)
		}
	})
}

// A pattern stays in the repository, and covers all below what it covers.
func FuzzParsePattern(f *testing.F) {
	for _, seed := range []string{"./src/", "**/*.{go,md}", "app/[id]", `a\*`, ".", "a/../b", `src\a`} {
		f.Add(seed, "src/a.go")
	}
	f.Fuzz(func(t *testing.T, text, file string) {
		const longest = 60 // Alternatives take exponential time to match.
		p, err := ParsePattern(text)
		if isRefused(t, err) || len(p) > longest {
			return
		}
		if path.IsAbs(string(p)) || slices.Contains(strings.Split(string(p), "/"), "..") || !p.Covers(change.Path(p)) {
			t.Errorf("%q gives %q", text, p)
		}
		if file = path.Join("d", path.Clean("/"+file)); p.Covers(change.Path(file)) && !p.Covers(change.Path(file+"/below")) {
			t.Errorf("%q covers %q, and not what is below it", p, file)
		}
	})
}

// An agent's check needs no shell, and its words stay the same when they are quoted again.
func FuzzParseChecks(f *testing.F) {
	for _, seed := range []string{`go test -run 'A|B' "./a b"`, "cd a && make", `a\ b $'\n' {c,d}`, "A=1 b", `"" a`, "# none"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if c, err := ParseCommand(line); isRefused(t, err) {
			return
		} else if !c.Plain() && !slices.Equal(c.Argv(), []string{"sh", "-c", line}) {
			t.Errorf("%q runs as %q", line, c.Argv())
		}
		checks, err := ParseChecks([]string{line}, []Check{{Name: "check-1"}}, true)
		if isRefused(t, err) {
			return
		}
		run := checks[0].Run
		if calls := run.Calls(); checks[0].Name != "check-2" || len(calls) != 1 || !slices.Equal(calls[0], run.Argv()) {
			t.Errorf("%+v runs %q, and calls %q", checks[0], run.Argv(), calls)
		}
		if program := run.Program(); program != "" && program != run.Argv()[0] {
			t.Errorf("%q runs %q, and not %q", line, run.Argv(), program)
		}
	})
}

// A quoted text is one argument, and the same text.
func FuzzQuote(f *testing.F) {
	for _, seed := range []string{"", "a b", `it's "$x"`, "~/*", "a\nb", "{a,b}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsRune(text, 0) || !utf8.ValidString(text) {
			t.Skip("no command line holds that")
		}
		if got := Command("program " + Quote(text)).Argv(); !slices.Equal(got, []string{"program", text}) {
			t.Errorf("%q is quoted as %s, and read as %q", text, Quote(text), got)
		}
	})
}

// A host has one spelling, and the pattern of the same text names it.
func FuzzParseHost(f *testing.F) {
	for _, seed := range []string{"A.Invalid.", "[::ffff:192.0.2.1]", "2001:DB8::1%a", "*.a.invalid", "a..b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var p, again HostPattern
		if !isRefused(t, p.UnmarshalText([]byte(text))) && (again.UnmarshalText([]byte(p)) != nil || again != p) {
			t.Errorf("the pattern %q is read as %q", p, again)
		}
		if host, ok := ParseHost(text); ok {
			if same, ok := ParseHost(string(host)); !ok || same != host || !p.names(host) {
				t.Errorf("%q is %q, which is read as %q, and the pattern is %q", text, host, same, p)
			}
		}
	})
}

// A need that writes in the repository stays there, and repeats count once.
func FuzzParseNeeds(f *testing.F) {
	for _, seed := range []string{" Shell", "read:~/a", "write:/repo/a/../b", "write:../repository", "read:"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		needs, err := ParseNeeds([]string{text, text}, "/repo", "/home")
		if isRefused(t, err) {
			return
		}
		file, _ := needs[0].Writes()
		if len(needs) != 1 || needs[0].WritesRepository() && !change.Path(path.Join("/repo", file)).Within("/repo") {
			t.Errorf("%q gives %q", text, needs)
		}
	})
}
