package redact

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"
)

// Keys are put together here so that no scanner finds one in the repository.
var (
	body      = strings.Repeat("Ab3dEf6hIj", 10)
	openAIKey = "sk" + "-" + body[:48]
	gitHubKey = "ghp" + "_" + body[:36]
	header    = "-----BEGIN RSA PRIVATE" + " KEY-----"
	footer    = "-----END RSA PRIVATE" + " KEY-----"
	block     = strings.Join([]string{header, body[:64], body[1:65], "c2hvcnQ=", footer}, "\n")
)

func TestKnownValues(t *testing.T) {
	const secret = `p@ss "w<rd"/+1`
	encode := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	tests := []struct {
		name       string
		secrets    []string
		text, want string
	}{
		{"plain", []string{secret}, "a " + secret + " b", "a [redacted] b"},
		{"within a word", []string{"12345678"}, "a12345678b", "a[redacted]b"},
		{"too short", []string{"1234567", ""}, "1234567", "1234567"},
		{"final newline", []string{"12345678\n"}, "12345678.", "[redacted]."},
		{"JSON", []string{secret}, `"p@ss \"w<rd\"/+1"`, `"[redacted]"`},
		{"JSON for HTML", []string{secret}, `"p@ss \"w\u003crd\"/+1"`, `"[redacted]"`},
		{"query", []string{secret}, "?p=p%40ss+%22w%3Crd%22%2F%2B1&", "?p=[redacted]&"},
		{"URI component", []string{secret}, ":p%40ss%20%22w%3Crd%22%2F%2B1@", ":[redacted]@"},
		{"base64", []string{secret}, encode(secret), "[redacted]"},
		{"base64 at offset 0", []string{"12345678"}, encode("me:12345678!"), "bWU6[redacted]h"},
		{"base64 at offset 1", []string{"12345678"}, encode("bob:12345678"), "Ym9iOj[redacted]"},
		{"base64 at offset 2", []string{"12345678"}, encode("anna:12345678"), "YW5uYTo[redacted]A=="},
		{"overlap", []string{"abcdefghij", "ghijklmnop"}, "<abcdefghijklmnop>", "<[redacted]>"},
		{"nested", []string{"abcdefghijkl", "bcdefghi"}, "<abcdefghijkl>", "<[redacted]>"},
		{"overlap with itself", []string{"abababab"}, "<abababababab>", "<[redacted]>"},
		{"overlap with a shape", []string{"key is ghp_"}, "<key is " + gitHubKey + ">", "<[redacted]>"},
		{"back to back", []string{"12345678"}, "1234567812345678", "[redacted][redacted]"},
		{"one of several lines", []string{"{\r\n  a long and secret line\r\n}"}, "{ a long and secret line }", "{ [redacted] }"},
		{"several lines in JSON", []string{"short\nlines"}, `"short\nlines"`, `"[redacted]"`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := New(tt.secrets...).String(tt.text); got != tt.want {
				t.Errorf("String(%q) = %q, want %q", tt.text, got, tt.want)
			}
		})
	}
}

func TestDerivingLeavesTheOriginalAlone(t *testing.T) {
	first := New("first-s3cret")
	both := first.With("other-s3cret")
	known := both.KnownOnly().With("third-s3cret")
	text := "first-s3cret other-s3cret " + gitHubKey
	for _, tt := range []struct {
		r    Redactor
		want string
	}{
		{Redactor{}, "first-s3cret other-s3cret [redacted]"},
		{first, "[redacted] other-s3cret [redacted]"},
		{both, "[redacted] [redacted] [redacted]"},
		{known, "[redacted] [redacted] " + gitHubKey},
	} {
		if got := tt.r.String(text); got != tt.want {
			t.Errorf("got %q, want %q", got, tt.want)
		}
	}
}

func TestIntroduces(t *testing.T) {
	const secret = "known-s3cret"
	r := Redactor{}.From(Variable("FIRST", secret), File("second", secret, "sunshine"))
	tests := []struct {
		name, before, after string
		want                []Leak
	}{
		{"nothing", "", "plain", nil},
		{"a shape", "", openAIKey, []Leak{{Text: openAIKey}}},
		{"a private key", "", block, []Leak{{Text: block}}},
		{"a header alone", "", header, nil},
		{"a word", "", "sunshine", nil},
		{"moved", secret + " " + openAIKey, "new\n" + openAIKey + " " + secret, nil},
		{"removed", secret, "", nil},
		{"copied", secret, " " + secret + " " + secret, []Leak{{secret, 1, true, "the variable FIRST"}}},
		{"one key for another", openAIKey, gitHubKey, []Leak{{Text: gitHubKey}}},
		{"a shape beside an old secret", secret, gitHubKey + " " + secret, []Leak{{Text: gitHubKey}}},
	}
	for _, tt := range tests {
		if got := r.Introduces([]byte(tt.before), []byte(tt.after)); !slices.Equal(got, tt.want) {
			t.Errorf("%s: got %v, want %v", tt.name, got, tt.want)
		}
	}
	if got := r.KnownOnly().Introduces(nil, []byte(openAIKey)); got != nil {
		t.Errorf("KnownOnly found a shape: %v", got)
	}
}

func TestPartsOfAPrivateKeyDoNotDependOnItsQuoting(t *testing.T) {
	for _, newline := range []string{"\n", `\n`, "\r\n    "} {
		got := Leak{Text: strings.ReplaceAll(block, "\n", newline)}.Parts()
		if !slices.Equal(got, []string{body[:64], body[1:65]}) {
			t.Errorf("with %q: got %q", newline, got)
		}
	}
}
