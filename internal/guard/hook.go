package guard

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"remit/internal/config"
	"remit/internal/environ"
	"remit/internal/lists"
)

// An Answer is what the hook says to one event.
type Answer struct {
	// Denial is nil if the call may run.
	Denial *Denial
	// Cursor says that the event had the shape of Cursor's.
	Cursor bool
}

// Judge reads a client's pre-tool event and decides on it. Whatever it cannot
// read, it denies. Dir is the absolute path of the hook's own directory.
//
// It guards the repositories that the client names as its project, or else
// those around dir and the event's directory. It starts no process.
func Judge(input io.Reader, dir string, env []string) Answer {
	e, err := readEvent(input)
	answer := Answer{Cursor: e.fromCursor()}
	named := []string{environ.Get(env, "CLAUDE_PROJECT_DIR"), environ.Get(env, "CURSOR_PROJECT_DIR")}
	projects := lists.Filter(append(named, e.Roots...), filepath.IsAbs)
	var call *Call
	if err == nil {
		call, err = e.call(join(dir, cmp.Or(e.Dir, cmp.Or(projects...), dir)))
	}
	if err != nil {
		answer.Denial = deny("Ask the owner to check the hook; Remit's job_start still works.",
			"it cannot read the hook's input (%v)", err)
	}
	if call == nil {
		return answer
	}
	rules, err := load(roots(projects, dir, join(dir, e.Dir)), env)
	if err != nil {
		answer.Denial = deny("Ask the owner to repair it.", "it cannot read its configuration (%v)", err)
		return answer
	}
	answer.Denial = rules.Decide(*call)
	return answer
}

// maxEvent leaves room for the whole file that a write tool carries.
const maxEvent = 64 << 20

// The tools that can write, as the clients name them, in lower case.
const (
	editTools = "edit write multiedit notebookedit strreplace delete editnotebook " +
		"edit_file search_replace delete_file apply_patch applypatch"
	shellTools = "bash shell run_terminal_cmd exec_command shell_command local_shell"
)

// An event is what a client sends its pre-tool hook.
type event struct {
	Tool  string          `json:"tool_name"`
	Input json.RawMessage `json:"tool_input"`
	Dir   string          `json:"cwd"`

	// The rest is Cursor's.
	Name    string   `json:"hook_event_name"`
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
	return e.Version != "" || e.Roots != nil || among(e.Name, "preToolUse beforeShellExecution")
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

var patchHeader = regexp.MustCompile(`(?m)^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.*\S)`)

// patchedFiles returns the files that a patch for apply_patch names.
func patchedFiles(patch string) []string {
	return lists.Map(patchHeader.FindAllStringSubmatch(patch, -1), func(match []string) string { return match[1] })
}

// roots returns the work tree around each project, or the project itself if it
// is in none. Without projects it returns the work trees around the fallbacks.
func roots(projects []string, fallbacks ...string) []string {
	found := lists.Map(projects, func(project string) string { return cmp.Or(workTree(project), project) })
	if len(found) == 0 {
		found = without("", lists.Map(fallbacks, workTree))
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// workTree returns the nearest directory from dir upwards that has a .git, or "".
func workTree(dir string) string {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

func load(roots, env []string) (Rules, error) {
	dirs, err := config.Locate(env)
	if err != nil {
		return Rules{}, err
	}
	rules := Rules{
		Own:  []string{dirs.Data, dirs.Cache, dirs.Config},
		Home: environ.Get(env, "HOME"), Temp: environ.Get(env, "TMPDIR"),
		Disk: os.DirFS("/"),
	}
	for _, root := range roots {
		policy, err := config.LoadPolicy(root)
		if err != nil {
			return Rules{}, err
		}
		rules.Repos = append(rules.Repos, Repo{Root: root, GuardPolicy: policy.Guard})
	}
	return rules, nil
}
