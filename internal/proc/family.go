package proc

import (
	"maps"
	"os"
	"sync"
	"time"
)

// A family follows the descendants of this process. The zero value is ready.
//
// Where orphans go to init, parents alone do not lead to them all. But a session holds only
// descendants of the process whose pid it has, so a family remembers the pids that it has seen.
type family struct {
	mu     sync.Mutex
	seen   leaders
	seenAt time.Time
}

// leaders holds the start time, by pid, of each process that may have begun a session.
type leaders map[int]uint64

// A session's number is free for another once it is empty. No system goes through all
// its pids within maxLookGap, so a session that two such looks find is the same one.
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

// forgetEnded drops each pid that is another's by now, or is free to become so.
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
