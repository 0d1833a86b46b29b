package redact

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestWhatCouldBeACredential(t *testing.T) {
	type outcome struct{ blocks, hiddenInLogs bool }
	for want, settings := range map[outcome][]string{
		{}: {
			"DEFAULT_SORT_KEY=created_at", "CACHE_KEY=user_profile_page_header_v2", "partitionKey=background",
			"API_KEY=anything", "API_KEY=your-api-key-here", "API_KEY=<YOUR_API_KEY>", "API_KEY=not-needed",
			"API_KEY=sk-no-key-required", "TOKEN=dummy-token", "JWT_SECRET=change-me-in-production-please",
			"AWS_ACCESS_KEY_ID=AKIA" + "IOSFODNN7EXAMPLE",
			"AWS_SECRET_ACCESS_KEY=wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
			"A=AKIA" + "I44QH8DHBEXAMPLE", "A=ghp_" + strings.Repeat("x", 36), "GH_TOKEN=gho_" + published[0],
		},
		{hiddenInLogs: true}: {
			"DB_PASSWORD=sunshine", "API_KEY=development", "SECRET_KEY=dev-secret", "TOKEN_HEADER=X-Auth-Token",
			"AUTH_FIELD=accessToken",
		},
		{blocks: true, hiddenInLogs: true}: {
			"DB_PASSWORD=hunter2-Tr0ub4dor", "DB_PASSWORD=Summer2024", "DB_PASSWORD=sunshine!", "DB_PASSWORD=84721935",
			"DB_PASSWORD=correct-horse-battery-staple", "DB_PASSWORD=correcthorsebatterystaple",
			"ENCRYPTION_KEY=correct_horse_battery_staple", "SMTP_PASSWORD=qzkx vwpm trhb ycgd", "TOKEN=xKjPqLmNvBwR",
			"SORT_KEY=" + body[:16], "TOKEN=your-" + body[:16], "A=ghp_" + body[:28] + "xxxxxxxx",
		},
	} {
		for _, setting := range settings {
			_, value, _ := strings.Cut(setting, "=")
			r := Redactor{}.From(Variables([]string{setting}, nil)...)
			if got := (outcome{len(r.Introduces(nil, []byte(value))) > 0, r.String(value) != value}); got != want {
				t.Errorf("%s: got %+v, want %+v", setting, got, want)
			}
			if hidden := r.Sparing().String(value) != value; hidden != want.blocks {
				t.Errorf("%s: hidden in a diff: %t", setting, hidden)
			}
		}
	}
}

func TestRandomLettersAreSeldomAWord(t *testing.T) {
	random, words := rand.New(rand.NewPCG(1, 2)), 0
	for range 10_000 {
		password := make([]byte, 16)
		for i := range password {
			password[i] = 'a' + byte(random.IntN(26))
		}
		if isOrdinary(string(password)) {
			words++
		}
	}
	if words > 20 {
		t.Errorf("%d of 10,000 passwords passed for words", words)
	}
}
