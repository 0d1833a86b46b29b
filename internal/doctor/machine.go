package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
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
		e.advise("shell", Warn, err.Error(),
			"see that SHELL names your shell and that its start-up files wait for nothing, or set PATH in your MCP client's config")
		return
	}
	e.ok("shell", "%s adds its PATH and git identity to those that Remit is started with", shell)
}

func (e *exam) git(ctx context.Context) {
	version, err := git.Version(ctx)
	e.either("git", Fail, err, version)
}

// identity only warns: nothing but land and diff --mail needs one.
func (e *exam) identity(ctx context.Context) {
	author, err := git.Author(ctx, e.machine.Dir, e.machine.Environ())
	e.either("identity", Warn, err, fmt.Sprint(author))
}

func (e *exam) userConfig() {
	user, err := e.machine.UserConfig()
	if err != nil {
		e.user = config.User{Sandbox: config.SandboxAuto, Gateway: true}
		e.problem("config", Fail, err)
		return
	}
	e.user = user
	if path := e.machine.Dirs.Config; exists(path) {
		e.ok("config", "%s", path)
	} else {
		e.ok("config", "the defaults, since there is no %s", path)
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
	for _, dir := range []string{e.machine.Dirs.Data, e.machine.Dirs.Cache} {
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
		e.advise("disk", Fail, "only "+message+e.holdings(), "run remit gc, free some space"+elsewhere)
	case least < comfortSpace:
		e.advise("disk", Warn, "only "+message+e.holdings(), "run remit gc, free some space"+elsewhere)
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

// localChecks are the checks that do not matter to jobs on the fleet, whose machines have their own tools.
var localChecks = []string{"opencode", "ponytail", "model", "login", "network", "sandbox", "rg", "programs"}

// fleet checks the fleet, if the user has one. Only a problem where jobs run by default is a failure: if that
// is the fleet, failed local checks become warnings.
func (e *exam) fleet(ctx context.Context) {
	status := Warn
	if e.user.On == contract.Fleet {
		status = Fail
		for i, c := range e.checks {
			if c.Status == Fail && slices.Contains(localChecks, c.Name) {
				e.checks[i].Status, e.checks[i].Fix = Warn, "for jobs that run on this machine, "+c.Fix
			}
		}
	} else if e.user.Fleet.Temporal == "" && e.user.Fleet.Bucket == "" {
		return
	}
	found := "the server at " + e.user.Fleet.Temporal + " and the bucket answer, and a worker is up"
	e.either("fleet", status, e.machine.ReachFleet(ctx), found)
}

func (e *exam) ripgrep(ctx context.Context) {
	if e.level == "" {
		e.skip("rg", "sandbox")
		return
	}
	switch missing, err := e.notInSandbox(ctx, "rg"); {
	case err != nil:
		e.problem("rg", Fail, err)
	case len(missing) > 0:
		e.advise("rg", Warn, "not on the sandbox's PATH, so OpenCode will download it for its first search", "install ripgrep")
	default:
		e.ok("rg", "on the sandbox's PATH")
	}
}
