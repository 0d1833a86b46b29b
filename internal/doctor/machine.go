package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/git"
	"remit/internal/job"
	"remit/internal/opencode"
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
	e.either("git", Fail, err, version)
}

// identity only warns: nothing but diff --mail needs one.
func (e *exam) identity(ctx context.Context) {
	author, err := git.Author(ctx, e.machine.Dir, e.machine.Environ())
	e.either("identity", Warn, err, fmt.Sprint(author))
}

func (e *exam) userConfig() {
	user, err := e.machine.UserConfig()
	if err != nil {
		e.user = config.User{Sandbox: config.SandboxAuto}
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
				e.checks[i].Status, e.checks[i].Fix = Warn, "for jobs that run on this machine, "+c.Fix
			}
		}
	} else if e.user.Fleet.Temporal == "" && e.user.Fleet.Bucket == "" {
		return
	}
	found := "the server at " + e.user.Fleet.Temporal + " and the bucket answer, and a worker is up"
	e.either("fleet", status, e.machine.ReachFleet(ctx), found)
}

func (e *exam) tools(ctx context.Context) {
	tools, err := e.findTools(ctx)
	switch {
	case err == nil:
		if found := tools.Version + " at " + tools.Executable; tools.Version == opencode.Version {
			e.ok("opencode", "%s", found)
		} else {
			e.advise("opencode", Warn, found+"; Remit is tested with "+opencode.Version,
				"leave opencode.path unset, and Remit installs that version with npm")
		}
		e.ok("ponytail", "%s, with the pinned hash, in %s", opencode.PonytailVersion, tools.PonytailDir())
	case errors.Is(err, opencode.ErrNotInstalled):
		e.problem("opencode", Warn, err)
		e.problem("ponytail", Warn, err)
	case strings.Contains(err.Error(), "Ponytail"):
		e.skip("opencode", "ponytail")
		e.problem("ponytail", Fail, err)
	default:
		e.problem("opencode", Fail, err)
		e.skip("ponytail", "opencode")
	}
}

func (e *exam) findTools(ctx context.Context) (opencode.Tools, error) {
	locator := e.machine.Locator(e.user)
	// Find notes the version in the cache, which is no reason to create one.
	if !exists(locator.Cache) {
		dir, err := os.MkdirTemp("", "remit-probe-")
		if err != nil {
			return opencode.Tools{}, err
		}
		defer os.RemoveAll(dir)
		locator.Cache = dir
	}
	return locator.Find(ctx)
}

// models checks the builder's model and the reviewer's, and their logins.
func (e *exam) models() {
	models, account, err := e.chooseModels()
	if err != nil {
		e.problem("model", Fail, err)
		e.skip("login", "model")
		return
	}
	cache, chosen := e.machine.Dirs.Cache, string(models[0])
	if models[1] != models[0] {
		chosen += ", reviewed by " + string(models[1])
	}
	if i := slices.IndexFunc(models, func(m job.Model) bool { return !account.Priced(m, cache) }); i >= 0 {
		e.advise("model", Warn, fmt.Sprintf("%s; no price is known for %s, so the cost cap may not hold", chosen, models[i]),
			"give the model a cost in your OpenCode settings, or rely on the limits on time, turns and steps")
	} else {
		e.ok("model", "%s", chosen)
	}
	if i := slices.IndexFunc(models, func(m job.Model) bool { return !account.HasLogin(m, cache) }); i >= 0 {
		e.advise("login", Fail, "no login or key was found for "+opencode.ProviderOf(models[i]), "run opencode auth login, or set the provider's API key variable")
	} else {
		e.ok("login", "found for %s, and not tried", strings.Join(slices.Compact([]string{opencode.ProviderOf(models[0]), opencode.ProviderOf(models[1])}), " and "))
	}
}

// chooseModels returns the builder's model, then the reviewer's.
func (e *exam) chooseModels() ([]job.Model, opencode.Account, error) {
	account, err := opencode.LoadAccount(e.machine.Environ())
	if err != nil {
		return nil, account, err
	}
	builder, err := account.ChooseModel(job.Model(e.user.OpenCode.Model))
	if err != nil {
		return nil, account, err
	}
	reviewer, err := account.ChooseModel(job.Model(e.user.OpenCode.ReviewModel), builder)
	return []job.Model{builder, reviewer}, account, err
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
