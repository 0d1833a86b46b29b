package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/lists"
)

// ProjectFile is the name of the policy file at a repository's root.
const ProjectFile = ".remit.toml"

// projectFile declares [ProjectFile].
type projectFile struct {
	Version  int               `toml:"version" doc:"The version of this file's format."`
	Scope    contract.Patterns `toml:"scope" doc:"The paths that a job may change."`
	Deny     contract.Patterns `toml:"deny" doc:"The paths that no job may change, even within scope."`
	Profile  string            `toml:"profile" doc:"A profile of the user config, used only if it lists this repository."`
	Checks   []checkTable      `toml:"checks" doc:"The commands that must pass on a job's snapshot, in order."`
	Setup    setupTable        `toml:"setup" doc:"How to prepare a workspace before any model is called."`
	Services []serviceTable    `toml:"services" doc:"The servers that are up for each builder's turn and each set of checks."`
	Network  networkTable      `toml:"network" doc:"Which network a job's commands are on, and what they may reach."`
	Review   reviewTable       `toml:"review" doc:"Who reviews a change, and how often."`
	Secrets  secretsTable      `toml:"secrets" doc:"Exceptions to the rules against credentials in a change."`
	Guard    guardTable        `toml:"guard" doc:"What the main agent may still do by itself."`
	Limits   limitsTable       `toml:"limits" doc:"The bounds on each job."`
}

type checkTable struct {
	Name      string            `toml:"name" doc:"The check's name in reports and waivers; check-N if left out."`
	Run       contract.Command  `toml:"run" doc:"The command, which passes by exiting with 0; required."`
	Timeout   contract.Duration `toml:"timeout" doc:"How long the command may run."`
	Dir       change.Path       `toml:"dir" doc:"The directory to run it in, relative to the repository root; the root if left out."`
	Exclusive bool              `toml:"exclusive" doc:"Whether it takes turns with other jobs' checks, which it must if it uses a fixed port."`
	Report    []reportGlob      `toml:"report" doc:"The JUnit XML files that it writes, as globs relative to its directory."`
}

func (c *checkTable) setDefaults() { c.Timeout, c.Exclusive = contract.DefaultCommandTimeout, true }

// UnmarshalText takes a check that is written as just its command.
func (c *checkTable) UnmarshalText(text []byte) (err error) {
	c.Run, err = contract.ParseCommand(string(text))
	return err
}

// A reportGlob is a pattern that starts from a check's directory, and matches files.
type reportGlob contract.Pattern

// UnmarshalText implements [encoding.TextUnmarshaler].
func (g *reportGlob) UnmarshalText(text []byte) error {
	const hint = "write a glob from the check's directory, such as target/surefire-reports/*.xml"
	glob := strings.TrimSpace(string(text))
	pattern, err := contract.ParsePattern(glob)
	switch {
	case slices.Contains(strings.Split(glob, "/"), ".."):
		return fault.New(fault.InvalidArgument, "pattern %q leaves the check's directory", glob).WithHint(hint)
	case err != nil:
		return fault.From(err).WithHint(hint)
	case glob == "." || strings.HasSuffix(glob, "/"):
		return fault.New(fault.InvalidArgument, "pattern %q names a directory, and not its files", glob).WithHint(hint)
	}
	*g = reportGlob(pattern)
	return nil
}

func (g reportGlob) pattern() contract.Pattern { return contract.Pattern(g) }

type serviceTable struct {
	Name    string            `toml:"name" doc:"The service's name in logs; service-N if left out."`
	Run     contract.Command  `toml:"run" doc:"The command that starts it, in the foreground or as a daemon; required."`
	Ready   contract.Command  `toml:"ready" doc:"A command that passes only once the service answers; required."`
	Timeout contract.Duration `toml:"timeout" doc:"How long it may take to become ready."`
}

func (s *serviceTable) setDefaults() { s.Timeout = contract.DefaultServiceTimeout }

