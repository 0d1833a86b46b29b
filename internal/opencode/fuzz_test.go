package opencode

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"remit/internal/fault"
	"remit/internal/redact"
)

// quotesNothing matches the errors about a file of settings, which may hold keys.
var quotesNothing = regexp.MustCompile(`^file:\d+: (not valid JSON|a value has the wrong type)$`)

func isRefused(t *testing.T, err error) bool {
	t.Helper()
	if err != nil && (!fault.Is(err, fault.InvalidConfig) || !quotesNothing.MatchString(fault.From(err).Message)) {
		t.Errorf("the error is %v", err)
	}
	return err != nil
}

// Settings become plain JSON that can be read again, or an error that quotes nothing of them.
func FuzzSettings(f *testing.F) {
	f.Add("\ufeff" + `{"model": "a/b", "provider": {"a": {"options": {"apiKey": "{env:KEY}"},}}} // end`)
	f.Add(`{"model": {"providerID": "a", "model": "b", "variant": "c"}, "providers": {"a": {"models": {"b": {}}}}, "agents": {}}`)
	f.Add(`{"disabled_providers": ["a"], "experimental": {"policies": [{"action": "provider.use", "resource": "*", "effect": "deny"}]}}`)
	f.Add(`{"model": 1}`)
	f.Fuzz(func(t *testing.T, text string) {
		if layer, err := parseLayer("file", []byte(text)); !isRefused(t, err) {
			if err := (Project{layer}).Allows("a/b"); err != nil && !fault.Is(err, fault.InvalidConfig) {
				t.Errorf("the model is refused with %v", err)
			}
		}
		plain, err := newSource("file", []byte(text)).parseVerbatim()
		if isRefused(t, err) {
			return
		}
		if _, err := newSource("file", plain).parseVerbatim(); err != nil || !json.Valid(plain) || !json.Valid(merge(plain, plain)) {
			t.Errorf("the settings become %s (%v)", plain, err)
		}
	})
}

// Each login keeps its own text, or the error quotes nothing of the file.
func FuzzParseLogins(f *testing.F) {
	f.Add(`{"a": {"type": "api", "key": "dummy"}, "b": {"type": "oauth", "expires": "soon"}, "c": null}`)
	f.Add(`{"a": "dummy"`)
	f.Fuzz(func(t *testing.T, text string) {
		src := newSource("file", []byte(text))
		logins, err := parseLogins(src)
		if isRefused(t, err) {
			return
		}
		if want := len(decode[map[string]json.RawMessage](src.text)); len(logins) != want {
			t.Errorf("there are %d logins, want %d", len(logins), want)
		}
		for provider, l := range logins {
			if !json.Valid(l.text) || !strings.Contains(text, string(l.text)) {
				t.Errorf("the login for %q is %s", provider, l.text)
			}
		}
	})
}

// A token's claims are those of its second part, whatever stands around it.
func FuzzClaims(f *testing.F) {
	f.Add("e30", "acct", "a.b")
	f.Add("", "\"?>\u00ff", "")
	f.Fuzz(func(t *testing.T, header, account, signature string) {
		if strings.Contains(header, ".") || !utf8.ValidString(account) {
			t.Skip("no token has these parts")
		}
		want := tokenClaims{Auth: chatGPTClaims{Account: account}}
		payload, err := json.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		if got := claimsOf(header + "." + base64.RawURLEncoding.EncodeToString(payload) + "." + signature); got != want {
			t.Errorf("the claims are %+v, want %+v", got, want)
		}
		if got := claimsOf(header); got != (tokenClaims{}) {
			t.Errorf("a token of one part claims %+v", got)
		}
	})
}

// The tail of an output is one short, printable line.
func FuzzQuoteTail(f *testing.F) {
	f.Add("ERROR \x1b[31mfailed stack=\"at \\\"a\\\"\"\r\n" + strings.Repeat("word ", 200))
	f.Fuzz(func(t *testing.T, output string) {
		const key = "dummy-key-that-must-stay-whole"
		tail := quoteTail(key + " " + output)
		if len(tail) > 610 || !utf8.ValidString(tail) || strings.Contains(tail, "\n") || redact.Printable(tail) != tail {
			t.Errorf("the tail is %q", tail)
		}
		if tail != "" && !strings.HasPrefix(tail, ": … ") && !strings.HasPrefix(tail, ": "+key) {
			t.Errorf("%q is cut, and does not say so", tail)
		}
	})
}
