package workspace

import (
	"time"

	"golang.org/x/sys/unix"

	"remit/internal/change"
)

// birth returns the inode of path and when it was made, or else the zero time.
func birth(path string) (inode uint64, born time.Time) { return birthAt(unix.AT_FDCWD, path, 0) }

// birth returns when p was made, in nanoseconds, if its file system knows.
// No rename or edit alters that, and no process can choose it.
func (d *disk) birth(p change.Path) (at int64, known bool) {
	_, born := birthAt(d.fd, string(p), unix.AT_SYMLINK_NOFOLLOW)
	return born.UnixNano(), !born.IsZero()
}

func birthAt(dir int, path string, flags int) (inode uint64, born time.Time) {
	var st unix.Statx_t
	err := unix.Statx(dir, path, flags, unix.STATX_INO|unix.STATX_BTIME, &st)
	if err != nil || st.Mask&unix.STATX_BTIME == 0 || st.Btime.Sec <= 0 {
		return 0, time.Time{}
	}
	return st.Ino, time.Unix(st.Btime.Sec, int64(st.Btime.Nsec))
}
