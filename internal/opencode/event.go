package opencode

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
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
