package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

// peakMemory returns the most that a live process has had resident, or 0.
func peakMemory(pid int) memory {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // It may have ended.
	var kib int64
	if _, line, ok := bytes.Cut(status, []byte("VmHWM:")); ok {
		_, _ = fmt.Sscan(string(line), &kib)
	}
	return memory(kib << 10)
}

// cpuTime returns how long the threads of a live process have run.
func cpuTime(pid int) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid)) // The pattern is valid.
	for _, path := range threads {
		var ran int64
		if stat, err := os.ReadFile(path); err == nil {
			_, _ = fmt.Sscan(string(stat), &ran)
		}
		total += time.Duration(ran)
	}
	return total
}

// peakOfAll calls do, and returns the sum of the peaks of those processes that
// meanwhile had text in their environment.
func peakOfAll(text string, do func()) (total memory) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		do()
	}()
	peaks := map[int]memory{}
	for tick := time.Tick(50 * time.Millisecond); ; {
		entries, _ := os.ReadDir("/proc") // A miss only delays the look.
		var sum memory
		for _, e := range entries {
			pid, err := strconv.Atoi(e.Name())
			if err != nil {
				continue
			}
			if _, known := peaks[pid]; !known {
				if environ, _ := os.ReadFile("/proc/" + e.Name() + "/environ"); !bytes.Contains(environ, []byte(text)) {
					continue
				}
			}
			peaks[pid] = peakMemory(pid)
			sum += peaks[pid]
		}
		total = max(total, sum)
		select {
		case <-done:
			return total
		case <-tick:
		}
	}
}
