package config

import (
	"cmp"
	"maps"
	"math"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/lazy"
	"remit/internal/realpath"
)

// A User is what the owner of this machine decided, which no repository can
// override. It declares config.toml. Once loaded, its paths are absolute, except
// where their type says otherwise.
type User struct {
	Parallel  int                  `toml:"parallel" doc:"How many jobs may run at once on this machine."`
	Sandbox   contract.Confinement `toml:"sandbox" enum:"auto,required,off,bubblewrap,landlock,seatbelt" doc:"How much confinement jobs must have."`
	Gateway   bool                 `toml:"gateway" doc:"Whether a provider's credential stays outside the sandbox; if not, the worker is given the login."`
	Notify    string               `toml:"notify" doc:"A command that gets each event as JSON on its standard input."`
	KeepAwake bool                 `toml:"keep_awake" doc:"Whether this machine is kept from sleeping while a job runs or waits."`
	Repos     Repos                `toml:"repos" doc:"The repositories where an MCP client may work, besides the one that the server started in."`
	OpenCode  OpenCode             `toml:"opencode" doc:"The worker's executable and models."`
	Ponytail  Ponytail             `toml:"ponytail" doc:"Where to find the worker's instructions."`
	Profiles  map[string]Profile   `toml:"profiles" doc:"Named grants of access that a repository can ask for."`
	On        contract.Venue       `toml:"on" enum:"local,fleet" doc:"Where a job runs unless its request says."`
	Fleet     Fleet                `toml:"fleet" doc:"How this machine reaches the others."`
}

// The settings of [User.Sandbox] that name no level. Any other setting is the level that jobs must have.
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
	Path          string `toml:"path" doc:"The OpenCode executable to run instead of the pinned install."`
	Model         string `toml:"model" doc:"The provider/model to use instead of your own OpenCode setting."`
	ReviewModel   string `toml:"review_model" doc:"The provider/model for reviews, if it should differ."`
	Variant       string `toml:"variant" doc:"The model's reasoning effort, such as high, instead of your own OpenCode setting."`
	ReviewVariant string `toml:"review_variant" doc:"The reasoning effort for reviews, if it should differ."`
}

// Ponytail says where the worker's instructions are, if not in the cache.
type Ponytail struct {
	Dir string `toml:"dir" doc:"An unpacked Ponytail package, for machines without npm; its hash must still match."`
}

