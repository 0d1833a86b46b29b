package redact

import (
	"strings"
	"testing"
)

func TestTokens(t *testing.T) {
	keys := []string{
		openAIKey, gitHubKey,
		"sk" + "-proj-" + body[:15] + "_" + body[:15] + "-x",
		"sk" + "-ant-api03-" + body[:90] + "-AA",
		"sk" + "-or-v1-" + body[:64],
		"ghs" + "_" + body[:36],
		"github" + "_pat_" + body[:22] + "_" + body[:59],
		"glpat" + "-" + body[:20],
		"xoxb" + "-1234567890-" + body[:24],
		"AKIA" + strings.ToUpper(body[:16]),
		"AIza" + body[:35],
		"npm" + "_" + body[:36],
		"sk" + "_live_" + body[:24],
	}
	for _, key := range keys {
		for _, before := range []string{"", "KEY=", "Bearer ", `"`, `line\n`, "%3D", "\x1b[1;31m", `\u001b[0m`} {
			if got, want := (Redactor{}).String(before+key+", then"), before+"[redacted], then"; got != want {
				t.Errorf("String(%q) = %q, want %q", before+key, got, want)
			}
		}
	}
}

func TestLookalikesAreLeftAlone(t *testing.T) {
	for _, text := range []string{
		"task-runner-configuration-for-all-environments",
		"disk-" + body[:40],
		"[task-" + body[:40],
		"sk-learn-compatible-estimator-interface",
		"npm_config_user_agent npm_package_dev_dependencies_typescript_eslint",
		"ASIAPACIFICREGIONSALESREPORT",
		"ghp" + "_short",
		"xoxb" + "-your-token-goes-here",
		"sk" + "_test_" + body[:24],
		body + "AIza" + body,
		"-----BEGIN CERTIFICATE-----\n" + body + "\n-----END CERTIFICATE-----",
		"-----BEGIN PUBLIC KEY-----\n" + body + "\n-----END PUBLIC KEY-----",
		`begin, end := "` + header + `", "` + footer + `"` + "\n" + body,
		header + "\n" + strings.Repeat("ordinary output\n", 20) + body,
	} {
		if got := (Redactor{}).String(text); got != text {
			t.Errorf("String(%q) = %q", text, got)
		}
	}
}

func TestPrivateKeyBlocks(t *testing.T) {
	encrypted := "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0123456789ABCDEF\n\n"
	for name, key := range map[string]string{
		"plain":     block,
		"CRLF":      strings.ReplaceAll(block, "\n", "\r\n"),
		"in JSON":   strings.ReplaceAll(block, "\n", `\n`),
		"in a diff": strings.ReplaceAll(block, "\n", "\n+    "),
		"numbered":  strings.ReplaceAll(block, "\n", "\n00012| "),
		"encrypted": strings.Replace(block, "\n", encrypted, 1),
		"PKCS 8":    strings.ReplaceAll(block, "RSA ", ""),
		"PGP":       strings.NewReplacer("RSA", "PGP", "KEY-", "KEY BLOCK-").Replace(block),
		"cut short": header + "\n" + body[:64] + "\n" + body[:64],
	} {
		if got, want := (Redactor{}).String("before\n"+key+"\nafter\n"), "before\n[redacted]\nafter\n"; got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
