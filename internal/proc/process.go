package proc

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A process is an entry of the kernel's table, as it was when it was read.
// Its pid and start time together identify it; the zero value is no process.
type process struct {
	pid, parent int
	session     int // 0 on a system that [seesOrphans], which has no use for it
	start       uint64
	zombie      bool
}

// refresh reads p again. It fails if p has gone, even if its pid is in use.
func (p process) refresh() (process, bool) {
	if p.pid <= 0 {
		return process{}, false
	}
	now, ok := find(p.pid)
	return now, ok && now.start == p.start
}

func (p process) dead() bool {
	now, ok := p.refresh()
	return !ok || now.zombie
}

// signal signals p, and never a later holder of its pid.
func (p process) signal(signals ...syscall.Signal) {
	// On Linux the handle is a pidfd: taken before the check, it leaves no race.
	handle, err := os.FindProcess(p.pid)
	if err != nil {
		return
	}
	defer func() { _ = handle.Release() }()
	if p.dead() {
		return
	}
	for _, sig := range signals {
		_ = handle.Signal(sig) // Callers look for the effect.
	}
}

func (p process) carries(mark string) bool {
	return slices.Contains(strings.Split(environment(p.pid), "\x00"), markEntry(mark))
}

// childOf returns a child of the process pid.
func childOf(pid int) (process, bool) {
	// Where the kernel lists them, the cost does not grow with the machine's processes.
	var child int
	if children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid)); err == nil {
		if _, err := fmt.Sscan(string(children), &child); err == nil {
			p, ok := find(child)
			return p, ok && p.parent == pid
		}
	}
	all, _ := processes()
	for _, p := range all {
		if p.parent == pid {
			return p, true
		}
	}
	return process{}, false
}

// WorksIn reports whether some process is seen to have its working directory in
// dir. It only looks.
func WorksIn(dir string) bool {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return false
	}
	all, _ := processes()
	return slices.ContainsFunc(all, func(p process) bool { return strings.HasPrefix(workingDir(p.pid)+"/", dir+"/") })
}
