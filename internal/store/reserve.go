package store

import (
	"crypto/rand"
	"math"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// The reserve is disk space that is set aside, so that a command can still
// record a lost or a discarded job once a worker has filled the disk. It is given
// up a file at a time, since whatever filled the disk may still be writing.
const (
	reserveFiles    = 16
	reserveFileSize = 128 << 10
	// roomToCommit is ample for one transaction and what it adds to a ledger.
	roomToCommit = 2 * reserveFileSize
	// roomToWork is what a disk must have free not to count as full.
	roomToWork = 1 << 20
)

// KeepReserve fills the reserve as far as the disk has room, and lets the transactions of s draw on it.
// Supervisors do not call it, because their workers would use up whatever they freed.
func (s *Store) KeepReserve() {
	s.drawsOnReserve.Store(true)
	if _, err := os.Stat(s.reserveFile(reserveFiles - 1)); err == nil || s.ReadOnly() {
		return
	}
	var filler []byte
	for i := 0; i < reserveFiles && room(s.dir()) > 2*roomToWork; i++ {
		if filler == nil {
			filler = make([]byte, reserveFileSize)
			rand.Read(filler) // Some file systems compress.
			_ = os.Mkdir(filepath.Dir(s.reserveFile(i)), 0o700)
		}
		if os.WriteFile(s.reserveFile(i), filler, 0o600) != nil {
			return // Nothing depends on a reserve until the disk is full.
		}
	}
}

// drawOnReserve deletes files of the reserve until the disk has room for a transaction.
func (s *Store) drawOnReserve() {
	for i := reserveFiles - 1; i >= 0 && s.drawsOnReserve.Load() && room(s.dir()) < roomToCommit; i-- {
		_ = os.Remove(s.reserveFile(i)) // It may have been drawn already.
	}
}

func (s *Store) reserveFile(i int) string { return filepath.Join(s.dir(), "reserve", strconv.Itoa(i)) }

func (s *Store) dir() string { return filepath.Dir(s.path) }

// DiskFull reports whether the database's disk has too little room for any work.
func (s *Store) DiskFull() bool { return room(s.dir()) < roomToWork }

// room returns how many bytes can still be written to new files in dir. If the file system does not tell, it
// assumes no limit.
func room(dir string) uint64 {
	const fewestFiles = 8
	var disk unix.Statfs_t
	switch err := unix.Statfs(dir, &disk); {
	case err != nil, disk.Blocks == 0:
		return math.MaxUint64
	case disk.Files > 0 && disk.Ffree < fewestFiles:
		return 0
	case os.Geteuid() == 0:
		return disk.Bfree * uint64(disk.Bsize) // Root may use the blocks that are kept for it.
	}
	return disk.Bavail * uint64(disk.Bsize)
}
