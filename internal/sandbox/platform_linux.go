package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"remit/internal/contract"
)

// Where, in a home, most tools keep their caches and their data.
const userCache, userData = ".cache", ".local/share"

var (
	// platformLevels are the levels worth trying, strongest first.
	platformLevels = []contract.Confinement{contract.Bubblewrap, contract.Landlock}
	// devices are what ordinary programs need of /dev.
	devices = []string{
		"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom",
		"/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm",
	}
	// sharedTempDirs are used by programs that ignore TMPDIR.
	sharedTempDirs = []string{"/tmp"}
)

// startLandlocked starts cmd confined to v. It confines only the thread that starts cmd, and that
// thread then ends. So the keeper stays outside the sandbox, where the command cannot signal it.
func startLandlocked(v view, cmd *exec.Cmd) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			// Confining the main thread would confine the keeper. Keep it locked, so that the next try
			// gets another.
			defer runtime.UnlockOSThread()
			done <- startLandlocked(v, cmd)
			return
		}
		err := restrictThread(v, ll.ScopeSignal)
		if err == nil {
			err = cmd.Start()
		}
		done <- err
	}()
	return <-done
}

// enterLandlock confines the program that the calling goroutine executes next.
// It adds no limit on signals, so that one shell can stop what another started.
func enterLandlock(v view) error {
	runtime.LockOSThread()
	return restrictThread(v, 0)
}

func restrictThread(v view, scoped landlock.ScopedSet) error {
	// A right on a directory reaches all below it. Runtimes list the parents of
	// their working directory, so names have to be readable everywhere.
	rules := []landlock.Rule{landlock.PathAccess(ll.AccessFSReadDir, "/")}
	rules = append(rules, grant(v, "/", true)...)
	for _, path := range v.paths() {
		if !v[path].conceals() {
			rules = append(rules, grant(v, path, isDir(path))...)
		}
	}
	config := landlock.Config{HandledAccessFS: landlock.V9.HandledAccessFS, Scoped: scoped}
	ruleset, flags, err := config.BestEffort().NewRulesetFD(rules...)
	if err != nil {
		return err
	}
	if ruleset < 0 {
		return errors.New("the kernel lacks Landlock, or has only its first version")
	}
	defer unix.Close(ruleset)

	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	// Root's capabilities would open other processes and the kernel itself.
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return os.NewSyscallError("capset", err)
	}
	return os.NewSyscallError("landlock_restrict_self", ll.LandlockRestrictSelf(ruleset, flags))
}

// grant returns the rules that give path its access. Landlock can only allow, so
// a directory with something hidden below it is granted entry by entry.
func grant(v view, path string, dir bool) []landlock.Rule {
	if !v.below(path, hidden) {
		return []landlock.Rule{rule(path, dir, v.at(path)).IgnoreIfMissing()}
	}
	var rules []landlock.Rule
	entries, _ := os.ReadDir(path) // What cannot be listed stays closed.
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		// A rule on a link would apply to its target.
		if v[child] == "" && entry.Type()&fs.ModeSymlink == 0 && exists(child) {
			rules = append(rules, grant(v, child, entry.IsDir())...)
		}
	}
	return rules
}

func rule(path string, dir bool, a access) landlock.FSRule {
	switch {
	case a == writable && dir:
		return landlock.RWDirs(path).WithRefer().WithIoctlDev().WithResolveUnix()
	case a == writable:
		return landlock.RWFiles(path).WithIoctlDev().WithResolveUnix()
	case dir:
		return landlock.RODirs(path)
	}
	return landlock.ROFiles(path)
}
