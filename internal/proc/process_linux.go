package proc

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// seesOrphans reports whether a keeper without children has no descendants.
const seesOrphans = true

// adoptOrphans makes this process the parent of its orphaned descendants.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// follow does nothing: a subreaper is the ancestor of all its descendants for as long as they live.
func (*family) follow(int) {}

func bootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(bytes.TrimSpace(id)), err
}

func processes() ([]process, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var all []process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, ok := find(pid); ok {
				all = append(all, p)
			}
		}
	}
	return all, nil
}

func find(pid int) (process, bool) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return process{}, false
	}
	// These count from the end of the name, which may hold any character.
	const state, parent, threads, start = 0, 1, 17, 19
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= start {
		return process{}, false
	}
	// The first thread can be a zombie while others still run.
	p := process{pid: pid, zombie: fields[state] == "Z" && fields[threads] == "1"}
	if p.parent, err = strconv.Atoi(fields[parent]); err != nil {
		return process{}, false
	}
	p.start, err = strconv.ParseUint(fields[start], 10, 64)
	return p, err == nil
}

// environment returns the NUL-separated variables that pid started with, if
// this user may see them.
func environment(pid int) string {
	env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return string(env)
}

// workingDir returns the working directory of pid, if this user may see it.
func workingDir(pid int) string {
	dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid))
	return dir
}
