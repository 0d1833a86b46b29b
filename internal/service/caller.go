package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/store"
	"remit/internal/workspace"
)

// A Caller is whoever asks for something.
type Caller struct {
	// Holder is the name for a lease that the caller takes.
	Holder string
	// Connection is set for an agent that calls over MCP.
	Connection contract.Connection
	// Lease is the lease to act under. Without one, the command line takes a fresh requester's lease. An agent
	// does so only if TakesLeases is set.
	Lease       contract.LeaseID
	TakesLeases bool
	// Owner says how the owner consented to this call, if they did.
	Owner store.Consent

	// ttl is how long a lease that the caller takes must last. Zero means the default.
	ttl contract.Duration
	// confined is set for an agent, which may not work in every repository.
	confined *confinement
}

// A confinement says where an agent may work: in the repository that its server was started in, in that
// repository's linked work trees, and in the repositories that the user config lists.
type confinement struct {
	repo, configFile string
	linked           []string
	// entered is the linked work tree that the agent has moved to, if any.
	entered string
	user    config.User
	userErr error
}

// Agent returns the caller for one call over MCP.
func (s *Service) Agent(ctx context.Context, holder string, conn contract.Connection) Caller {
	// The confinement is needed within transactions, where git must not run, so it is worked out now.
	confined := &confinement{configFile: s.Dirs.Config}
	if source, err := workspace.FindSource(ctx, s.Dir); err == nil {
		confined.repo, confined.linked = source.Root, workspace.WorkTrees(source.Root)[1:]
	}
	confined.user, confined.userErr = s.UserConfig()
	return Caller{Holder: holder, Connection: conn, confined: confined}
}

// Linked lists the other work trees of the repository that an agent's server was started in.
func (c Caller) Linked() []string {
	if c.confined == nil {
		return nil
	}
	return c.confined.linked
}

// Enter notes the directories in which an agent's client works. The first that lies in a work tree of the
// server's repository decides where the agent is.
func (c Caller) Enter(ctx context.Context, dirs []string) {
	for _, dir := range dirs {
		source, err := workspace.FindSource(ctx, dir)
		if err != nil {
			continue
		}
		if source.Root == c.confined.repo {
			return
		}
		if slices.Contains(c.confined.linked, source.Root) {
			c.confined.entered = source.Root
			return
		}
	}
}

// locate makes a path absolute, from where c works.
func (s *Service) locate(c Caller, path string) string {
	switch {
	case filepath.IsAbs(path):
		return path
	case c.confined != nil && c.confined.entered != "":
		return filepath.Join(c.confined.entered, path)
	}
	return filepath.Join(s.Dir, path)
}

// policyFrom returns the work tree whose policy applies to c in repo, or "" for repo's own. An agent gets its
// server's policy in every linked work tree, because it could create such a work tree with any policy it
// likes.
func (c Caller) policyFrom(repo string) string {
	if slices.Contains(c.Linked(), repo) && !c.confined.user.Allows(repo) {
		return c.confined.repo
	}
	return ""
}

func (c Caller) policy(repo string) (contract.Policy, error) {
	return config.LoadPolicy(cmp.Or(c.policyFrom(repo), repo))
}

// newMission returns a mission for c in source. It does not store it.
func (c Caller) newMission(source workspace.Source, terms contract.Terms, ttl contract.Duration) contract.Mission {
	m := contract.NewMission(newMissionID(), source.Root, terms, ttl, now())
	m.Identity, m.PolicyFrom = source.Identity(), c.policyFrom(source.Root)
	return m
}

// mayEnter returns an error unless c may work in repo.
func (c Caller) mayEnter(repo string) error {
	switch to := c.confined; {
	case to == nil || repo == to.repo || slices.Contains(to.linked, repo):
		return nil
	case to.userErr != nil || to.user.Allows(repo):
		return to.userErr
	}
	if _, err := os.Stat(repo); errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.OwnerRequired, "the work tree %s is gone", repo).
			WithHint("remit diff JOB still gives a job's change, to pass to a new job; or ask the user to bring it back")
	}
	return fault.New(fault.OwnerRequired, "this server was not started in %s, and the owner has not listed it", repo).
		WithHint("ask the user to add it to repos in %s", c.confined.configFile)
}

