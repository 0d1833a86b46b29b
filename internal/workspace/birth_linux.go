package workspace

import (
	"time"

	"golang.org/x/sys/unix"
)

// birth returns the inode of path and when it was made, or else the zero time.
func birth(path string) (inode uint64, born time.Time) {
	var st unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO|unix.STATX_BTIME, &st)
	if err != nil || st.Mask&unix.STATX_BTIME == 0 || st.Btime.Sec <= 0 {
		return 0, time.Time{}
	}
	return st.Ino, time.Unix(st.Btime.Sec, int64(st.Btime.Nsec))
}
