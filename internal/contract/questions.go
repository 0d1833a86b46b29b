package contract

import (
	"strings"

	"remit/internal/fault"
)

// Questions says what a builder does when it has a question. The zero value means [Ask].
type Questions string

// The settings.
const (
	Ask    Questions = "ask"    // its job waits for the answer
	Decide Questions = "decide" // it chooses, and says what it has assumed
)

// ParseQuestions parses a setting in any letter case. Empty text is the zero value.
func ParseQuestions(text string) (Questions, error) {
	if q := Questions(strings.ToLower(strings.TrimSpace(text))); q == "" || q == Ask || q == Decide {
		return q, nil
	}
	return "", fault.New(fault.InvalidArgument, "%.40q is no setting for questions", text).WithHint("write ask or decide")
}
