package gateway

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	"remit/internal/job"
	"remit/internal/lazy"
)

// A Refusal is a provider's fault and its message. The message is not redacted.
type Refusal struct {
	job.ProviderFault
	Message string
}

// messageOf returns the error message in the body of a refusal.
func messageOf(body string) string {
	var parsed struct {
		Error           struct{ Message string }
		Message, Detail string
	}
	_ = json.Unmarshal([]byte(body), &parsed) // Any other form is given whole.
	return cmp.Or(parsed.Error.Message, parsed.Message, parsed.Detail, body)
}

var (
	saysQuota = lazy.Regexp(`(?i)insufficient[ _-](quota|balance|credits?|funds)|` +
		`credit balance|billing[ _-](hard|not)|usage_not_included`)
	saysLogin = lazy.Regexp(`(?i)API[ _]key[ _](not valid|invalid|expired|is missing)|` +
		`ProviderAuthError|token refresh failed|authentication_error`)
	saysLimit       = lazy.Regexp(`(?i)rate[ _-]?limit|too[ _]many[ _]requests|usage_limit_reached`)
	saysOverload    = lazy.Regexp(`(?i)overloaded|at capacity|service[ _]unavailable|server_error`)
	saysUnreachable = lazy.Regexp(`(?i)connection ?refused|(cannot|unable to) connect|` +
		`ECONN|ENOTFOUND|EAI_AGAIN|fetch failed|certificate`)
)

// Classify returns the kind of fault that a refusal stands for. A refusal that says when it
// ends is a rate limit. A status of 0, as for an error in the middle of a stream, leaves only
// the words in body to go by, and the result may then be the zero fault.
func Classify(status int, header http.Header, body string, now time.Time) job.ProviderFault {
	f := job.ProviderFault{Status: status}
	wordsAlone := status == 0
	reset := resetOf(status, header, body, now)
	switch {
	case status == http.StatusUnauthorized:
		f.Kind = job.BadLogin
	case reset.Sub(now) >= shortestLimit:
		f.Kind, f.ResumeAt = job.RateLimit, reset.UTC().Add(time.Second-1).Truncate(time.Second)
	case status == http.StatusPaymentRequired, saysQuota().MatchString(body):
		f.Kind = job.Quota
	case status == http.StatusTooManyRequests, wordsAlone && saysLimit().MatchString(body):
		f.Kind = job.RateLimit
	case status == http.StatusForbidden, saysLogin().MatchString(body): // Google answers a bad key with 400.
		f.Kind = job.BadLogin
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout,
		wordsAlone && saysOverload().MatchString(body):
		f.Kind = job.Overload
	case !wordsAlone:
		f.Kind = job.BadRequest
	case saysUnreachable().MatchString(body):
		f.Kind = job.Unreachable
	}
	return f
}

// The bounds of a wait that counts as a rate limit. A shorter wait only paces a client's
// retries, and a longer one must be a mistake.
const (
	shortestLimit = 500 * time.Millisecond
	longestLimit  = 366 * 24 * time.Hour
)

var (
	// ChatGPT has resets_at, Google retryDelay, and OpenRouter a header's name in the body.
	resetField = lazy.Regexp(`(?i)"(?:resets_at|resets_in_seconds|retryDelay|x-ratelimit-reset)"\s*:\s*"?([\w.:+-]+)`)
	// Anthropic uses these words when a workspace has reached its monthly spending limit.
	resetWords = lazy.Regexp(`regain access on (\d{4}-\d\d-\d\d at \d\d:\d\d) UTC`)
)

// resetOf returns when a refusal says that it ends, or the zero time.
func resetOf(status int, header http.Header, body string, now time.Time) (reset time.Time) {
	if ms := header.Get("Retry-After-Ms"); ms != "" && header.Get("Retry-After") == "" {
		reset = parseTime(ms+"ms", now)
	} else {
		reset = parseTime(header.Get("Retry-After"), now)
	}
	if m := resetField().FindStringSubmatch(body); m != nil && reset.IsZero() {
		reset = parseTime(m[1], now)
	}
	if m := resetWords().FindStringSubmatch(body); m != nil && reset.IsZero() {
		reset = parseTime(strings.Replace(m[1], " at ", "T", 1)+":00Z", now)
	}
	if !reset.IsZero() || status != http.StatusTooManyRequests || saysQuota().MatchString(body) {
		return reset
	}
	// Every reply has a reset header for each of several limits. Only a limit with nothing
	// remaining caused the refusal.
	for name := range header {
		name := strings.ToLower(name)
		if !strings.Contains(name, "ratelimit") || !strings.Contains(name, "reset") {
			continue
		}
		left := header.Get(strings.Replace(name, "reset", "remaining", 1))
		if at := parseTime(header.Get(name), now); (left == "0" || left == "") && at.After(reset) {
			reset = at
		}
	}
	return reset
}

// parseTime reads a time in any of the forms that providers use: a date, a duration, seconds from now or a Unix
// time. It returns the zero time for anything else, and for a time that is past or implausibly far off.
func parseTime(text string, now time.Time) (at time.Time) {
	const unixSeconds, unixMilliseconds = 1e9, 1e12
	switch n, err := strconv.ParseFloat(text, 64); {
	case err == nil && n >= unixMilliseconds:
		at = time.UnixMilli(int64(n))
	case err == nil && n >= unixSeconds:
		at = time.Unix(int64(n), 0)
	case err == nil:
		at = now.Add(time.Duration(n * float64(time.Second)))
	}
	if d, err := time.ParseDuration(text); err == nil {
		at = now.Add(d)
	}
	for _, layout := range []string{http.TimeFormat, time.RFC3339} {
		if parsed, err := time.Parse(layout, text); err == nil {
			at = parsed
		}
	}
	if at.Before(now) || at.Sub(now) > longestLimit {
		return time.Time{}
	}
	return at
}
