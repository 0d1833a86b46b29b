package service

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/login"
	"remit/internal/runner"
)

// A loginAnswer is what the user's login shell said, once it has been asked.
type loginAnswer struct {
	mu    sync.Mutex
	asked bool
	env   login.Environment
	err   error
}

// AskLogin adds the PATH and the git identity of the user's login shell to the
// environment of the jobs that s starts, and to that of this process, where
// Remit looks for its own tools. Only the first call runs the shell, which it
// returns. After an error s goes on with the environment that it has.
func (s *Service) AskLogin(ctx context.Context) (shell string, err error) {
	a := &s.login
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.asked {
		a.asked = true
		a.env, a.err = login.Ask(ctx, s.environ, login.Patience)
		for name, value := range a.env.Additions(os.Environ()) {
			_ = os.Setenv(name, value) // What came from an environment fits into one.
		}
	}
	return a.env.Shell, a.err
}

// Environ returns the user's environment, with what [Service.AskLogin] has added.
func (s *Service) Environ() []string {
	s.login.mu.Lock()
	defer s.login.mu.Unlock()
	return s.login.env.Extend(s.environ)
}

// environFor is [Service.Environ] for work that needs programs. It pays for a
// login shell only if one of them is not on PATH.
func (s *Service) environFor(ctx context.Context, programs ...string) []string {
	if slices.ContainsFunc(programs, func(program string) bool {
		_, err := exec.LookPath(program)
		return err != nil && !strings.Contains(program, "/")
	}) {
		_, _ = s.AskLogin(ctx) // If the program stays missing, its user says so.
	}
	return s.Environ()
}

// provide gives r an environment in which jobs find their programs, if any does.
func (s *Service) provide(ctx context.Context, r *runner.Runner, jobs ...*job.Job) {
	for _, j := range jobs {
		r.Environ = s.environFor(ctx, Programs(j.Contract.Policy.Setup, j.Contract.Checks)...)
	}
}

// shellWords are commands that need no program.
var shellWords = strings.Fields(`: . [ alias break cd command continue echo eval exec exit false getopts hash kill
	printf pwd read return set shift source test trap true type ulimit umask unset wait`)

// Programs lists what a recipe and checks call, as they spell it.
func Programs(recipe contract.Recipe, checks []contract.Check) []string {
	commands := append(slices.Clone(recipe.Commands), recipe.Check)
	for _, check := range checks {
		commands = append(commands, check.Run)
	}
	var programs []string
	for _, command := range commands {
		for _, call := range command.Calls() {
			if !slices.Contains(shellWords, call[0]) && !slices.Contains(programs, call[0]) {
				programs = append(programs, call[0])
			}
		}
	}
	return programs
}
