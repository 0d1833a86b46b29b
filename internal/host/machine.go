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

// A Machine is this machine as one user sees it from one directory. It is safe for concurrent use. It reads
// the user's settings anew each time, since an MCP server lives long.
type Machine struct {
	// Dir is where the user works, and Dirs is where Remit keeps its own files.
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

// Settings returns a runner with the user's settings, but without tools. Even with an error it returns a
// runner, which has the settings that could be read.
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

// AskLogin adds the PATH and the git identity of the user's login shell to the environment of the jobs that m
// starts. It adds them to this process's environment too, where Remit looks for its own tools.
//
// It returns the name of the shell, which only the first call runs. After an error, m goes on with the
// environment that it has.
func (m *Machine) AskLogin(ctx context.Context) (shell string, err error) {
	a := &m.login
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.asked {
		a.asked = true
		a.env, a.err = login.Ask(ctx, m.environ, login.Timeout)
		for name, value := range a.env.Additions(os.Environ()) {
			_ = os.Setenv(name, value) // It cannot fail: the variable came from an environment.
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

// environFor is [Machine.Environ] for work that needs the given programs. It asks the login shell, which is
// slow, only if one of them is not on PATH.
func (m *Machine) environFor(ctx context.Context, programs ...string) []string {
	missing := func(program string) bool {
		_, err := exec.LookPath(program)
		return err != nil && !strings.Contains(program, "/")
	}
	if slices.ContainsFunc(programs, missing) {
		_, _ = m.AskLogin(ctx) // If the program stays missing, running it reports that.
	}
	return m.Environ()
}

// Programs lists the programs that checks call, and those of a policy's recipe and services, as the commands
// spell them.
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
