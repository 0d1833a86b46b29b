package workspace

import (
	"time"

	"golang.org/x/sys/unix"

	"remit/internal/change"
)

// birth returns the inode of path and when it was made, or else the zero time.
func birth(path string) (inode uint64, born time.Time) {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil || st.Btim.Sec <= 0 {
		return 0, time.Time{}
	}
	return st.Ino, time.Unix(st.Btim.Unix())
}

// birth never knows when a worker's file was made: on macOS, setting the mtime back also sets the
// birth time back.
func (*disk) birth(change.Path) (at int64, known bool) { return 0, false }
