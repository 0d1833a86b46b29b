package sandbox

import "remit/internal/contract"

var (
	// platformLevels are the levels worth trying, strongest first.
	platformLevels = []contract.Confinement{contract.Bubblewrap, contract.Landlock}
	// devices are what ordinary programs need of /dev.
	devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm"}
	// sharedTempDirs are used by programs that ignore TMPDIR.
	sharedTempDirs = []string{"/tmp"}
)
