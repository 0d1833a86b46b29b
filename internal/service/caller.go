package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/store"
	"remit/internal/supervisor"
)

// A Caller is whoever asks for something.
type Caller struct {
	// Holder is the name for a lease that the caller takes.
	Holder string
	// Connection is set for an agent that calls over MCP.
	Connection contract.Connection
	// Lease is the lease to act under. Without one, the command line takes a
	// fresh requester's lease; an agent cannot.
	Lease contract.LeaseID
	// Owner says how the owner consented to this call, if they did.
	Owner Consent

	// confinedBy is set for an agent, which may not work in every repository.
	confinedBy *Service
}

// Agent returns the caller for a call over MCP.
func (s *Service) Agent(holder string, connection contract.Connection, lease contract.LeaseID) Caller {
	return Caller{Holder: holder, Connection: connection, Lease: lease, confinedBy: s}
}

// mayEnter returns an error unless c may work in repo. An agent may in the one
// that its server was started in, and in those that the user lists.
func (c Caller) mayEnter(ctx context.Context, repo string) error {
	s := c.confinedBy
	if s == nil || repo == s.repo(ctx) {
		return nil
	}
	user, err := s.UserConfig()
	if err != nil || user.Allows(repo) {
		return err
	}
	return fault.New(fault.OwnerRequired, "this server was not started in %s, and the owner has not listed it", repo).
		WithHint("ask the user to add it to repos in %s", s.dirs.Config)
}

// mission returns that of c's lease, if both hold and c may use them.
func (c Caller) mission(ctx context.Context, r store.Reader) (contract.Mission, error) {
	m, l, err := r.Contract(ctx, c.Lease)
	if err != nil {
		return m, err
	}
	return m, cmp.Or(c.mayEnter(ctx, m.Repo), m.Honours(l, now()))
}

// CommandLine is the holder of the leases of a caller who gives no name.
const CommandLine = "cli"

// A Consent says how the owner allowed an action.
type Consent = store.Consent

// The ways to consent.
const (
	ByFlag     = store.ByFlag
	ByTerminal = store.ByTerminal
)

func (c Caller) agent() bool { return c.Connection != "" }

func (c Caller) name() string { return cmp.Or(c.Holder, CommandLine) }

func (c Caller) party(l contract.Lease) contract.Party {
	return contract.Party{Holder: l.Holder, Connection: c.Connection}
}

// errNoConsent is the cause of the refusals that the owner's consent lifts.
var errNoConsent = errors.New("only the owner may")

// NeedsConsent reports whether the call that gave err would go ahead with the
// owner's consent.
func NeedsConsent(err error) bool { return errors.Is(err, errNoConsent) }

// mustOwn returns an error that names the action, unless the owner consented.
func (c Caller) mustOwn(format string, args ...any) error {
	if c.Owner != "" {
		return nil
	}
	err := fault.New(fault.OwnerRequired, "%w %s", errNoConsent, fmt.Sprintf(format, args...))
	if c.agent() {
		return err.WithHint("ask the user, who can do it with the remit command")
	}
	return err.WithHint("run the command on a terminal and confirm, or add --owner")
}

// A standing is how much of a contract must hold for an action.
type standing func(contract.Mission, contract.Lease, time.Time) error

var (
	// inForce is for all that starts or accepts work.
	inForce standing = contract.Mission.Honours
	// leaseLive is for stopping and applying, which outlast the mission.
	leaseLive standing = func(m contract.Mission, l contract.Lease, now time.Time) error { return l.Live(m, now) }
	// renewable is for renewing and closing, which an expired mission needs most.
	renewable standing = func(m contract.Mission, l contract.Lease, now time.Time) error {
		return cmp.Or(m.Unclosed(), l.Live(m, now))
	}
)

// request returns the requester's lease under which c acts on a criterion of
// a mission, granting one if c is a command line without.
func (c Caller) request(ctx context.Context, tx *store.Tx, id contract.MissionID, criterion contract.CriterionID, holds standing) (contract.Mission, contract.Lease, error) {
	m, err := tx.Mission(ctx, id)
	if err != nil {
		return m, contract.Lease{}, err
	}
	if c.Lease == "" && !c.agent() {
		l := m.Grant(supervisor.NewLeaseID(), contract.RoleRequester, c.name(), 0, tx.Now)
		if err := holds(m, l, tx.Now); err != nil {
			return m, l, err
		}
		return m, l, tx.Grant(ctx, l, c.name())
	}
	l, err := tx.Lease(ctx, c.Lease)
	if err != nil {
		return m, l, err
	}
	return m, l, cmp.Or(c.mayEnter(ctx, m.Repo), l.Permits(contract.RoleRequester, id, criterion), holds(m, l, tx.Now))
}

// An act is a requester's verb on a job, within its transaction.
type act struct {
	*store.Tx
	job     *job.Job
	mission contract.Mission
	lease   contract.Lease
	// detail goes into the verb's audit event.
	detail store.Detail
}

// do runs a verb on a job in one transaction, under c's lease, and audits it.
func (c Caller) do(ctx context.Context, db *store.Store, id job.ID, verb job.Verb, holds standing, run func(*act) error) error {
	_, err := db.UpdateJob(ctx, id, func(tx *store.Tx, j *job.Job) (err error) {
		a := &act{Tx: tx, job: j}
		if a.mission, a.lease, err = c.request(ctx, tx, j.Contract.Mission, j.Contract.Criterion.ID, holds); err != nil {
			return err
		}
		if err := run(a); err != nil {
			return err
		}
		a.detail.Lease, a.detail.Owner = a.lease.ID, c.Owner
		return tx.AuditJob(ctx, j, store.Event{Kind: store.VerbEvent(verb), Actor: a.lease.Holder, Detail: a.detail})
	})
	return err
}
