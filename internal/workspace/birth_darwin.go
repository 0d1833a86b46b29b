package workspace

import (
	"time"

	"golang.org/x/sys/unix"
)

// birth returns the inode of path and when it was made, or else the zero time.
func birth(path string) (inode uint64, born time.Time) {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil || st.Btim.Sec <= 0 {
		return 0, time.Time{}
	}
	return st.Ino, time.Unix(st.Btim.Unix())
}
