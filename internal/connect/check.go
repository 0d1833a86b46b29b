package connect

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"mvdan.cc/sh/v3/shell"

	"remit/internal/environ"
	"remit/internal/fault"
	"remit/internal/workspace"
)

// A Report says how well a client is connected.
type Report struct {
	// Command is that of Remit's server. It is empty if the client is not connected.
	Command string
	Guarded bool
	// Problems have their fixes as hints.
	Problems []error
}

// Check compares a client's files in a repository with what [Write] would put there, and changes
// nothing. It reports missing parts of the guard only if some part is installed.
func Check(client Client, source workspace.Source, variables Variables, env []string) Report {
	self, _ := ThisProgram() // Without it, only a Remit that has been renamed goes unrecognised.
	p := newPlan(Request{Client: client, Root: source.Root, Program: self, Variables: variables, Guard: true})
	var unreadable []error
	for _, e := range p.edits {
		if _, err := prepare(source.Root, e); err != nil {
			problem := fault.New(fault.InvalidConfig, "%s", fault.From(err).Message).WithHint("repair the file")
			unreadable = append(unreadable, problem)
		}
	}
	report := Report{Command: p.found.command, Guarded: p.found.guarded, Problems: unreadable}
	switch {
	case report.Command == "":
		return Report{}
	case len(unreadable) > 0:
		return report
	}
	fix := fmt.Sprintf("run remit connect %s --write", client)
	if report.Guarded {
		fix += " --guard"
	}
	for _, gap := range p.found.gaps(source.Root) {
		report.Problems = append(report.Problems, fault.New(fault.InvalidConfig, "%s", gap).WithHint("%s", fix))
	}
	for _, setting := range p.found.disabling {
		report.Problems = append(report.Problems,
			fault.New(fault.InvalidConfig, "%s switches Remit's server or its guard off", setting).
				WithHint("remove that setting"))
	}
	if client == Codex {
		report.Problems = append(report.Problems, codexDistrust(source, p.found.hooks, env)...)
	}
	return report
}

// gaps describes each problem that connecting again would fix.
func (f findings) gaps(root string) (gaps []string) {
	// A command with a variable is for the client to expand.
	missing := func(program string) bool {
		if strings.Contains(program, "/") && !filepath.IsAbs(program) {
			program = filepath.Join(root, program)
		}
		_, err := exec.LookPath(program)
		return err != nil && !strings.Contains(program, "$")
	}
	if missing(f.command) {
		gaps = append(gaps, fmt.Sprintf("the server's command, %s, cannot be found", f.command))
	}
	if f.unapproved {
		gaps = append(gaps, "Remit's tools are not approved, so the client asks first, or refuses them when it is headless")
	}
	if len(f.unpassed) > 0 {
		gaps = append(gaps, "the server is not passed "+strings.Join(f.unpassed, ", "))
	}
	if f.guarded && len(f.unguarded) > 0 {
		gaps = append(gaps, "the guard lacks "+strings.Join(f.unguarded, ", "))
	}
	for _, hook := range f.hooks {
		program, _, _ := strings.Cut(hook.line, " guard")
		words, _ := shell.Fields(program, func(variable string) string { return cmp.Or(os.Getenv(variable), "$"+variable) })
		if len(words) == 1 && missing(words[0]) {
			gaps = append(gaps, fmt.Sprintf("the guard's command, %s, cannot be found", words[0]))
		}
	}
	return slices.Compact(gaps)
}

// codexEvents are the names under which Codex records its trust in a hook.
var codexEvents = map[event]string{beforeTool: "pre_tool_use", afterTool: "post_tool_use"}

// codexDistrust reports whether the user has yet to trust the project or its hooks, which it reads
// from the user's Codex config. It cannot notice that a hook has changed since it was trusted, because
// the hash is internal to Codex.
func codexDistrust(source workspace.Source, hooks []foundHook, env []string) (problems []error) {
	var user struct {
		Projects map[string]struct {
			TrustLevel string `toml:"trust_level"`
		}
		Hooks struct {
			State map[string]struct {
				TrustedHash string `toml:"trusted_hash"`
				Enabled     *bool
			}
		}
	}
	home := cmp.Or(environ.Get(env, "CODEX_HOME"), filepath.Join(environ.Get(env, "HOME"), ".codex"))
	// What cannot be read trusts nothing.
	data, _ := os.ReadFile(filepath.Join(home, "config.toml"))
	_ = toml.Unmarshal(data, &user)

	// A linked work tree shares the trust of the main one.
	roots := []string{source.Root, filepath.Dir(source.CommonDir)}
	if !slices.ContainsFunc(roots, func(root string) bool { return user.Projects[root].TrustLevel == "trusted" }) {
		problems = append(problems, fault.New(fault.InvalidConfig,
			"Codex does not trust this project, so it ignores %s", codexConfig).
			WithHint("start codex here, and trust the project when it asks"))
	}
	for _, hook := range hooks {
		runs := func(root string) bool {
			key := fmt.Sprintf("%s:%s:%d:%d", filepath.Join(root, codexHooks), codexEvents[hook.event], hook.group, hook.index)
			state := user.Hooks.State[key]
			return state.TrustedHash != "" && (state.Enabled == nil || *state.Enabled)
		}
		if !slices.ContainsFunc(roots, runs) {
			const skipped = "Codex skips the guard's hooks, which you have not trusted or have switched off"
			return append(problems, fault.New(fault.InvalidConfig, skipped).
				WithHint("start codex here, and trust them with /hooks"))
		}
	}
	return problems
}
