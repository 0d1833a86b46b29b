package opencode

import (
	"path/filepath"
	"strings"

	"remit/internal/change"
	"remit/internal/job"
)

// A permission says whether a tool may be used on what a pattern matches. The last one
// that matches counts. Nobody is there to answer a question, so none ever asks.
type permission struct {
	Tool    string `json:"action"`
	Pattern string `json:"resource"`
	Effect  effect `json:"effect"`
}

type effect string

const (
	allow effect = "allow"
	deny  effect = "deny"
)

// EnvFile is a part of every name that is [Guarded].
const EnvFile = ".env"

// Guarded reports whether the read tool refuses a file by its name, unless it is [Turn.Tracked].
func Guarded(p change.Path) bool {
	return strings.HasSuffix(string(p), EnvFile) || p.Named([]string{EnvFile + ".*"})
}

// exactly returns the narrowest pattern that matches path. Patterns have no escape, so a literal "*" becomes "?".
func exactly(path string) string { return strings.ReplaceAll(path, "*", "?") }

func below(dir string) string { return filepath.Join(exactly(dir), "*") }

// permissions returns what the turn's agent may do, tool by tool. shell is this version's name for the
// shell tool. OpenCode itself also allows the directory in which it saves long tool output.
func (turn Turn) permissions(shell string) []permission {
	all := []permission{
		{"*", "*", deny},
		{"glob", "*", allow},
		{"grep", "*", allow},
		{"read", "*", allow},
		{"read", "*.env", deny},
		{"read", ".env.*", deny},
		{"read", "*/.env.*", deny},
		{"read", "*.env.example", allow},
	}
	for _, p := range turn.Tracked {
		all = append(all, permission{"read", exactly(string(p)), allow})
	}
	// OpenCode makes this directory, and its shell tool tells the model to use it.
	temp := filepath.Join(turn.Temp, "opencode")
	readable := append([]string{turn.HandoutsAt}, turn.Readable...)
	all = append(all, permission{"external_directory", "*", deny})
	for _, dir := range append(readable, temp) {
		all = append(all, permission{"external_directory", below(dir), allow})
	}
	if turn.Agent != job.Builder && !turn.Writes {
		return all
	}
	// OpenCode matches an edit by its path relative to the workspace. Outside the workspace,
	// version 2 uses the absolute path.
	toTemp, _ := filepath.Rel(turn.Workspace, temp) // Both are absolute.
	return append(all,
		permission{"edit", "*", allow}, permission{"edit", "../*", deny}, permission{"edit", "/*", deny},
		permission{"edit", below(toTemp), allow}, permission{"edit", below(temp), allow},
		permission{"todowrite", "*", allow},
		// The two denials only give the model an early answer. It is the sandbox that stops a commit or a push.
		permission{shell, "*", allow}, permission{shell, "git commit *", deny}, permission{shell, "git push *", deny},
	)
}
