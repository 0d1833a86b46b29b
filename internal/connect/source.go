package connect

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"remit/internal/fault"
)

// A source is the text of a client's file, without a byte order mark.
type source struct{ name, body string }

// newline returns the line ending that the file uses.
func (s source) newline() string {
	if strings.Contains(s.body, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// lineAt returns the number of the line that holds a byte offset.
func (s source) lineAt(offset int) int {
	return 1 + strings.Count(s.body[:min(offset, len(s.body))], "\n")
}

func (s source) refuse(line int, format string, args ...any) error {
	return fault.New(fault.InvalidConfig, "%s:%d: %s", s.name, line, fmt.Sprintf(format, args...)).
		WithHint("nothing was written; repair the file, or leave out --write and merge the settings by hand")
}

// A literal is a value, written so that JSON and TOML both read it.
type literal string

func text(s string) literal {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // A string always encodes.
	return literal(strings.TrimSpace(b.String()))
}

func texts(items ...string) literal {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = string(text(item))
	}
	return literal("[" + strings.Join(quoted, ", ") + "]")
}

func number(n int) literal { return literal(strconv.Itoa(n)) }
