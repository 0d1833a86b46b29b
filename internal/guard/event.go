package guard

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"remit/internal/lazy"
	"remit/internal/lists"
)

// maxEvent leaves room for the whole file that a write tool carries.
const maxEvent = 64 << 20

// The tools that can write, as the clients name them, in lower case.
const (
	editTools = "edit write multiedit notebookedit strreplace delete editnotebook " +
		"edit_file search_replace delete_file apply_patch applypatch"
	shellTools = "bash shell run_terminal_cmd exec_command shell_command local_shell"
)

// An event is what a client sends its hook, before a tool runs or after.
type event struct {
	Name  string          `json:"hook_event_name"`
	Tool  string          `json:"tool_name"`
	Input json.RawMessage `json:"tool_input"`
	Dir   string          `json:"cwd"`
	// Session and CallID are the same in both events of one call.
	Session string `json:"session_id"`
	CallID  string `json:"tool_use_id"`

	// The rest is Cursor's.
	Version string   `json:"cursor_version"`
	Roots   []string `json:"workspace_roots"`
	Command string   `json:"command"`
}

// readEvent returns as much of the event as it could read, even with an error.
func readEvent(r io.Reader) (e event, err error) {
	data, err := io.ReadAll(io.LimitReader(r, maxEvent))
	if err != nil {
		return e, err
	}
	err = json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &e)
	return e, err
}

func (e event) fromCursor() bool {
	return e.Version != "" || e.Roots != nil ||
		among(e.Name, "preToolUse beforeShellExecution postToolUse postToolUseFailure")
}

// afterTool reports whether the tool has run already.
func (e event) afterTool() bool {
	return among(strings.ToLower(e.Name), "posttooluse posttoolusefailure")
}

// toolInput has the fields of all the tools that can write.
type toolInput struct {
	FilePath       string `json:"file_path"`
	CamelPath      string `json:"filePath"`
	Path           string `json:"path"`
	NotebookPath   string `json:"notebook_path"`
	TargetFile     string `json:"target_file"`
	TargetNotebook string `json:"target_notebook"`

	Patch     string `json:"patch"`
	PatchText string `json:"patchText"`
	Input     string `json:"input"`

	Command line `json:"command"`
	Cmd     line `json:"cmd"`

	Cwd        string `json:"cwd"`
	Workdir    string `json:"workdir"`
	WorkingDir string `json:"working_directory"`
}

// A line is a command, which is sent as text or as a list of arguments.
type line string

func (l *line) UnmarshalJSON(data []byte) (err error) {
	var words []string
	if json.Unmarshal(data, &words) != nil {
		return json.Unmarshal(data, (*string)(l))
	}
	for i := range words {
		if words[i], err = syntax.Quote(words[i], syntax.LangBash); err != nil {
			return err
		}
	}
	*l = line(strings.Join(words, " "))
	return nil
}

// call returns what the tool would do from dir, or nil if it cannot write.
func (e event) call(dir string) (*Call, error) {
	tool := strings.ToLower(e.Tool)
	switch {
	case e.Name == "beforeShellExecution" && e.Command != "":
		return &Call{Dir: dir, Script: e.Command}, nil
	case tool == "":
		return nil, errors.New("it names no tool")
	case !among(tool, editTools) && !among(tool, shellTools) && tool != "monitor":
		return nil, nil
	}
	in, err := decodeInput(e.Input)
	if err != nil {
		return nil, fmt.Errorf("the tool_input of %s: %w", e.Tool, err)
	}
	c := &Call{Dir: join(dir, cmp.Or(in.WorkingDir, in.Workdir, in.Cwd, dir))}
	if !among(tool, editTools) {
		c.Script = string(cmp.Or(in.Command, in.Cmd))
		// Claude Code's Monitor can watch something other than a command.
		if c.Script == "" && tool != "monitor" {
			return nil, fmt.Errorf("%s has no command", e.Tool)
		}
		return c, nil
	}
	named := []string{in.FilePath, in.CamelPath, in.Path, in.NotebookPath, in.TargetFile, in.TargetNotebook}
	c.Writes = append(without("", named), patchedFiles(cmp.Or(in.Patch, in.PatchText, in.Input, string(in.Command)))...)
	if len(c.Writes) == 0 {
		return nil, fmt.Errorf("%s names no file", e.Tool)
	}
	return c, nil
}

// decodeInput takes an object, a string that holds one, or a bare patch.
func decodeInput(data []byte) (in toolInput, err error) {
	var text string
	if json.Unmarshal(data, &text) == nil {
		if !json.Valid([]byte(text)) {
			return toolInput{Patch: text}, nil
		}
		data = []byte(text)
	}
	err = json.Unmarshal(data, &in)
	return in, err
}

var patchHeader = lazy.Regexp(`(?m)^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.*\S)`)

// patchedFiles returns the files that a patch for apply_patch names.
func patchedFiles(patch string) []string {
	return lists.Map(patchHeader().FindAllStringSubmatch(patch, -1), func(match []string) string { return match[1] })
}