type setupTable struct {
	Commands  []contract.Command `toml:"commands" doc:"The commands that prepare a workspace, in order."`
	Check     contract.Command   `toml:"check" doc:"A command that succeeds while the setup's output is in place."`
	Lockfiles contract.Patterns  `toml:"lockfiles" doc:"The lockfiles; setup runs again when one changes."`
	Inputs    contract.Patterns  `toml:"inputs" doc:"Other files that setup reads; it runs again when one changes."`
	Keep      contract.Patterns  `toml:"keep" doc:"The ignored paths, such as node_modules, that stay when a workspace is reused."`
	Timeout   contract.Duration  `toml:"timeout" doc:"How long setup may run."`
}

type networkTable struct {
	Mode  contract.NetworkMode   `toml:"mode" enum:"open,private" doc:"Whether a job shares the machine's network, or gets its own, which needs bubblewrap."`
	Allow []contract.HostPattern `toml:"allow" doc:"The hosts that a private network may reach: names, *.domain, or * for any public address."`
}

func (n networkTable) policy(at place) (contract.Network, error) {
	if n.Mode == contract.PrivateNetwork {
		return contract.Network{Private: true, Allow: n.Allow}, nil
	}
	if at.keys["allow"] != nil && at.keys["mode"] == nil {
		return contract.Network{}, at.key("allow").errorf("network.allow limits nothing, since the network is open").
			WithHint(`add the line mode = "private"`)
	}
	return contract.Network{}, nil
}

type reviewTable struct {
	By         contract.Reviewer `toml:"by" enum:"worker,outside" doc:"Who must approve: Remit's own reviewer, or the holder of a reviewer's lease."`
	Rounds     int               `toml:"rounds" doc:"The most rounds of building, checking and reviewing in one job."`
	ProbeTests bool              `toml:"probe_tests" doc:"Whether to make the extra runs that expose weakened or empty tests."`
	Run        bool              `toml:"run" doc:"Whether the reviewer may run commands in a throwaway copy; this needs a sandbox."`
}

func (r reviewTable) policy() contract.ReviewPolicy {
	return contract.ReviewPolicy{By: r.By, Rounds: r.Rounds, ProbeTests: r.ProbeTests, ReadOnly: !r.Run}
}

type secretsTable struct {
	Allow contract.Patterns `toml:"allow" doc:"The paths that may look like secrets, by name or content; your real keys are still refused."`
}

type guardTable struct {
	Allow       contract.Patterns `toml:"allow" doc:"The paths that the main agent may edit itself."`
	AllowCommit bool              `toml:"allow_commit" doc:"Whether the main agent may commit."`
}

type limitsTable struct {
	Timeout    contract.Duration `toml:"timeout" doc:"How long a job may run, counting setup, turns and checks."`
	Turns      int               `toml:"turns" doc:"The most turns, or runs of OpenCode, in one job."`
	Steps      int               `toml:"steps" doc:"The most model calls in one job."`
	CostUSD    float64           `toml:"cost_usd" doc:"The most that one job may cost, in US dollars."`
	Parallel   int               `toml:"parallel" doc:"How many of this repository's jobs may run at once."`
	AgentApply bool              `toml:"agent_apply" doc:"Whether an agent may apply an accepted change; if not, only the owner may."`
	Patience   contract.Duration `toml:"patience" doc:"How long a job may wait, in all, for its provider's rate limits and overloads."`
}

