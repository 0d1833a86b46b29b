package host

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/environ"
	"remit/internal/login"
	"remit/internal/opencode"
	"remit/internal/runner"
)

// A Machine is this machine as one user has it, in one directory. It is safe for
// concurrent use. It reads their settings anew each time, since a server lives long.
type Machine struct {
	// Dir is where they work, and Dirs where Remit keeps its own files.
	Dir        string
	Dirs       config.Dirs
	Executable string
	// Progress is told of slow preparations, such as an install.
	Progress func(string)

	environ []string
	login   loginAnswer
}

// NewMachine returns the machine of the user with the given environment, who
// works in the absolute directory dir. It writes nothing. Where git is not on
// PATH, it calls [Machine.AskLogin].
func NewMachine(dir string, env []string, progress func(string)) (*Machine, error) {
	dirs, err := config.Locate(env)
	if err != nil {
		return nil, err
	}
	executable, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find Remit's executable: %w", err)
	}
	m := &Machine{Dir: dir, Dirs: dirs, Executable: executable, Progress: progress, environ: env}
	m.environFor(context.Background(), "git")
	return m, nil
}

// Home returns the user's home directory.
func (m *Machine) Home() string { return environ.Get(m.environ, "HOME") }

// UserConfig reads the user config.
func (m *Machine) UserConfig() (config.User, error) {
	return config.LoadUser(m.Dirs.Config, m.Home())
}

// Settings returns a runner with the user's settings, but without its tools.
// After an error it holds as many of them as could be read.
func (m *Machine) Settings() (*runner.Runner, error) {
	user, userErr := m.UserConfig()
	account, accountErr := opencode.LoadAccount(m.environ)
	r := &runner.Runner{Dirs: m.Dirs, User: user, Account: account, Environ: m.Environ(), Program: m.Executable}
	return r, cmp.Or(userErr, accountErr)
}

// A loginAnswer is what the user's login shell said, once it has been asked.
type loginAnswer struct {
	mu    sync.Mutex
	asked bool
	env   login.Environment
	err   error
}

// AskLogin adds the PATH and the git identity of the user's login shell to the
// environment of the jobs that m starts, and to that of this process, where
// Remit looks for its own tools. Only the first call runs the shell, which it
// returns. After an error m goes on with the environment that it has.
func (m *Machine) AskLogin(ctx context.Context) (shell string, err error) {
	a := &m.login
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.asked {
		a.asked = true
		a.env, a.err = login.Ask(ctx, m.environ, login.Patience)
		for name, value := range a.env.Additions(os.Environ()) {
			_ = os.Setenv(name, value) // What came from an environment fits into one.
		}
	}
	return a.env.Shell, a.err
}

// Environ returns the user's environment, with what [Machine.AskLogin] has added.
func (m *Machine) Environ() []string {
	m.login.mu.Lock()
	defer m.login.mu.Unlock()
	return m.login.env.Extend(m.environ)
}

// environFor is [Machine.Environ] for work that needs programs. It pays for a
// login shell only if one of them is not on PATH.
func (m *Machine) environFor(ctx context.Context, programs ...string) []string {
	if slices.ContainsFunc(programs, func(program string) bool {
		_, err := exec.LookPath(program)
		return err != nil && !strings.Contains(program, "/")
	}) {
		_, _ = m.AskLogin(ctx) // If the program stays missing, its user says so.
	}
	return m.Environ()
}

// Programs lists what a policy's recipe and services, and checks, call, as they spell it.
func Programs(policy contract.Policy, checks []contract.Check) []string {
	commands := append(slices.Clone(policy.Setup.Commands), policy.Setup.Check)
	for _, service := range policy.Services {
		commands = append(commands, service.Run, service.Ready)
	}
	for _, check := range checks {
		commands = append(commands, check.Run)
	}
	var programs []string
	for _, command := range commands {
		for _, call := range command.Calls() {
			if !contract.IsBuiltin(call[0]) && !slices.Contains(programs, call[0]) {
				programs = append(programs, call[0])
			}
		}
	}
	return programs
}
