package opencode

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"remit/internal/redact"
)

// A Kind says what an [Event] reports.
type Kind string

// The first five kinds are OpenCode's own.
const (
	StepStart  Kind = "step_start"  // the model began to answer
	Tool       Kind = "tool_use"    // a tool call ended
	Text       Kind = "text"        // the model wrote something
	StepFinish Kind = "step_finish" // the answer and its tool calls are over
	Error      Kind = "error"       // OpenCode may yet recover
	Cut        Kind = "cut"         // a line was too long, and was dropped
	Raw        Kind = "raw"         // a line was not an event
)

// An Event is one line of a turn's output. None of it is redacted.
type Event struct {
	Kind Kind
	// Session is safe to pass as an argument. It is empty until OpenCode has
	// named one, and does not change afterwards.
	Session string

	Tool    string // for Tool: its name
	Summary string // for Tool: the command, pattern or path
	Output  string // for Tool: the result or the error
	Failed  bool   // for Tool: it was refused, failed, or exited with a status

	Text      string // for Text, Error and Raw
	Synthetic bool   // for Text: OpenCode wrote it, to make the model go on

	Tokens int64   // for StepFinish: this step's alone, never negative
	Cost   float64 // for StepFinish: likewise, in dollars
	Reason string  // for StepFinish: "stop", "tool-calls", "length", …

	Status int   // for Error: the provider's HTTP status, if any
	Size   int64 // for Cut: the line's length in bytes
}

// One step's usage is capped far above any budget, and far below an overflow.
const (
	maxStepTokens = 1e9
	maxStepCost   = 1e6
)

var sessionID = regexp.MustCompile(`^ses_[0-9A-Za-z]{1,64}$`)

// wireEvent is a line of "opencode run --format json".
type wireEvent struct {
	Type      Kind
	SessionID string
	Part      struct {
		Text, Tool, Reason string
		Synthetic          bool
		State              struct {
			Status, Output, Error, Title string
			Input                        struct{ Command, Pattern, FilePath string }
			Metadata                     struct{ Exit int }
		}
		Cost   amount
		Tokens struct {
			Total, Input, Output, Reasoning amount
			Cache                           struct{ Read, Write amount }
		}
	}
	Error struct {
		Name string
		Data struct {
			Message    string
			StatusCode int
		}
	}
}

// An amount is a number that is at least zero, and may be infinite.
type amount float64

func (a *amount) UnmarshalJSON(data []byte) error {
	n, _ := strconv.ParseFloat(string(data), 64) // 0 for another type, infinite when out of range
	*a = amount(max(n, 0))
	return nil
}

func parseEvent(line []byte) Event {
	var wire wireEvent
	// Tools differ in their fields: one of an unexpected type spoils no other.
	err := json.Unmarshal(line, &wire)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !mistyped {
		return Event{Kind: Raw, Text: string(line)}
	}
	e := Event{Kind: wire.Type}
	if sessionID.MatchString(wire.SessionID) {
		e.Session = wire.SessionID
	}
	switch part := wire.Part; wire.Type {
	case StepStart:
	case Text:
		e.Text, e.Synthetic = part.Text, part.Synthetic
	case Tool:
		state := part.State
		e.Tool = part.Tool
		e.Summary = cmp.Or(state.Input.Command, state.Input.Pattern, state.Input.FilePath, state.Title)
		e.Output = cmp.Or(state.Error, state.Output)
		e.Failed = state.Status == "error" || state.Metadata.Exit != 0
	case StepFinish:
		n := part.Tokens
		e.Tokens = int64(min(cmp.Or(n.Total, n.Input+n.Output+n.Reasoning+n.Cache.Read+n.Cache.Write), maxStepTokens))
		e.Cost = float64(min(part.Cost, maxStepCost))
		e.Reason = part.Reason
	case Error:
		e.Text = cmp.Or(wire.Error.Data.Message, wire.Error.Name, "unknown error")
		e.Status = wire.Error.Data.StatusCode
	default:
		return Event{Kind: Raw, Text: string(line)}
	}
	return e
}

const (
	maxLine  = 4 << 20
	maxReply = 1 << 20
)

// A Stream turns the standard output of one turn into events, in bounded
// memory. It is not safe for concurrent use, but emit may call the methods that
// only read.
type Stream struct {
	emit func(Event)
	line []byte // the unfinished line, unless it is too long
	size int64  // its length

	session string
	worked  bool   // a step or a tool call was seen
	reply   []byte // the text of the latest step
	reason  string // why it finished, if it has and nothing came after
	failure *Event // the latest error, unless a step finished after it
}

// NewStream returns a stream that calls emit with each event, in order, before
// the write that completed it returns.
func NewStream(emit func(Event)) *Stream {
	return &Stream{emit: emit}
}

// Write never fails.
func (s *Stream) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		piece, ended := bytes.CutSuffix(piece, []byte("\n"))
		s.size += int64(len(piece))
		if s.size <= maxLine {
			s.line = append(s.line, piece...)
		}
		if ended {
			s.endLine()
		}
	}
	return len(p), nil
}

// Close emits a last line that has no newline. It never fails.
func (s *Stream) Close() error {
	s.endLine()
	return nil
}

func (s *Stream) endLine() {
	line, size := bytes.TrimRight(s.line, " \t\r"), s.size
	s.line, s.size = s.line[:0], 0
	switch {
	case size > maxLine:
		s.emit(s.record(Event{Kind: Cut, Size: size}))
	case len(line) > 0:
		s.emit(s.record(parseEvent(line)))
	}
}

// record notes what e means for the turn, and returns it with the turn's session.
func (s *Stream) record(e Event) Event {
	s.session = cmp.Or(s.session, e.Session)
	e.Session = s.session
	switch e.Kind {
	case StepStart:
		s.worked, s.reply, s.reason = true, s.reply[:0], ""
	case Tool:
		s.worked = true
	case Text:
		if e.Synthetic {
			s.reason = ""
			break
		}
		if len(s.reply) > 0 {
			s.reply = append(s.reply, '\n')
		}
		s.reply = append(s.reply, e.Text...)
		s.reply = lastBytes(s.reply, maxReply)
	case StepFinish:
		s.worked, s.reason, s.failure = true, e.Reason, nil
	case Error:
		s.reason, s.failure = "", &e
	case Cut, Raw:
	}
	return e
}

// Finished reports whether the latest step ended with reason "stop", with no
// step or error after it. The reply is the last MiB of that step's text.
//
// While the process runs, ask again after every event. The summary that
// shortens a long session also ends with "stop", and is known for what it is
// only by the synthetic text that follows at once.
func (s *Stream) Finished() (reply string, ok bool) {
	if s.reason != "stop" {
		return "", false
	}
	return string(s.reply), true
}

// lastBytes returns at most the last n bytes of text, in whole characters.
func lastBytes(text []byte, n int) []byte {
	start := max(len(text)-n, 0)
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return text[start:]
}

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
