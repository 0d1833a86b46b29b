package proc

import (
	"errors"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// seesOrphans reports whether a keeper without children has no descendants.
const seesOrphans = false

// adoptOrphans does nothing: on macOS every orphan goes to launchd.
func adoptOrphans() error { return nil }

// follow updates f whenever the process pid forks, and every [lookInterval]. It never returns.
//
// OpenCode gives each shell a session of its own, and with "npm run dev &" that shell exits at once,
// so polling alone would miss it. The kernel reports the fork but not the child's pid: macOS has no
// NOTE_TRACK.
func (f *family) follow(pid int) {
	forks := []unix.Kevent_t{{
		Ident: uint64(pid), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD | unix.EV_CLEAR, Fflags: unix.NOTE_FORK,
	}}
	queue, err := unix.Kqueue()
	if err == nil {
		_, err = unix.Kevent(queue, forks, nil, nil)
	}
	timeout := unix.NsecToTimespec(lookInterval.Nanoseconds())
	for {
		f.members()
		if err != nil && !errors.Is(err, unix.EINTR) {
			time.Sleep(lookInterval) // The process has gone already, or cannot be watched.
			continue
		}
		_, err = unix.Kevent(queue, nil, forks, &timeout)
	}
}

func bootID() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }

func processes() ([]process, error) {
	table, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	all := make([]process, len(table))
	for i := range table {
		all[i] = fromKinfo(&table[i])
	}
	return all, err
}

func find(pid int) (process, bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return process{}, false
	}
	return fromKinfo(info), int(info.Proc.P_pid) == pid
}

func fromKinfo(info *unix.KinfoProc) process {
	const szomb = 5                                 // from <sys/proc.h>
	session, _ := unix.Getsid(int(info.Proc.P_pid)) // It is -1, and so nobody's, for a process that has gone.
	return process{
		session: session,
		pid:     int(info.Proc.P_pid),
		parent:  int(info.Eproc.Ppid),
		start:   uint64(info.Proc.P_starttime.Nano()),
		zombie:  info.Proc.P_stat == szomb,
	}
}

// environment returns the NUL-separated arguments and variables that pid
// started with, if this user may see them.
func environment(pid int) string {
	env, _ := unix.SysctlRaw("kern.procargs2", pid)
	return string(env)
}

// workingDir returns the working directory of pid, if this user may see it.
// It makes the system call behind proc_pidinfo, which would need cgo.
func workingDir(pid int) string {
	// These and struct proc_vnodepathinfo are from <sys/proc_info.h>.
	const callPIDInfo, vnodePathInfo = 2, 9
	var info struct {
		current, root struct {
			_    [152]byte // struct vnode_info
			path [unix.PathMax]byte
		}
	}
	//nolint:staticcheck // Package unix has no wrapper for this call.
	_, _, errno := unix.Syscall6(unix.SYS_PROC_INFO, callPIDInfo, uintptr(pid), vnodePathInfo, 0,
		uintptr(unsafe.Pointer(&info)), unsafe.Sizeof(info))
	if errno != 0 {
		return ""
	}
	return unix.ByteSliceToString(info.current.path[:])
}
