package opencode

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"remit/internal/gateway"
	"remit/internal/job"
	"remit/internal/lazy"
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
	Input   string // for Tool: all its arguments, as JSON
	Output  string // for Tool: the result or the error
	Failed  bool   // for Tool: it was refused, failed, or exited with a status

	Text      string // for Text, Error and Raw
	Synthetic bool   // for Text: OpenCode wrote it, to make the model go on

	Tokens job.Tokens // for StepFinish: this step's alone, never negative
	Cost   float64    // for StepFinish: likewise, in dollars
	Reason string     // for StepFinish: "stop", "tool-calls", "length", …

	Fault job.ProviderFault // for Error, if it is the provider's
	Size  int64             // for Cut: the line's length in bytes
}

var serverPassword = lazy.Regexp(`OPENCODE_PASSWORD=[\w-]{43}`)

// ShowsPassword reports whether a tool's output holds the password of OpenCode 2's server.
// A file tool can reach it through a link into /proc.
func (e Event) ShowsPassword() bool { return serverPassword().MatchString(e.Output) }

// One step's usage is capped far above any budget, and far below an overflow.
const (
	maxStepTokens = 1e9
	maxStepCost   = 1e6
)

var sessionID = lazy.Regexp(`^ses_[0-9A-Za-z]{1,64}$`)

// wireEvent is a line of "opencode run --format json", in either version.
type wireEvent struct {
	Type      Kind
	SessionID string
	Part      struct {
		Text, Tool, Reason string
		Synthetic          bool
		State              struct {
			Status, Output, Error, Title string
			Input                        json.RawMessage
			Metadata                     struct {
				Exit     int
				Metadata struct{ Exit int } // in version 2
			}
		}
		Cost   amount
		Tokens struct {
			Total, Input, Output, Reasoning amount
			Cache                           struct{ Read, Write amount }
		}
	}
	Error wireError
}

type wireError struct {
	// Version 1 has these.
	Name string
	Data struct {
		Message, ResponseBody string
		StatusCode            int
		ResponseHeaders       map[string]string
	}
	// Version 2 has these.
	Type, Message string
	Status        int
	Response      struct{ Body string }
}

func (e wireError) fault(text string) job.ProviderFault {
	header, status := http.Header{}, cmp.Or(e.Data.StatusCode, e.Status)
	for name, value := range e.Data.ResponseHeaders {
		header.Set(name, value)
	}
	if status < http.StatusBadRequest { // The error came in the middle of a successful stream.
		status = 0
	}
	return gateway.Classify(status, header, text+"\n"+e.Data.ResponseBody+e.Response.Body, time.Now())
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
	// Tools differ in their fields, so a field of an unexpected type is skipped and the rest is kept.
	err := json.Unmarshal(line, &wire)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !mistyped {
		return Event{Kind: Raw, Text: string(line)}
	}
	e := Event{Kind: wire.Type}
	if sessionID().MatchString(wire.SessionID) {
		e.Session = wire.SessionID
	}
	part := wire.Part
	switch wire.Type {
	case StepStart:
	case Text:
		e.Text, e.Synthetic = part.Text, part.Synthetic
	case Tool:
		state := part.State
		e.Tool = part.Tool
		input := decode[struct{ Command, Pattern, FilePath, Path string }](state.Input)
		e.Summary = cmp.Or(input.Command, input.Pattern, input.FilePath, input.Path, state.Title)
		e.Input = string(state.Input)
		e.Output = cmp.Or(state.Error, state.Output)
		e.Failed = state.Status == "error" || state.Metadata.Exit != 0 || state.Metadata.Metadata.Exit != 0
	case StepFinish:
		n := part.Tokens
		count := func(n amount) int64 { return int64(min(n, maxStepTokens)) }
		e.Tokens = job.Tokens{
			Total: count(cmp.Or(n.Total, n.Input+n.Output+n.Reasoning+n.Cache.Read+n.Cache.Write)),
			Input: count(n.Input), Output: count(n.Output + n.Reasoning),
			CacheRead: count(n.Cache.Read), CacheWrite: count(n.Cache.Write),
		}
		e.Cost = float64(min(part.Cost, maxStepCost))
		e.Reason = part.Reason
	case Error:
		e.Text = cmp.Or(wire.Error.Data.Message, wire.Error.Message, wire.Error.Name, wire.Error.Type, "unknown error")
		e.Fault = wire.Error.fault(e.Text)
	default:
		return Event{Kind: Raw, Text: string(line)}
	}
	return e
}
