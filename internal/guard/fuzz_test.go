package guard

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"remit/internal/contract"
)

// The event of a tool that can write gives an error or what it would do, and never nothing.
func FuzzEvent(f *testing.F) {
	f.Add("\ufeff" + `{"tool_name": "Edit", "tool_input": {"file_path": "a"}, "cwd": "/repo"}`)
	f.Add(`{"tool_name": "apply_patch", "tool_input": "*** Add File: a\n*** Move to: b"}`)
	f.Add(`{"tool_name": "shell", "tool_input": "{\"command\": [\"a\", \"b c\"], \"workdir\": \"..\"}"}`)
	f.Add(`{"hook_event_name": "beforeShellExecution", "command": "a", "workspace_roots": []}`)
	f.Fuzz(func(t *testing.T, text string) {
		e, err := readEvent(strings.NewReader(text))
		if err != nil {
			return
		}
		c, err := e.call("/repo")
		writes := among(strings.ToLower(e.Tool), editTools+" "+shellTools)
		if err == nil && writes && (c == nil || c.Script == "" && len(c.Writes) == 0) {
			t.Errorf("%s does nothing: %+v", e.Tool, c)
		}
		if c != nil && (err != nil || slices.Contains(c.Writes, "")) {
			t.Errorf("the call is %+v, with the error %v", c, err)
		}
	})
}

// A command that is sent as a list is judged as those very arguments.
func FuzzCommandAsAList(f *testing.F) {
	f.Add("a > b", "$(c) 'd'\n")
	f.Fuzz(func(t *testing.T, first, second string) {
		words := []string{"program", first, second}
		if all := first + " " + second; !utf8.ValidString(all) || strings.ContainsRune(all, 0) {
			t.Skip("no client sends that")
		}
		data, _ := json.Marshal(map[string]any{"tool_name": "shell", "tool_input": map[string]any{"command": words}})
		e, _ := readEvent(bytes.NewReader(data)) // Without an event there is no call.
		c, err := e.call("/repo")
		if err != nil {
			t.Fatal(err)
		}
		if got := contract.Command(c.Script).Argv(); !slices.Equal(got, words) {
			t.Errorf("%q becomes %s, which runs %q", words, c.Script, got)
		}
	})
}
