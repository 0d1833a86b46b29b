package connect

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"remit/internal/lazy"
)

// name is that of the program, and of its server in every client.
const name = "remit"

// A Program is the Remit that a client is to run.
type Program struct {
	// Path is absolute.
	Path string
	// OnPath says that the bare name leads to the same file.
	OnPath bool
}

// ThisProgram returns the running executable.
func ThisProgram() (Program, error) {
	self, err := os.Executable()
	if err != nil {
		return Program{}, fmt.Errorf("find this executable: %w", err)
	}
	// The entry on PATH may be a link, which outlives an upgrade where its target does not.
	if found, err := exec.LookPath(name); err == nil && sameFile(found, self) {
		return Program{Path: found, OnPath: true}, nil
	}
	return Program{Path: self}, nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// command is how a file that the team may share names the program.
func (p Program) command() string {
	if p.OnPath {
		return name
	}
	return p.Path
}

// runs reports whether a command from a client's file is some install of Remit.
func (p Program) runs(command string) bool {
	return command == p.Path || filepath.Base(command) == name
}

var plainWord = lazy.Regexp(`^[\w./@+-]+$`)

// hook returns the shell line that runs the guard. It has the full path, since a client that is
// started from a desktop has a minimal PATH, and a hook that cannot be found denies every call.
func (p Program) hook() string {
	if plainWord().MatchString(p.Path) {
		return p.Path + " guard"
	}
	return "'" + strings.ReplaceAll(p.Path, "'", `'\''`) + "' guard"
}

var remitHook = lazy.Regexp(`^('[^']*/remit'|"[^"]*/remit"|(\S*/)?remit) guard( |$)`)

// isHook reports whether a shell line runs the guard of some install of Remit.
func (p Program) isHook(line string) bool {
	return strings.HasPrefix(line, p.hook()) || remitHook().MatchString(line)
}

// goRun matches where "go run" keeps what it builds: a temporary directory, or its cache.
var goRun = lazy.Regexp(`/go-build\d*/|/[0-9a-f]{64}-d/`)

func (p Program) notes() []string {
	if p.OnPath {
		return []string{"The server's command is plain remit, which your PATH resolves to this executable. " +
			"The client's PATH must do so too."}
	}
	notes := []string{fmt.Sprintf("The server's command is %s, since remit on your PATH is not this executable. "+
		"That path works only on this machine.", p.Path)}
	if goRun().MatchString(p.Path) {
		notes = append(notes, `Warning: that is a temporary file of "go run", which will be deleted. `+
			"Install Remit, and connect again.")
	}
	return notes
}
