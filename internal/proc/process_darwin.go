package proc

import "golang.org/x/sys/unix"

// seesOrphans reports whether a keeper without children has no descendants.
const seesOrphans = false

// adoptOrphans does nothing: on macOS every orphan goes to launchd.
func adoptOrphans() error { return nil }

// orphanOf reports whether p descends from self though its parents do not
// lead there. Only descendants of its leader can be in a session.
func orphanOf(self, p process) bool {
	session, err := unix.Getsid(p.pid)
	return err == nil && session == self.pid && p.parent == 1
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
	const szomb = 5 // from <sys/proc.h>
	return process{
		pid:    int(info.Proc.P_pid),
		parent: int(info.Eproc.Ppid),
		start:  uint64(info.Proc.P_starttime.Nano()),
		zombie: info.Proc.P_stat == szomb,
	}
}

// environment returns the NUL-separated arguments and variables that pid
// started with, if this user may see them.
func environment(pid int) string {
	env, _ := unix.SysctlRaw("kern.procargs2", pid)
	return string(env)
}
