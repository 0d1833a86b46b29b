package connect

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"remit/internal/fault"
	"remit/internal/lists"
)

// A document is a client's file that is being edited.
type document struct {
	// body has no byte order mark.
	name, body string
	// err is the first reason why an edit could not be made.
	err error
}

// newline returns the line ending that the file uses.
func (d *document) newline() string {
	if strings.Contains(d.body, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// lineAt returns the number of the line that holds a byte offset.
func lineAt(text string, offset int) int {
	return 1 + strings.Count(text[:min(offset, len(text))], "\n")
}

// refuse records why the file cannot be edited, unless an earlier reason is recorded.
func (d *document) refuse(line int, format string, args ...any) {
	if d.err == nil {
		d.err = fault.New(fault.InvalidConfig, "%s:%d: %s", d.name, line, fmt.Sprintf(format, args...)).
			WithHint("nothing was written; repair the file, or leave out --write and merge the settings by hand")
	}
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
	quoted := lists.Map(items, func(item string) string { return string(text(item)) })
	return literal("[" + strings.Join(quoted, ", ") + "]")
}

func number(n int) literal { return literal(strconv.Itoa(n)) }
