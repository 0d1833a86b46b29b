package change

import (
	"path"
	"slices"
	"strings"
)

var (
	secretNames = []string{
		".env", ".env.*", "*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore",
		"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".netrc", ".pypirc", ".git-credentials",
	}
	sampleNames = []string{"*.example", "*.sample", "*.template", "*.dist"}

	testNames = []string{
		"*_test.*", "test_*", "*.test.*", "*.spec.*", "*_spec.*", "*.bats", "conftest.py",
		"test.*", "tests.*", "*Test.*", "*Tests.*",
	}
	testDirs = []string{"test", "tests", "spec", "testdata", "__tests__", "__snapshots__"}
)

// SecretLike reports whether p's name suggests that it holds credentials.
func (p Path) SecretLike() bool {
	name := strings.ToLower(path.Base(string(p)))
	return matchesAny(secretNames, name) && !matchesAny(sampleNames, name)
}

// IsTest reports whether p's name or directory marks it as part of a test.
func (p Path) IsTest() bool {
	dir, name := path.Split(string(p))
	return matchesAny(testNames, name) ||
		slices.ContainsFunc(strings.Split(dir, "/"), func(d string) bool { return slices.Contains(testDirs, d) })
}

// IsToolScript reports whether p looks like a script that a build file may call.
func (p Path) IsToolScript() bool {
	top, _, nested := strings.Cut(string(p), "/")
	return p.Named([]string{"*.sh", "*.bash"}) || nested && slices.Contains([]string{"scripts", "script", "tools", "hack"}, top)
}

// IsProse reports whether p's name marks it as documentation.
func (p Path) IsProse() bool { return p.Named([]string{"*.md", "*.rst", "*.adoc"}) }

// Named reports whether p's last element matches any of patterns.
func (p Path) Named(patterns []string) bool { return matchesAny(patterns, path.Base(string(p))) }

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, err := path.Match(pattern, name)
		return ok && err == nil
	})
}
