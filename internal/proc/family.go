package proc

import (
	"maps"
	"os"
	"sync"
	"syscall"
	"time"
)

// A family follows the descendants of this process. The zero value is ready.
//
// On a system where orphans go to init, parent pids do not lead to every descendant. But a session
// holds only descendants of its leader, whose pid is the session's id. So a family remembers the pids
// that it has seen, and counts the orphans in their sessions as its own.
type family struct {
	mu     sync.Mutex
	seen   leaders
	seenAt time.Time
}

// leaders holds the start time, by pid, of each process that may have begun a session.
type leaders map[int]uint64

// The id of an empty session can be reused. No system cycles through all its pids within maxLookGap,
// so if two looks at the process table that close together find a session id, they have found the same
// session.
const (
	lookInterval = time.Second
	maxLookGap   = 3 * lookInterval
)

// members lists the processes that provably descend from this one.
func (f *family) members() []process {
	f.mu.Lock()
	defer f.mu.Unlock()
	self, ok := find(os.Getpid())
	if !ok {
		return nil
	}
	began := time.Now()
	all, _ := processes()
	if f.seen == nil || time.Since(f.seenAt) > maxLookGap {
		f.seen = leaders{}
	}
	f.seenAt = began
	return f.seen.descendants(self, all)
}

// descendants returns those of all that descend from self, and brings l up to date with them.
func (l leaders) descendants(self process, all []process) []process {
	l.forgetEnded(all)
	l[self.pid] = self.start
	children := make(map[int][]process)
	for _, p := range all {
		if start, ours := l[p.session]; ours && p.parent == 1 && p.start >= start {
			p.parent = self.pid
		}
		children[p.parent] = append(children[p.parent], p)
	}
	tree := []process{self}
	for i := 0; i < len(tree); i++ {
		parent := tree[i]
		l[parent.pid] = parent.start
		for _, child := range children[parent.pid] {
			// The table is not read at one instant. A child older than its
			// parent belonged to an earlier holder of that pid.
			if child.start >= parent.start && child.pid != self.pid {
				tree = append(tree, child)
			}
		}
		delete(children, parent.pid)
	}
	return tree[1:]
}

// forgetEnded drops each pid that now belongs to another process, or is free to be reused.
func (l leaders) forgetEnded(all []process) {
	inUse := map[int]bool{}
	for _, p := range all {
		inUse[p.pid], inUse[p.session] = true, true
		if l[p.pid] != p.start {
			delete(l, p.pid)
		}
	}
	maps.DeleteFunc(l, func(pid int, _ uint64) bool { return !inUse[pid] })
}

// stop sends TERM to every descendant, and KILL to those that outlast the grace. It returns when none is left.
func (f *family) stop(childless <-chan struct{}) {
	// A stopped process acts on TERM only once it is continued.
	f.signal(syscall.SIGTERM, syscall.SIGCONT)
	deadline := time.Now().Add(grace)
	for {
		select {
		case <-childless:
			if seesOrphans || len(f.members()) == 0 {
				return
			}
			time.Sleep(pollInterval)
		case <-time.After(pollInterval):
		}
		if time.Now().After(deadline) {
			f.signal(syscall.SIGKILL)
		}
	}
}

// signal signals every process below this one, and no other.
func (f *family) signal(signals ...syscall.Signal) {
	if os.Getpid() == 1 {
		// The whole namespace is ours. An error means that it is empty.
		for _, sig := range signals {
			_ = syscall.Kill(-1, sig)
		}
		return
	}
	for _, p := range f.members() {
		p.signal(signals...)
	}
}
