package workspace

import (
	"time"

	"golang.org/x/sys/unix"

	"remit/internal/change"
)

// birth returns when p was created, in nanoseconds, if its file system knows.
// No rename or edit alters that, and no process can choose it.
func (d *disk) birth(p change.Path) (at int64, known bool) {
	var st unix.Statx_t
	err := unix.Statx(d.fd, string(p), unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &st)
	at = time.Unix(st.Btime.Sec, int64(st.Btime.Nsec)).UnixNano()
	return at, err == nil && st.Mask&unix.STATX_BTIME != 0 && at != 0
}