// holds returns an error unless c may use l in a role for a criterion of m, and valid accepts m and l.
func (c Caller) holds(l contract.Lease, role contract.Role, m contract.Mission, criterion contract.CriterionID,
	valid validity, now time.Time,
) error {
	if err := c.mayEnter(m.Repo); err != nil {
		return err
	}
	if err := l.Permits(role, m.ID, criterion); err != nil {
		return err
	}
	return valid(m, l, now)
}

// mission returns the mission of c's lease, if both are in force and c may work in the repository.
func (c Caller) mission(ctx context.Context, r store.Reader) (contract.Mission, error) {
	m, l, err := r.Contract(ctx, c.Lease)
	if err != nil {
		return m, err
	}
	if err := c.mayEnter(m.Repo); err != nil {
		return m, err
	}
	return m, m.Honours(l, now())
}

// CommandLine is the holder of the leases of a caller who gives no name.
const CommandLine = "cli"

func (c Caller) agent() bool { return c.Connection != "" }

// takesLease reports whether c is granted a fresh lease whenever it needs one.
func (c Caller) takesLease() bool { return c.Lease == "" && (c.TakesLeases || !c.agent()) }

func (c Caller) name() string { return cmp.Or(c.Holder, CommandLine) }

func (c Caller) party(l contract.Lease) contract.Party {
	return contract.Party{Holder: l.Holder, Connection: c.Connection}
}

// An ownersAction is the cause of a refusal that the owner's consent lifts. It is a phrase such as "discard job X".
type ownersAction string

func (a ownersAction) Error() string { return "only the owner may " + string(a) }

// NeedsConsent reports whether the call that gave err would go ahead with the
// owner's consent.
func NeedsConsent(err error) bool { return errors.As(err, new(ownersAction)) }

// ConsentNotice says in a sentence what a call that [NeedsConsent] would do.
func ConsentNotice(err error) string {
	action, _ := errors.AsType[ownersAction](err)
	return "This will " + string(action) + "."
}

// mustOwn returns an error that names the action, unless the owner consented.
func (c Caller) mustOwn(format string, args ...any) error {
	if c.Owner != "" {
		return nil
	}
	err := fault.New(fault.OwnerRequired, "%w", ownersAction(fmt.Sprintf(format, args...)))
	if c.agent() {
		return err.WithHint("ask the user, who can do it with the remit command")
	}
	return err.WithHint("run the command on a terminal and confirm, or add --owner")
}

// A validity checks that a mission and a lease are valid enough for an action.
type validity func(contract.Mission, contract.Lease, time.Time) error

var (
	// inForce is for all that starts or accepts work.
	inForce validity = contract.Mission.Honours
	// leaseLive is for stopping and applying, which outlast the mission.
	leaseLive validity = func(m contract.Mission, l contract.Lease, now time.Time) error { return l.Live(m, now) }
	// renewable is for renewing and closing, which an expired mission needs most.
	renewable validity = func(m contract.Mission, l contract.Lease, now time.Time) error {
		if err := m.Unclosed(); err != nil {
			return err
		}
		return l.Live(m, now)
	}
)

// request returns the requester's lease under which c acts on a criterion of
// a mission, granting one if c takes its own.
func (c Caller) request(ctx context.Context, tx *store.Tx, id contract.MissionID, criterion contract.CriterionID,
	holds validity,
) (contract.Mission, contract.Lease, error) {
	m, err := tx.Mission(ctx, id)
	if err != nil {
		return m, contract.Lease{}, err
	}
	if c.takesLease() {
		l := m.Grant(host.NewLeaseID(), contract.RoleRequester, c.name(), c.ttl, tx.Now)
		if c.agent() && m.Unclosed() != nil {
			return m, l, m.Unclosed() // Nobody could grant the agent a lease.
		}
		if err := cmp.Or(c.mayEnter(m.Repo), holds(m, l, tx.Now)); err != nil {
			return m, l, err
		}
		return m, l, tx.Grant(ctx, l, c.name())
	}
	l, err := tx.Lease(ctx, c.Lease)
	if err != nil {
		return m, l, err
	}
	return m, l, c.holds(l, contract.RoleRequester, m, criterion, holds, tx.Now)
}
