package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Other tests, and other runs of these, share the machine. So a test looks only for processes
// that name its own directory, in their arguments or in the variable that [tag] returns.

// tag returns the variable that marks the processes of the world in dir.
// Every sandbox lets the locale through.
func tag(dir string) string { return "LC_WORLD=" + dir }

// commandLines returns the command line of each live process, by pid.
func commandLines() (map[int]string, error) {
	found := map[int]string{}
	if runtime.GOOS != "linux" {
		out, err := exec.Command("ps", "-A", "-ww", "-o", "pid=,args=").Output()
		for line := range strings.Lines(string(out)) {
			first, args, _ := strings.Cut(strings.TrimSpace(line), " ")
			if pid, err := strconv.Atoi(first); err == nil {
				found[pid] = args
			}
		}
		return found, err
	}
	entries, err := os.ReadDir("/proc")
	for _, e := range entries {
		pid, err := strconv.Atoi(e.Name())
		if err != nil {
			continue
		}
		args, _ := os.ReadFile(filepath.Join("/proc", e.Name(), "cmdline")) // It may have ended meanwhile.
		found[pid] = strings.ReplaceAll(string(args), "\x00", " ")
	}
	return found, err
}

// belongsTo reports whether a process has the tag of the world in dir.
func belongsTo(dir string, pid int) bool {
	if runtime.GOOS != "linux" {
		out, _ := exec.Command("ps", "-E", "-ww", "-o", "args=", "-p", strconv.Itoa(pid)).Output()
		return slices.Contains(strings.Fields(string(out)), tag(dir))
	}
	env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return strings.Contains(string(env), tag(dir)+"\x00")
}

// processesOf returns those processes of the world in dir whose command line holds text.
func processesOf(dir, text string) (map[int]string, error) {
	found, err := commandLines()
	maps.DeleteFunc(found, func(pid int, args string) bool { return !strings.Contains(args, text) || !belongsTo(dir, pid) })
	return found, err
}

// noneLeft returns an error that lists the processes, if there are any.
func noneLeft(processes map[int]string, err error) error {
	if err == nil && len(processes) > 0 {
		err = fmt.Errorf("these processes are still there: %v", processes)
	}
	return err
}

// nothingUses returns an error while any command line names a path under dir.
func nothingUses(dir string) error {
	found, err := commandLines()
	maps.DeleteFunc(found, func(_ int, args string) bool { return !strings.Contains(args, dir) })
	return noneLeft(found, err)
}

// noSupervisors returns an error while anything runs from the executable that
// is pinned in a Remit home: a supervisor, a sandbox or a keeper.
func noSupervisors(home string) error { return nothingUses(filepath.Join(home, "cache", "bin")) }

// awaitProcess waits until the world has a process whose command line begins with command.
func (w *world) awaitProcess(command string) {
	w.t.Helper()
	w.check(eventually(func() error {
		found, err := processesOf(w.dir, command)
		for _, args := range found {
			if strings.HasPrefix(args, command) {
				return nil
			}
		}
		return errors.Join(err, fmt.Errorf("%s has not begun", command))
	}))
}

// shimsDir holds the programs of testdata/shims, outside any directory that a sandbox hides.
func shimsDir() string { return filepath.Join(binDir, "shims") }

// sleptAndEnded checks that a command such as "sleep 7200" began in the world in dir since the
// last call, and that it no longer runs. The world must have [shimsDir] on its PATH.
func sleptAndEnded(dir, command string) error {
	began := false
	err := eachFile(dir, func(path string, _ fs.FileMode, notes []byte) error {
		if filepath.Base(path) != "slept" {
			return nil
		}
		// A note has the value of the tag, which shows that a survivor would be found.
		began = began || strings.Contains(string(notes), dir+" "+command+"\n")
		return os.Remove(path)
	})
	if err == nil && !began {
		err = fmt.Errorf("%s never began", command)
	}
	return errors.Join(err, noneLeft(processesOf(dir, command)))
}

func TestNoprocessSeesOnlyItsOwnWorldAndNeedsAStart(t *testing.T) {
	t.Parallel()
	const command = "sleep 7200"
	start := func(w *world) (end func()) {
		cmd := w.command(filepath.Join(shimsDir(), "sleep"), "7200")
		w.check(cmd.Start())
		end = func() {
			_ = cmd.Process.Kill() // It may have been ended before.
			_ = cmd.Wait()
		}
		t.Cleanup(end)
		w.awaitProcess("/bin/" + command)
		return end
	}
	w, other := newWorld(t, nil), newWorld(t, nil)
	expect := func(want string) {
		t.Helper()
		w.check(matches(fmt.Sprint(sleptAndEnded(w.dir, command)), want))
	}
	start(other)
	expect(command + " never began")

	end := start(w)
	expect("~^these processes are still there")
	end()
	expect(command + " never began")

	start(w)()
	expect("<nil>")
}