// A Profile opens parts of the machine to the jobs of some repositories.
type Profile struct {
	Name      string
	Repos     Repos         `toml:"repos" doc:"The repositories that may use this profile."`
	Env       []string      `toml:"env" doc:"The names of variables to pass to setup, checks and the worker's shell."`
	Read      []string      `toml:"read" doc:"Extra paths that jobs may read."`
	SetupRead []string      `toml:"setup_read" doc:"Paths that only setup may read, such as registry logins."`
	Copy      []change.Path `toml:"copy" doc:"Ignored files and directories of the repository to copy into workspaces; never part of a change."`
	Sockets   []string      `toml:"sockets" doc:"Unix sockets that jobs may use; each weakens the sandbox."`
	Ports     []int         `toml:"ports" doc:"The ports on this machine's localhost that a job on a private network may reach."`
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

func defaultUser() User {
	return User{
		Parallel: 4, Sandbox: SandboxAuto, Gateway: true, KeepAwake: true, On: contract.Local, Fleet: defaultFleet(),
	}
}

// LoadUser reads the user config at path, where "~" stands for home.
// A missing file gives the defaults.
func LoadUser(path, home string) (User, error) {
	u := defaultUser()
	at, err := decodeFile(path, &u)
	if err != nil {
		return User{}, err
	}
	r := userReader{home: home}
	opencode := at.key("opencode")
	u.Repos = each(u.Repos, at.key("repos"), r.glob)
	optional(&u.OpenCode.Path, opencode.key("path"), r.path)
	optional(&u.OpenCode.Model, opencode.key("model"), r.model)
	optional(&u.OpenCode.ReviewModel, opencode.key("review_model"), r.model)
	optional(&u.OpenCode.Variant, opencode.key("variant"), r.variant)
	optional(&u.OpenCode.ReviewVariant, opencode.key("review_variant"), r.variant)
	optional(&u.Ponytail.Dir, at.key("ponytail").key("dir"), r.path)
	r.fleet(&u.Fleet, at.key("fleet"))
	profiles := map[string]Profile{}
	for _, name := range slices.Sorted(maps.Keys(u.Profiles)) {
		profiles[name] = r.profile(name, u.Profiles[name], at.key("profiles").key(name))
	}
	if r.err != nil {
		return User{}, r.err
	}
	u.Profiles = profiles
	return u, nil
}

// A userReader checks and expands values, and keeps the first error.
type userReader struct {
	home string
	err  *fault.Error
}

func (r *userReader) fail(err *fault.Error) { r.err = cmp.Or(r.err, err) }

func (r *userReader) profile(name string, table Profile, at place) Profile {
	return Profile{
		Name:      name,
		Repos:     each(table.Repos, at.key("repos"), r.glob),
		Env:       each(table.Env, at.key("env"), r.variable),
		Read:      each(table.Read, at.key("read"), r.path),
		SetupRead: each(table.SetupRead, at.key("setup_read"), r.path),
		Copy:      each(table.Copy, at.key("copy"), r.repoPath),
		Sockets:   each(table.Sockets, at.key("sockets"), r.path),
		Ports:     each(table.Ports, at.key("ports"), r.port),
	}
}

func (r *userReader) path(text string, at place) string { return r.expand(text, r.home, at) }

func (r *userReader) glob(text string, at place) string {
	if !doublestar.ValidatePattern(text) {
		r.fail(at.errorf("%s: %q is not a valid glob", at.name, text).WithHint("write a glob such as ~/src/**"))
	}
	return r.expand(text, quoteGlob(r.home), at)
}

func (r *userReader) expand(text, home string, at place) string {
	if rest, ok := cutHome(text); ok {
		if !filepath.IsAbs(home) {
			r.fail(at.errorf("%s: %q needs a home directory", at.name, text).WithHint("set HOME, or write the full path"))
		}
		return filepath.Join(home, rest)
	}
	if !filepath.IsAbs(text) {
		r.fail(at.errorf("%s: %q is not an absolute path", at.name, text).
			WithHint("begin it with / or ~/; variables such as $HOME are not expanded"))
	}
	return filepath.Clean(text)
}

func (r *userReader) repoPath(file change.Path, at place) change.Path {
	path, ok := inWorkTree(file)
	if !ok || path == "." {
		r.fail(at.errorf("%s: %q is not a path inside the repository's work tree", at.name, file).
			WithHint("write it from the repository root, such as .env.local; read opens paths elsewhere"))
	}
	return path
}

var variableName = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (r *userReader) variable(text string, at place) string {
	if !variableName().MatchString(text) {
		// The text is not quoted, since NAME=value would show a credential.
		r.fail(at.errorf("%s takes only the names of variables", at.name).
			WithHint(`write a name such as "DATABASE_URL", without $, * or a value`))
	}
	return text
}

func (r *userReader) model(text string, at place) string {
	if provider, model, _ := strings.Cut(text, "/"); provider == "" || model == "" {
		r.fail(at.errorf("%s: %q is not of the form provider/model", at.name, text).
			WithHint("opencode models lists the names"))
	}
	return text
}

func (r *userReader) variant(text string, at place) string {
	if _, err := job.ParseVariant(text); err != nil {
		r.fail(at.errorf("%s: %v", at.name, err).WithHint("%s", fault.From(err).Hint))
	}
	return text
}

func (r *userReader) port(port int, at place) int {
	if port < 1 || port > math.MaxUint16 {
		r.fail(at.errorf("%s: %d is not a port", at.name, port).WithHint("write a number from 1 to %d", math.MaxUint16))
	}
	return port
}

func each[T any](texts []T, list place, read func(T, place) T) (values []T) {
	for i, text := range texts {
		values = append(values, read(text, list.item(i)))
	}
	return values
}

func optional(text *string, at place, read func(string, place) string) {
	if *text != "" {
		*text = read(*text, at)
	}
}

// Repos is a list of absolute doublestar globs for repository roots.
type Repos []string

// Covers reports whether a glob matches where repo really is. Symbolic links
// are followed in repo, and in a glob up to its first wildcard.
func (rs Repos) Covers(repo string) bool {
	repo = realpath.Resolve(filepath.Clean(repo))
	return slices.ContainsFunc(rs, func(glob string) bool {
		// The added element makes a glob without wildcards all prefix.
		prefix, rest := doublestar.SplitPattern(glob + "/.")
		return doublestar.MatchUnvalidated(filepath.Join(quoteGlob(realpath.Resolve(prefix)), rest), repo)
	})
}

// quoteGlob returns the glob that matches only the given path.
var quoteGlob = strings.NewReplacer(
	`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`,
).Replace

// Fleet says how this machine reaches the others. It holds no credential.
type Fleet struct {
	Temporal  string            `toml:"temporal" doc:"The Temporal server, as host:port."`
	Namespace string            `toml:"namespace" doc:"The Temporal namespace that the fleet shares."`
	Bucket    string            `toml:"bucket" doc:"The file:// or s3:// URL of the bucket that the fleet shares."`
	TLSCA     string            `toml:"tls_ca" doc:"A PEM file of the authorities to trust for Temporal, instead of the system's."`
	TLSCert   string            `toml:"tls_cert" doc:"A PEM file with this machine's client certificate for Temporal."`
	TLSKey    string            `toml:"tls_key" doc:"A PEM file with the key of that certificate."`
	APIKeyEnv string            `toml:"api_key_env" doc:"The name of the variable that holds an API key for Temporal."`
	LostAfter contract.Duration `toml:"lost_after" doc:"How long a job and its machine may be out of touch before both give up."`
}

// minLostAfter leaves room for a few heartbeats.
const minLostAfter = 2 * time.Second

func defaultFleet() Fleet {
	return Fleet{Namespace: "default", LostAfter: contract.Duration(15 * time.Second)}
}

func (r *userReader) fleet(f *Fleet, at place) {
	optional(&f.Bucket, at.key("bucket"), r.bucket)
	optional(&f.TLSCA, at.key("tls_ca"), r.path)
	optional(&f.TLSCert, at.key("tls_cert"), r.path)
	optional(&f.TLSKey, at.key("tls_key"), r.path)
	optional(&f.APIKeyEnv, at.key("api_key_env"), r.variable)
	if (f.TLSCert == "") != (f.TLSKey == "") {
		r.fail(at.errorf("fleet.tls_cert and fleet.tls_key go together").WithHint("set both, or neither"))
	}
	if f.LostAfter.Std() < minLostAfter {
		r.fail(at.key("lost_after").errorf("fleet.lost_after is shorter than %s", minLostAfter).
			WithHint("a busy machine would pass for a lost one; raise it"))
	}
}

// isBucket reports whether u is s3://NAME or file:///DIRECTORY, without a login.
func isBucket(u *url.URL) bool {
	return u.User == nil && (u.Scheme == "s3" && u.Host != "" || u.Scheme == "file" && u.Host == "" && u.Path != "")
}

func (r *userReader) bucket(text string, at place) string {
	u, err := url.Parse(text)
	if err != nil || !isBucket(u) {
		// The text is not quoted, since it may hold a login.
		r.fail(at.errorf("%s is not the URL of a bucket", at.name).
			WithHint("write file:///DIRECTORY or s3://NAME, and leave any login to the AWS variables"))
	}
	return text
}
