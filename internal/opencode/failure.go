package opencode

import (
	"fmt"
	"strings"

	"remit/internal/gateway"
	"remit/internal/job"
	"remit/internal/lazy"
	"remit/internal/redact"
)

var (
	stackTrace     = lazy.Regexp(` stack="(?:[^"\\]|\\.)*"`)
	unknownVariant = lazy.Regexp(`^Variant unavailable for (\S+): (\S+)`)
	unknownModel   = lazy.Regexp(`Model (?:not found|unavailable): ([^\s"\\]*[^\s"\\.])`)
)

const seeLog = "remit logs shows what the worker printed; remit doctor checks the setup"

// A Failure explains to a user why a turn did not finish.
type Failure struct {
	// Cause may quote the provider, and so must be redacted.
	Cause, Hint string
	Fault       job.ProviderFault
	// noLogin is true if OpenCode may have found no login for the model.
	noLogin bool
}

// Refused returns the failure of a turn that a provider has refused.
func Refused(r gateway.Refusal) Failure {
	cause, hint := r.Explain()
	return Failure{Cause: cause + quoteTail(r.Message), Hint: hint, Fault: r.ProviderFault}
}

// Failure says why the turn did not finish. last is the gateway's latest refusal, if any. It
// is preferred to OpenCode's own report of the error, which has less detail.
func (s *Stream) Failure(exitCode int, stderr string, last gateway.Refusal) Failure {
	said := ""
	if s.failure != nil {
		said = s.failure.Text
	}
	var f Failure
	model := unknownModel().FindStringSubmatch(stderr + "\n" + said)
	switch {
	case model != nil && (!s.worked || strings.HasPrefix(said, "Model unavailable")):
		f.Cause = "OpenCode does not know the model " + model[1] + ", or has no login for it"
		f.Hint = "opencode models lists the usable ones; opencode auth login adds a provider"
		f.noLogin = true
	case unknownVariant().MatchString(said):
		f.Cause = unknownVariant().ReplaceAllString(said, "the model $1 has no variant $2")
		f.Hint = "name another with --model MODEL#VARIANT, or correct opencode.variant in the user config"
	case s.failure != nil && last.Kind != "":
		return Refused(last)
	case s.failure != nil && s.failure.Fault.Kind != "":
		return Refused(gateway.Refusal{ProviderFault: s.failure.Fault, Message: said})
	case s.failure != nil:
		f.Cause, f.Hint = "OpenCode failed"+quoteTail(stderr+"\n"+said), seeLog
	case s.Truncated():
		f.Cause = "the model's reply was cut off at its output limit"
		f.Hint = "split the task, or choose a model with a higher limit"
	case s.reason == "content-filter":
		f.Cause, f.Hint = "the provider's content filter stopped the reply", "reword the task, or choose another model"
	case exitCode == 0:
		f.Cause, f.Hint = "OpenCode exited without finishing its turn"+quoteTail(stderr), seeLog
	case exitCode < 0:
		f.Cause = "OpenCode was killed by a signal" + quoteTail(stderr)
		f.Hint = "check that the machine has memory to spare; a turn needs about 600 MB"
	default:
		f.Cause, f.Hint = fmt.Sprintf("OpenCode exited with status %d%s", exitCode, quoteTail(stderr)), seeLog
	}
	return f
}

// SessionGone reports whether the turn was a resume that found no session,
// and so did no work.
func (s *Stream) SessionGone(stderr string) bool {
	return !s.worked && strings.Contains(stderr, "Session not found")
}

// quoteTail returns a colon and the last few lines of a program's output, on
// one line, or "" if there are none. It cuts only between words, so that a
// key in the output is either whole, and can be redacted, or absent.
func quoteTail(output string) string {
	const limit = 600
	words := strings.Fields(stackTrace().ReplaceAllString(redact.Printable(output), ""))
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
