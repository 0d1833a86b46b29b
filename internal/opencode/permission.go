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

// Guarded reports whether the read tool refuses a file by its name, unless it is [Turn.Tracked].
func Guarded(p change.Path) bool {
	return strings.HasSuffix(string(p), ".env") || p.Named([]string{".env.*"})
}

// exactly returns the pattern of a path. Patterns have no escape, and "?" is the narrowest match for a star.
func exactly(path string) string { return strings.ReplaceAll(path, "*", "?") }

func below(dir string) string { return filepath.Join(exactly(dir), "*") }

// permissions returns what the turn's agent may do, tool by tool, given what the shell's is called.
// OpenCode itself adds the directory in which it saves long tool output.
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
	// An edit is judged by its path from the workspace, or in version 2 by an absolute one outside that.
	toTemp, _ := filepath.Rel(turn.Workspace, temp) // Both are absolute.
	return append(all,
		permission{"edit", "*", allow}, permission{"edit", "../*", deny}, permission{"edit", "/*", deny},
		permission{"edit", below(toTemp), allow}, permission{"edit", below(temp), allow},
		permission{"todowrite", "*", allow},
		// These only tell the model early. The sandbox is what stops it.
		permission{shell, "*", allow}, permission{shell, "git commit *", deny}, permission{shell, "git push *", deny},
	)
}
