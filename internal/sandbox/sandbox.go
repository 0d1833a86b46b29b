// Package sandbox confines a command to its workspace and a private home, at
// the strongest level that the machine supports. docs/sandbox.md tells what each
// level stops.
//
// A program that uses it must call [Main] first.
package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/environ"
	"remit/internal/proc"
)

// A Box runs commands at one level.
type Box struct {
	Level contract.Confinement
	// Self is the path of an executable that calls [Main].
	Self string
}

// A Spec says what a command may reach. Paths are absolute and may lead through
// symbolic links. Where two of them nest, the inner one decides.
type Spec struct {
	// Workspace is the working directory. It is writable unless ReadOnly is set.
	Workspace string
	ReadOnly  bool
	// Repo is the real path of the user's work tree. Where the level allows it, Workspace is mounted
	// at that path. Otherwise, variables that lead into Repo are rewritten to lead into Workspace.
	Repo string
	// Aside keeps the workspace from being mounted at Repo.
	Aside bool
	// Lent lists paths of Repo that appear in the workspace: see [Spec.Lendable].
	Lent []change.Path
	// Scratch is an existing directory, which the caller deletes. Commands with the same Scratch share
	// [Spec.Home]. With SharedTemp, they also share all of /tmp.
	Scratch    string
	SharedTemp bool
	// Caches, if set, is where the home's [SharedCaches] really are. It is created
	// if need be, it persists, and any commands may share it.
	Caches string

	// Hide lists files and directories to hide besides the user's home.
	Hide []string
	// Read and Write list files and directories to show at their own paths.
	// Those that do not exist are skipped.
	Read, Write []string
	// Alias, if set, is a symbolic link whose target can be read through it, even
	// if the workspace has taken the target's place.
	Alias string
	// Sockets lists Unix sockets that the command may connect to.
	Sockets []string

	// Network, if set, is the only network that the command has.
	Network *Network `json:"-"`
	// Proxy, if set, is the http://127.0.0.1:PORT that takes the place of the user's own proxies.
	Proxy string `json:",omitempty"`

	// Environ is the user's whole environment. Only harmless variables, and
	// those named in Pass, reach the command.
	Environ []string
	Pass    []string
	// Amend, if set, may change the variables that the command would get.
	Amend func(vars map[string]string) `json:"-"`

	Private Private
}

// Private is what a command gets and its shell (see [Box.Shell]) does not.
type Private struct {
	// Read and Write must lie outside the workspace and the private home.
	Read, Write []string
	// Env holds NAME=value entries, which override all others.
	Env []string
	// Git, if set, is the directory that the command uses in place of the workspace's .git. The
	// command's git then runs no hook or setting that the shell has written.
	Git string
}

// Home returns the directory that becomes $HOME.
func (s Spec) Home() string { return outside(s).home }

// WorkspacePath returns the workspace as the command sees it.
func (b Box) WorkspacePath(s Spec) string { return b.inside(s).workspace }

// Run runs c in the sandbox, as [proc.Run] does. It sets c.Dir, c.Env and c.Keeper.
func (b Box) Run(ctx context.Context, s Spec, c proc.Command) (proc.Exit, error) {
	if err := b.prepare(s, &c); err != nil {
		return proc.Exit{}, fmt.Errorf("prepare the sandbox (%s): %w", b.Level, err)
	}
	if s.Network != nil {
		enter, release, err := s.Network.enter()
		if err != nil {
			return proc.Exit{}, fmt.Errorf("enter the private network: %w", err)
		}
		defer release()
		c.Keeper = append(enter, c.Keeper...)
	}
	return proc.Run(ctx, c)
}

func (b Box) prepare(s Spec, c *proc.Command) error {
	if s.Network != nil && b.Level != contract.Bubblewrap {
		return noNetworkAt(b.Level)
	}
	p, err := b.plan(s)
	if err != nil {
		return err
	}
	if err := errors.Join(p.populateHome(), p.lend()); err != nil {
		return err
	}

	vars := p.environment()
	vars["PWD"] = filepath.Join(p.inside.workspace, c.Subdir)
	if s.Proxy != "" {
		if err := useProxy(vars, s.Proxy); err != nil {
			return err
		}
	}
	if s.Amend != nil {
		s.Amend(vars)
	}
	env := environ.List(vars)
	if p.hasShell {
		env = append(p.shellEnvironment(env), environ.List(p.outerEnvironment(vars))...)
	}
	c.Dir = p.outside.workspace
	c.Env = slices.Concat(env, s.Private.Env)
	c.Keeper, err = p.keeper()
	return err
}

// keeper returns the command line that starts a keeper at p's level.
func (p *plan) keeper() ([]string, error) {
	keeper := []string{p.self, keeperMode}
	switch p.level {
	case contract.Bubblewrap:
		args, err := p.bubblewrap()
		return append(args, keeper...), err
	case contract.Landlock:
		return append(keeper, encode(p.commandView())), nil
	case contract.Seatbelt:
		return append([]string{sandboxExec, "-p", seatbeltProfile(p.commandView())}, keeper...), nil
	case contract.Unconfined:
		return keeper, nil
	}
	return nil, fmt.Errorf("unknown level %q", p.level)
}

// The first arguments that select a hidden mode.
const (
	keeperMode  = "__keeper"  // then, for Landlock, a view
	shellMode   = "__shell"   // then the real shell and its arguments
	networkMode = "__network" // then the ports to listen on
)

// Main must be the first call of main, and of TestMain. If this process was
// started as a part of a sandbox, Main plays that part and exits.
func Main() {
	var err error
	switch args := os.Args; {
	case len(args) > 1 && args[1] == keeperMode:
		err = runKeeper(args[2:])
	case len(args) > 2 && args[1] == shellMode:
		err = runShell(args[2:])
	case len(args) > 1 && args[1] == networkMode:
		err = runNetwork(args[2:])
	default:
		return
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "remit: sandbox: %v\n", err)
		os.Exit(125)
	}
	// In a build with the race detector, os.Exit would first sleep for a second.
	syscall.Exit(0)
}

func runKeeper(args []string) error {
	if len(args) == 0 {
		return proc.Keep((*exec.Cmd).Start)
	}
	var v view
	if err := json.Unmarshal([]byte(args[0]), &v); err != nil {
		return fmt.Errorf("read the view: %w", err)
	}
	return proc.Keep(func(cmd *exec.Cmd) error { return startLandlocked(v, cmd) })
}

// encode renders a value for a hidden mode to read.
func encode[T view | shellBox](value T) string {
	text, _ := json.Marshal(value) // Strings and maps of them always encode.
	return string(text)
}
