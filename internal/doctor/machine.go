package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/git"
)

func (e *exam) loginShell(ctx context.Context) {
	shell, err := e.machine.AskLogin(ctx)
	if err != nil {
		e.advise("shell", Warn, err.Error(), "see that SHELL names your shell and that its start-up files wait for nothing, or set PATH in your MCP client's config")
		return
	}
	e.ok("shell", "%s adds its PATH and git identity to those that Remit is started with", shell)
}

func (e *exam) git(ctx context.Context) {
	version, err := git.Version(ctx)
	if err != nil {
		e.problem("git", Fail, err)
		return
	}
	e.ok("git", "%s", version)
}

// identity only warns: nothing but diff --mail needs one.
func (e *exam) identity(ctx context.Context) {
	author, err := git.Author(ctx, e.machine.Dir(), e.machine.Environ())
	if err != nil {
		e.problem("identity", Warn, err)
		return
	}
	e.ok("identity", "%s", author)
}

func (e *exam) userConfig() {
	user, err := e.machine.UserConfig()
	if err != nil {
		e.user = config.User{Sandbox: config.SandboxAuto}
		e.problem("config", Fail, err)
		return
	}
	e.user = user
	if path := e.machine.Dirs().Config; exists(path) {
		e.ok("config", "%s", path)
	} else {
		e.ok("config", "the defaults, since there is no %s", path)
	}
}

func (e *exam) sandbox(ctx context.Context) {
	level, failures, err := e.machine.ProveConfinement(ctx, e.user.Sandbox)
	e.trial.Sandbox = level
	fix := "install bubblewrap, and let it make user namespaces; see docs/sandbox.md"
	if runtime.GOOS == "darwin" {
		fix = "run Remit outside any other sandbox, since macOS does not nest them"
	}
	switch {
	case err != nil:
		e.problem("sandbox", Fail, err)
	case e.user.Sandbox == config.SandboxOff:
		e.advise("sandbox", Warn, "none: a worker can read and write whatever you can", `remove sandbox = "off" from `+e.machine.Dirs().Config)
	case level == contract.Unconfined:
		e.advise("sandbox", Warn, fmt.Sprintf("none: a worker can read and write whatever you can. These failed:\n%v", failures), fix)
	case failures != nil:
		e.advise("sandbox", Warn, fmt.Sprintf("%s, because a stronger level failed:\n%v", level, failures), fix)
	default:
		e.ok("sandbox", "%s", level)
	}
}

// The free space below which OpenCode's install, or a project's builds, may not fit.
const (
	leastSpace   = 256 << 20
	comfortSpace = 2 << 30
)

// disk reports on the data directory, or on the cache if that is worse off.
func (e *exam) disk() {
	const elsewhere = ", or set REMIT_HOME to another place"
	var tightest string
	var least uint64
	for _, dir := range []string{e.machine.Dirs().Data, e.machine.Dirs().Cache} {
		free, err := freeSpace(dir)
		if err != nil {
			e.advise("disk", Fail, fmt.Sprintf("cannot write to %s: %v", dir, err), "make it a directory that you can write to"+elsewhere)
			return
		}
		if tightest == "" || free < min(least, comfortSpace) {
			tightest, least = dir, free
		}
	}
	switch message := fmt.Sprintf("%s free for %s", humanize.IBytes(least), tightest); {
	case least < leastSpace:
		e.advise("disk", Fail, "only "+message, "run remit gc, free some space"+elsewhere)
	case least < comfortSpace:
		e.advise("disk", Warn, "only "+message, "run remit gc, free some space"+elsewhere)
	default:
		e.ok("disk", "%s", message)
	}
}

// freeSpace returns how much the user can write to dir, which need not exist yet.
func freeSpace(dir string) (uint64, error) {
	for !exists(dir) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	// The final slash makes a file an error.
	if err := unix.Access(dir+"/", unix.W_OK|unix.X_OK); err != nil {
		return 0, err
	}
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	return stat.Bavail * uint64(stat.Bsize), err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// localChecks are about what a machine of the fleet brings along itself.
var localChecks = []string{"opencode", "ponytail", "model", "login", "sandbox", "rg", "programs"}

// fleet looks for the fleet, if the user has one. What only the other venue
// than the user's default lacks is no failure.
func (e *exam) fleet(ctx context.Context) {
	status := Warn
	if e.user.On == contract.Fleet {
		status = Fail
		for i, c := range e.checks {
			if c.Status == Fail && slices.Contains(localChecks, c.Name) {
				e.checks[i] = Check{c.Name, Warn, c.Message, "for jobs that run on this machine, " + c.Fix}
			}
		}
	} else if e.user.Fleet.Temporal == "" && e.user.Fleet.Bucket == "" {
		return
	}
	if err := e.machine.ReachFleet(ctx); err != nil {
		e.problem("fleet", status, err)
		return
	}
	e.ok("fleet", "the server at %s and the bucket answer, and a worker is up", e.user.Fleet.Temporal)
}
