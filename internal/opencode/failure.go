package opencode

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"remit/internal/redact"
)

var (
	stackTrace   = regexp.MustCompile(` stack="(?:[^"\\]|\\.)*"`)
	unknownModel = regexp.MustCompile(`Model not found: ([^\s"\\]*[^\s"\\.])`)
	missingKey   = regexp.MustCompile(`(?i)API key is missing|ProviderAuthError|token refresh failed`)
	unreachable  = regexp.MustCompile(`(?i)connection ?refused|(cannot|unable to) connect|ECONN|ENOTFOUND|EAI_AGAIN|fetch failed|certificate`)
)

const (
	logIn    = "log in with opencode auth login, or correct the provider's key; remit doctor shows what Remit finds"
	seeLog   = "remit logs shows what the worker printed; remit doctor checks the setup"
	tryLater = "try again later, or with another model"
)

// Failure explains to a user why a turn did not finish. The cause may quote
// the provider, and so must be redacted.
func (s *Stream) Failure(exitCode int, stderr string) (cause, hint string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if model := unknownModel.FindStringSubmatch(stderr); model != nil && !s.worked {
		return "OpenCode does not know the model " + model[1] + ", or has no login for it",
			"opencode models lists the usable ones; opencode auth login adds a provider"
	}
	switch {
	case s.failure != nil:
		return explain(*s.failure, stderr)
	case s.reason == "length":
		return "the model's reply was cut off at its output limit", "split the task, or choose a model with a higher limit"
	case s.reason == "content-filter":
		return "the provider's content filter stopped the reply", "reword the task, or choose another model"
	case exitCode == 0:
		return "OpenCode exited without finishing its turn" + quoteTail(stderr), seeLog
	case exitCode < 0:
		return "OpenCode was killed by a signal" + quoteTail(stderr), "check that the machine has memory to spare; a turn needs about 600 MB"
	}
	return fmt.Sprintf("OpenCode exited with status %d%s", exitCode, quoteTail(stderr)), seeLog
}

func explain(e Event, stderr string) (cause, hint string) {
	said := quoteTail(e.Text)
	switch {
	case e.Status == http.StatusUnauthorized, e.Status == http.StatusForbidden:
		return fmt.Sprintf("the provider refused the credentials (HTTP %d)%s", e.Status, said), logIn
	case e.Status == http.StatusPaymentRequired, e.Status == http.StatusTooManyRequests:
		return fmt.Sprintf("the provider's rate limit or quota was reached (HTTP %d)%s", e.Status, said), "check the account's quota; " + tryLater
	case e.Status >= http.StatusInternalServerError:
		return fmt.Sprintf("the provider failed (HTTP %d)%s", e.Status, said), tryLater
	case e.Status != 0:
		return fmt.Sprintf("the provider refused the request (HTTP %d)%s", e.Status, said), "check the model's name and the provider's settings in OpenCode"
	case missingKey.MatchString(e.Text):
		return "the provider has no usable login" + said, logIn
	case unreachable.MatchString(e.Text):
		return "the provider cannot be reached" + said, "check the network, the proxy variables and the provider's baseURL"
	}
	return "OpenCode failed" + quoteTail(stderr+"\n"+e.Text), seeLog
}

// SessionGone reports whether the turn was a resume that found no session,
// and so did no work.
func (s *Stream) SessionGone(stderr string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.worked && strings.Contains(stderr, "Session not found")
}

// quoteTail returns a colon and the last few lines of a program's output, on
// one line, or "" if there are none. It cuts only between words, so that a
// key in the output is either whole, and can be redacted, or absent.
func quoteTail(output string) string {
	const limit = 600
	words := strings.Fields(stackTrace.ReplaceAllString(redact.Printable(output), ""))
	start, size := len(words), 0
	for start > 0 && size+len(words[start-1]) < limit {
		start--
		size += len(words[start]) + 1
	}
	tail := strings.Join(words[start:], " ")
	switch {
	case tail == "":
		return ""
	case start > 0:
		return ": … " + tail
	}
	return ": " + tail
}
