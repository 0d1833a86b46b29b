package proc

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A worker chooses its processes' names. None makes one pass for dead, or for another's child.
func FuzzProcessName(f *testing.F) {
	f.Add("a) Z 1 1 1")
	f.Add("(\n) \xff")
	f.Fuzz(func(t *testing.T, name string) {
		program := filepath.Join(t.TempDir(), name)
		if strings.Contains(name, "/") || os.Symlink("/bin/sh", program) != nil {
			t.Skip("this is not the name of a file")
		}
		cmd := &exec.Cmd{Path: program, Args: []string{"sh"}}
		input, err := cmd.StdinPipe()
		if err != nil {
			t.Fatal(err)
		}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		if p, ok := find(cmd.Process.Pid); !ok || p.zombie || p.parent != os.Getpid() {
			t.Errorf("found %+v (%t), want a living child of %d", p, ok, os.Getpid())
		}
		_ = input.Close() // The shell ends with its input.
		if err := cmd.Wait(); err != nil {
			t.Error(err)
		}
	})
}
