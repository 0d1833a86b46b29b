package sandbox

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"remit/internal/proc"
)

// The first arguments that select a hidden mode.
const (
	keeperMode = "__keeper" // then, for Landlock, a view
	shellMode  = "__shell"  // then the real shell and its arguments
)

// Main must be the first call of main, and of TestMain. If this process was
// started as a part of a sandbox, Main plays that part and exits.
func Main() {
	var err error
	switch args := os.Args; {
	case len(args) > 1 && args[1] == keeperMode:
		err = runKeeper(args[2:])
	case len(args) > 2 && args[1] == shellMode:
		err = runShell(args[2:])
	default:
		return
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "remit: sandbox: %v\n", err)
		os.Exit(125)
	}
	// In a build with the race detector, os.Exit would first sleep for a second.
	syscall.Exit(0)
}

func runKeeper(args []string) error {
	if len(args) == 0 {
		return proc.Keep((*exec.Cmd).Start)
	}
	var v view
	if err := json.Unmarshal([]byte(args[0]), &v); err != nil {
		return fmt.Errorf("read the view: %w", err)
	}
	return proc.Keep(func(cmd *exec.Cmd) error { return startLandlocked(v, cmd) })
}

// encode renders a value for a hidden mode to read.
func encode[T view | shellBox](value T) string {
	text, _ := json.Marshal(value) // Strings and maps of them always encode.
	return string(text)
}
