package change

import "testing"

func TestSecretLike(t *testing.T) {
	for path, want := range map[Path]bool{
		".env": true, "app/.env.local": true, ".ENV": true, "certs/a.pem": true, "tls.key": true,
		".ssh/id_ed25519": true, ".netrc": true,
		".env.example": false, ".env.local.sample": false, "id_rsa.pub": false, "key.go": false,
		".envrc": false, ".env/bin/python": false,
	} {
		if got := path.SecretLike(); got != want {
			t.Errorf("Path(%q).SecretLike() = %t", path, got)
		}
	}
}

func TestIsTest(t *testing.T) {
	for path, want := range map[Path]bool{
		"a_test.go": true, "pkg/test_a.py": true, "a.test.ts": true, "a.spec.js": true, "a_spec.rb": true,
		"src/UserTest.java": true, "conftest.py": true, "tests/a.rs": true, "a/testdata/b/c.json": true,
		"a.go": false, "latest.go": false, "contest/a.go": false, "bin/test": false, "docs/testing.md": false,
	} {
		if got := path.IsTest(); got != want {
			t.Errorf("Path(%q).IsTest() = %t", path, got)
		}
	}
}