func defaultProjectFile() projectFile {
	p := contract.DefaultPolicy()
	return projectFile{
		Version: formatVersion,
		Scope:   p.Scope,
		Network: networkTable{Mode: contract.OpenNetwork, Allow: []contract.HostPattern{contract.AnyPublic}},
		Review: reviewTable{
			By: p.Review.By, Rounds: p.Review.Rounds, ProbeTests: p.Review.ProbeTests, Run: !p.Review.ReadOnly,
		},
		Guard:  guardTable(p.Guard),
		Limits: limitsTable(p.Limits),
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
	services, err := servicesOf(file.Services, at.key("services"))
	if err != nil {
		return contract.Policy{}, err
	}
	network, err := file.Network.policy(at.key("network"))
	if err != nil {
		return contract.Policy{}, err
	}
	return contract.Policy{
		Services:     services,
		Network:      network,
		Scope:        file.Scope,
		Deny:         file.Deny,
		Profile:      file.Profile,
		Checks:       checks,
		Setup:        recipe,
		Review:       file.Review.policy(),
		AllowSecrets: file.Secrets.Allow,
		Guard:        contract.GuardPolicy(file.Guard),
		Limits:       contract.Limits(file.Limits),
	}, nil
}

func checksOf(tables []checkTable, list place) ([]contract.Check, error) {
	var checks []contract.Check
	names := naming{kind: "check", lines: map[string]int{}}
	for i, table := range tables {
		at := list.item(i)
		name, err := names.next(table.Name, at.key("name"))
		if err != nil {
			return nil, err
		}
		if table.Run == "" {
			return nil, at.errorf("check %q has no command", name).WithHint(`add a line such as run = "go test ./..."`)
		}
		dir, ok := inWorkTree(cmp.Or(table.Dir, "."))
		if !ok || strings.Contains(string(dir), `\`) {
			const outside = "check %q: %q is not a directory inside the repository's work tree"
			return nil, at.key("dir").errorf(outside, name, table.Dir).
				WithHint("write it from the repository root, with slashes, such as packages/web")
		}
		if dir == "." {
			dir = ""
		}
		checks = append(checks, contract.Check{
			Name: name, Run: table.Run, Timeout: table.Timeout, Dir: dir, Concurrent: !table.Exclusive,
			Report: lists.Map(table.Report, reportGlob.pattern),
		})
	}
	return checks, nil
}

func servicesOf(tables []serviceTable, list place) ([]contract.Service, error) {
	var services []contract.Service
	names := naming{kind: "service", lines: map[string]int{}}
	for i, table := range tables {
		at := list.item(i)
		name, err := names.next(table.Name, at.key("name"))
		if err != nil {
			return nil, err
		}
		table.Name = name
		switch {
		case table.Run == "":
			return nil, at.errorf("service %q has no command", table.Name).
				WithHint(`add a line such as run = "scripts/postgres.sh"`)
		case table.Ready == "":
			return nil, at.errorf("service %q has no ready command, so nothing could wait for it", table.Name).
				WithHint(`add a line such as ready = "pg_isready -h 127.0.0.1"`)
		}
		services = append(services, contract.Service(table))
	}
	return services, nil
}

// A naming gives each entry of a list a name of its own.
type naming struct {
	kind  string
	lines map[string]int // where each name was given
}

// next returns the name of the next entry, which is numbered unless it has one.
func (n naming) next(name string, at place) (string, error) {
	name = cmp.Or(name, fmt.Sprintf("%s-%d", n.kind, len(n.lines)+1))
	if strings.ContainsFunc(name, unicode.IsControl) {
		return "", at.errorf("%s name %q holds a control character", n.kind, name).
			WithHint(`use a short name on one line, such as "test"`)
	}
	if line, taken := n.lines[name]; taken {
		return "", at.errorf("the %s on line %d is already named %q", n.kind, line, name).
			WithHint("give each %s a name of its own", n.kind)
	}
	n.lines[name] = at.line
	return name, nil
}

// inWorkTree cleans a path from the repository root, and reports whether it stays in the work tree.
func inWorkTree(p change.Path) (change.Path, bool) {
	_, inHome := cutHome(string(p))
	clean := change.Path(filepath.Clean(string(p)))
	inGit := change.Path(strings.ToLower(string(clean))).Within(".git")
	return clean, !inHome && filepath.IsLocal(string(clean)) && !inGit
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
