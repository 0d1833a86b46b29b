package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"

	"remit/internal/contract"
)

// ProjectFile is the name of the policy file at a repository's root.
const ProjectFile = ".remit.toml"

// projectFile declares [ProjectFile].
type projectFile struct {
	Version int               `toml:"version" doc:"The version of this file's format."`
	Scope   contract.Patterns `toml:"scope" doc:"The paths that a job may change."`
	Deny    contract.Patterns `toml:"deny" doc:"The paths that no job may change, even within scope."`
	Profile string            `toml:"profile" doc:"A profile of the user config, used only if it lists this repository."`
	Checks  []checkTable      `toml:"checks" doc:"The commands that must pass on a job's snapshot, in order."`
	Setup   setupTable        `toml:"setup" doc:"How to prepare a workspace before any model is called."`
	Review  reviewTable       `toml:"review" doc:"Who reviews a change, and how often."`
	Secrets secretsTable      `toml:"secrets" doc:"Exceptions to the rules against credentials in a change."`
	Guard   guardTable        `toml:"guard" doc:"What the main agent may still do by itself."`
	Limits  limitsTable       `toml:"limits" doc:"The bounds on each job."`
}

type checkTable struct {
	Name    string            `toml:"name" doc:"The check's name in reports and waivers; check-N if left out."`
	Run     contract.Command  `toml:"run" doc:"The command, which passes by exiting with 0; required."`
	Timeout contract.Duration `toml:"timeout" doc:"How long the command may run."`
}

// UnmarshalText takes a check that is written as just its command.
func (c *checkTable) UnmarshalText(text []byte) (err error) {
	c.Run, err = contract.ParseCommand(string(text))
	return err
}

type setupTable struct {
	Commands  []contract.Command `toml:"commands" doc:"The commands that prepare a workspace, in order."`
	Check     contract.Command   `toml:"check" doc:"A command that succeeds while the setup's output is in place."`
	Lockfiles contract.Patterns  `toml:"lockfiles" doc:"The lockfiles whose change makes setup run again."`
	Inputs    contract.Patterns  `toml:"inputs" doc:"Other files whose change makes setup run again."`
	Keep      contract.Patterns  `toml:"keep" doc:"The ignored paths that a recycled workspace may keep."`
	Timeout   contract.Duration  `toml:"timeout" doc:"How long setup may run."`
}

type reviewTable struct {
	By         contract.Reviewer `toml:"by" enum:"worker,outside" doc:"Who must approve: Remit's own reviewer, or the holder of a reviewer's lease."`
	Rounds     int               `toml:"rounds" doc:"The most rounds of building, checking and reviewing in one job."`
	ProbeTests bool              `toml:"probe_tests" doc:"Whether to make the extra runs that expose weakened or empty tests."`
}

type secretsTable struct {
	Allow contract.Patterns `toml:"allow" doc:"The paths where secret-like names and key shapes are fine; a real key never is."`
}

type guardTable struct {
	Allow       contract.Patterns `toml:"allow" doc:"The paths that the main agent may edit itself."`
	AllowCommit bool              `toml:"allow_commit" doc:"Whether the main agent may commit."`
}

type limitsTable struct {
	Timeout    contract.Duration `toml:"timeout" doc:"A job's running time, over setup, turns and checks."`
	Turns      int               `toml:"turns" doc:"The most OpenCode runs in one job."`
	Steps      int               `toml:"steps" doc:"The most model steps in one job."`
	CostUSD    float64           `toml:"cost_usd" doc:"The most that one job may cost, in US dollars."`
	Parallel   int               `toml:"parallel" doc:"How many of this repository's jobs may run at once."`
	AgentApply bool              `toml:"agent_apply" doc:"Whether an agent may apply an accepted change; if not, only the owner may."`
}

func defaultProjectFile() projectFile {
	p := contract.DefaultPolicy()
	return projectFile{
		Version: formatVersion,
		Scope:   p.Scope,
		Review:  reviewTable(p.Review),
		Guard:   guardTable(p.Guard),
		Limits:  limitsTable(p.Limits),
	}
}

// LoadPolicy returns [contract.DefaultPolicy] overlaid with the repository's
// [ProjectFile], if it has one. Every check has a name of its own and a
// timeout. The recipe is zero, or has commands and a timeout.
func LoadPolicy(repoRoot string) (contract.Policy, error) {
	file := defaultProjectFile()
	at, err := decodeFile(filepath.Join(repoRoot, ProjectFile), &file)
	if err != nil {
		return contract.Policy{}, err
	}
	if len(file.Scope) == 0 {
		return contract.Policy{}, at.key("scope").errorf("scope is empty, so no job could change anything").
			WithHint("list the paths that jobs may change, or leave the key out to allow all")
	}
	checks, err := checksOf(file.Checks, at.key("checks"))
	if err != nil {
		return contract.Policy{}, err
	}
	recipe, err := file.Setup.recipe(at.key("setup"))
	if err != nil {
		return contract.Policy{}, err
	}
	return contract.Policy{
		Scope:        file.Scope,
		Deny:         file.Deny,
		Profile:      file.Profile,
		Checks:       checks,
		Setup:        recipe,
		Review:       contract.ReviewPolicy(file.Review),
		AllowSecrets: file.Secrets.Allow,
		Guard:        contract.GuardPolicy(file.Guard),
		Limits:       contract.Limits(file.Limits),
	}, nil
}

func checksOf(tables []checkTable, list place) ([]contract.Check, error) {
	var checks []contract.Check
	lines := map[string]int{}
	for i, table := range tables {
		at := list.item(i).key("name")
		name := cmp.Or(table.Name, fmt.Sprintf("check-%d", i+1))
		switch {
		case table.Run == "":
			return nil, list.item(i).errorf("check %q has no command", name).
				WithHint(`add a line such as run = "go test ./..."`)
		case strings.ContainsFunc(name, unicode.IsControl):
			return nil, at.errorf("check name %q holds a control character", name).
				WithHint(`use a short name on one line, such as "test"`)
		case lines[name] != 0:
			return nil, at.errorf("the check on line %d is already named %q", lines[name], name).
				WithHint("give each check a name of its own")
		}
		lines[name] = at.line
		checks = append(checks, contract.Check{
			Name: name, Run: table.Run, Timeout: cmp.Or(table.Timeout, contract.DefaultCommandTimeout),
		})
	}
	return checks, nil
}

func (s setupTable) recipe(at place) (contract.Recipe, error) {
	if len(s.Commands) > 0 {
		s.Timeout = cmp.Or(s.Timeout, contract.DefaultCommandTimeout)
		return contract.Recipe(s), nil
	}
	if s.Check != "" || s.Timeout != 0 || len(s.Lockfiles)+len(s.Inputs)+len(s.Keep) > 0 {
		return contract.Recipe{}, at.errorf("setup has no commands, so its other keys would do nothing").
			WithHint(`add a line such as commands = ["npm ci"], or remove the table`)
	}
	return contract.Recipe{}, nil
}
