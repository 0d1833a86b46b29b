package config

import (
	"remit/internal/change"
	"remit/internal/contract"
)

// A User is what the owner of this machine decided, which no repository can
// override. Its paths are absolute, except where their type says otherwise.
type User struct {
	// Parallel is how many jobs may run at once on this machine.
	Parallel int
	// Sandbox is the level that jobs must have, or a setting such as [SandboxAuto].
	Sandbox contract.Confinement
	// Repos are where MCP may open missions, besides where it was started.
	Repos    Repos
	OpenCode OpenCode
	Ponytail Ponytail
	Profiles map[string]Profile
	// On is where a job runs unless its request says.
	On    contract.Venue
	Fleet Fleet
}

// The settings of [User.Sandbox] that name no level.
const (
	SandboxAuto     contract.Confinement = "auto"     // the best level available, even none
	SandboxRequired contract.Confinement = "required" // the best level available, but not none
	SandboxOff      contract.Confinement = "off"
)

// DemandsSandbox reports whether a setting refuses to run a job without a sandbox.
func DemandsSandbox(setting contract.Confinement) bool {
	return setting != SandboxAuto && setting != SandboxOff
}

// OpenCode overrides the worker's executable and models.
// An empty field leaves the default.
type OpenCode struct {
	Path        string `toml:"path" doc:"The OpenCode executable to run instead of the pinned install."`
	Model       string `toml:"model" doc:"The provider/model to use instead of your own OpenCode setting."`
	ReviewModel string `toml:"review_model" doc:"The provider/model for reviews, if it should differ."`
}

// Ponytail says where the worker's instructions are, if not in the cache.
type Ponytail struct {
	Dir string `toml:"dir" doc:"An unpacked Ponytail package, for machines without npm; its hash must still match."`
}

// A Profile opens parts of the machine to the jobs of some repositories.
type Profile struct {
	Name  string
	Repos Repos
	// Env names the variables passed to setup, checks and the worker's shell.
	Env []string
	// Read lists extra read-only paths, and SetupRead those for setup alone.
	Read, SetupRead []string
	// Copy lists ignored files of the repository to copy into workspaces.
	Copy    []change.Path
	Sockets []string
}

// Allows reports whether the user's own repos list covers repo.
func (u User) Allows(repo string) bool { return u.Repos.Covers(repo) }

// Profile returns the named profile, but only if it lists repo.
func (u User) Profile(name, repo string) (Profile, bool) {
	if p := u.Profiles[name]; p.Repos.Covers(repo) {
		return p, true
	}
	return Profile{}, false
}
