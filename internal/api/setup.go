package api

import (
	"time"

	"remit/internal/contract"
	"remit/internal/job"
)

// A Proposal is a .remit.toml for the owner to confirm.
type Proposal struct {
	Path    string `json:"path"`
	Content string `json:"content"`
	// Detected names the tools that the repository was seen to use.
	Detected []string `json:"detected"`
	// Exists is true if something was at Path already.
	Exists  bool `json:"exists"`
	Written bool `json:"written"`
}

// An Exam is what doctor found. It is OK unless one of its checks fails.
type Exam struct {
	OK     bool        `json:"ok"`
	Checks []Diagnosis `json:"checks"`
}

// A Diagnosis is the outcome of one check. Fix is empty exactly if all is well.
type Diagnosis struct {
	Name    string `json:"name"`
	Status  Health `json:"status"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

// Health says whether jobs can run. Package doctor lists the values.
type Health string

// A Connection is the configuration with which a client reaches Remit.
type Connection struct {
	Client string       `json:"client"`
	Files  []ClientFile `json:"files"`
	Notes  []string     `json:"notes"`
}

// A ClientFile is Remit's part of one of a client's files.
type ClientFile struct {
	// Path is relative to the repository root.
	Path string `json:"path"`
	// Content is the file as it would be with nothing else in it. It never
	// holds the user's own settings, among which there may be keys.
	Content string     `json:"content"`
	Status  FileStatus `json:"status"`
}

// A FileStatus says what became of a file. Package connect lists the values.
type FileStatus string

// A Permission is a hook's answer to Cursor.
type Permission struct {
	Permission   string `json:"permission"`
	UserMessage  string `json:"user_message,omitempty"`
	AgentMessage string `json:"agent_message,omitempty"`
}

// A HookNotice is what a hook tells the agent after a tool has run.
type HookNotice struct {
	// Output is for Claude Code and Codex, and Context for Cursor.
	Output  *HookOutput `json:"hookSpecificOutput,omitempty"`
	Context string      `json:"additional_context,omitempty"`
}

// A HookOutput is text for the model, in answer to the named event.
type HookOutput struct {
	Event   string `json:"hookEventName"`
	Context string `json:"additionalContext"`
}

// A Fleet is what remit-fleet status prints.
type Fleet struct {
	Machines []FleetMachine `json:"machines"`
}

// A FleetMachine is a worker that is up, as it last described itself.
type FleetMachine struct {
	ID      job.MachineID        `json:"id"`
	Label   string               `json:"label"`
	Slots   int                  `json:"slots"`
	Jobs    []job.ID             `json:"jobs"`
	Sandbox contract.Confinement `json:"sandbox"`
	SeenAt  time.Time            `json:"seen_at"`
}
