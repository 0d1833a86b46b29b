package redact

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

const fuzzedSecret = "q7/Zk+2 vX9\"w4Lm"

// A stream gives what one pass over the whole text gives, and never a known secret.
func FuzzWriter(f *testing.F) {
	f.Add("key=", "\nghp_"+strings.Repeat("aB3", 12), uint8(0))
	f.Add(blockPrefix+"PRIVATE KEY-----\n"+strings.Repeat("aB3/", 16)+"\n", "-----END PRIVATE KEY-----", uint8(6))
	r := New(fuzzedSecret)
	f.Fuzz(func(t *testing.T, before, after string, size uint8) {
		text := before + fuzzedSecret + after
		var out strings.Builder
		w := r.Writer(&out)
		for part := range slices.Chunk([]byte(text), int(size)+1) {
			if _, err := w.Write(part); err != nil {
				t.Fatal(err)
			}
		}
		if err := w.Close(); err != nil {
			t.Fatal(err)
		}
		if got, want := out.String(), replaceAtOnce(r, text); got != want || strings.Contains(got, fuzzedSecret) {
			t.Errorf("the stream gave %q, want %q", got, want)
		}
		for _, leak := range r.Introduces([]byte(before), []byte(text)) {
			if !strings.HasPrefix(text[leak.Start:], leak.Text) {
				t.Errorf("%q is not at %d", leak.Text, leak.Start)
			}
		}
	})
}

// Whatever a file holds, an assignment after it is found. So is each secret of it, once it is known.
func FuzzFromFile(f *testing.F) {
	f.Add("//host/:_authToken=\"a\\\"b9Xk27Qz\"\n_auth=dXNlcjpwYXNzOVhrMjdReg==")
	f.Add("machine a login b password \"k9 Xw27Qz\"\nurl: https://u:k9%2FXw27Qz@a.invalid/?token=k9Xw27Qzz")
	f.Fuzz(func(t *testing.T, text string) {
		const last = "k4Jw8Qz2Xv6Tb"
		secrets := FromFile([]byte(text + "\nAPI_TOKEN=" + last + "\n"))
		if !slices.Contains(secrets, last) {
			t.Errorf("the secrets are %q", secrets)
		}
		r := New(secrets...)
		for _, secret := range secrets {
			if secret == strings.TrimSpace(secret) && !strings.Contains(secret, "\n") && r.String(secret) != marker {
				t.Errorf("%q becomes %q", secret, r.String(secret))
			}
		}
	})
}

// No file that holds a private key, or a password, passes for a public one.
func FuzzOnlyPublic(f *testing.F) {
	f.Add("# a comment\nssh-ed25519 AAAAC3Nz me\n", "")
	f.Add(blockPrefix+"PUBLIC KEY-----\nMCowBQYDK2VwAyEA\n", "-----END PUBLIC KEY-----\n")
	f.Fuzz(func(t *testing.T, before, after string) {
		for _, private := range []string{blockPrefix + "PRIVATE KEY-----", "db_password: hush!"} {
			if OnlyPublic([]byte("#\n" + before + "\n" + private + "\n" + after)) {
				t.Errorf("%q is public", private)
			}
		}
	})
}

// What is made safe for a terminal has no control left, and JSON keeps its value.
func FuzzPrintable(f *testing.F) {
	f.Add("a\x1b[31mb\x1b]0;title\ac\r\n\u202e\u009b1m\xff\x7f")
	f.Fuzz(func(t *testing.T, text string) {
		encoded, _ := json.Marshal(text) // Any string encodes.
		for _, safe := range []string{Printable(text), Visible(text), VisibleJSON(string(encoded))} {
			if !utf8.ValidString(safe) || strings.ContainsFunc(safe, unprintable) || Printable(safe) != safe {
				t.Errorf("%q is not safe", safe)
			}
		}
		var got, want any
		_ = json.Unmarshal(encoded, &want) // It has just been encoded.
		if err := json.Unmarshal([]byte(VisibleJSON(string(encoded))), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("the JSON holds %q (%v), want %q", got, err, want)
		}
	})
}
