package contract

import (
	"slices"
	"strings"
	"time"

	"remit/internal/fault"
)

// DefaultLeaseTTL is how long a lease lasts unless its ttl says otherwise.
const DefaultLeaseTTL = Duration(day)

// A LeaseID identifies a lease.
type LeaseID string

// A Role is what a lease lets its holder do.
type Role string

// The roles.
const (
	RoleRequester Role = "requester" // starts, steers and accepts jobs
	RoleReviewer  Role = "reviewer"  // gives verdicts
	RoleBuilder   Role = "builder"   // writes the change
)

// ParseRole parses a role in any letter case.
func ParseRole(text string) (Role, error) {
	return parseWord(text, "a role", "use requester, reviewer or builder", RoleRequester, RoleReviewer, RoleBuilder)
}

// A Connection identifies one MCP connection. It is empty for a command line.
type Connection string

// A Party is someone who acts in a mission.
type Party struct {
	Holder     string     `json:"holder"`
	Connection Connection `json:"connection,omitempty"`
}

// Overlaps reports whether p and q share a holder or a connection,
// and so cannot judge each other's work.
func (p Party) Overlaps(q Party) bool {
	return strings.EqualFold(strings.TrimSpace(p.Holder), strings.TrimSpace(q.Holder)) ||
		p.Connection != "" && p.Connection == q.Connection
}

// A Lease is one holder's time-limited role in one version of a mission.
// It coordinates; it does not authenticate against the local user.
type Lease struct {
	ID      LeaseID   `json:"id"`
	Mission MissionID `json:"mission"`
	Version int       `json:"version"`
	Role    Role      `json:"role"`
	Holder  string    `json:"holder"`
	// Host is true for the lease of one of Remit's own workers.
	Host bool `json:"host,omitempty"`
	// Criteria restricts the lease. Empty means all of the mission's.
	Criteria  []CriterionID `json:"criteria,omitempty"`
	GrantedAt time.Time     `json:"granted_at"`
	ExpiresAt time.Time     `json:"expires_at"`
	RevokedAt time.Time     `json:"revoked_at,omitzero"`
}

// Grant returns a lease on the current version of m.
func (m Mission) Grant(id LeaseID, role Role, holder string, ttl Duration, now time.Time) Lease {
	if ttl == 0 {
		ttl = DefaultLeaseTTL
	}
	return Lease{
		ID: id, Mission: m.ID, Version: m.Version, Role: role, Holder: holder,
		GrantedAt: now, ExpiresAt: now.Add(ttl.Std()),
	}
}

// Honours returns an error unless both m and l are in force. If there are several causes, it names the root cause: for
// example an amendment, and not the revocation that came with it.
func (m Mission) Honours(l Lease, now time.Time) error {
	if err := m.InForce(now); err != nil {
		return err
	}
	return l.Live(m, now)
}

// Live returns an error if l has expired, or was revoked by hand or by an amendment. It does not check whether m is in
// force.
func (l Lease) Live(m Mission, now time.Time) error {
	if err := l.Unrevoked(m); err != nil {
		return err
	}
	if !now.Before(l.ExpiresAt) {
		return l.withGrantHint(fault.New(fault.LeaseExpired, "lease %s expired at %s", l.ID, l.ExpiresAt.Format(time.RFC3339)))
	}
	return nil
}

// Unrevoked returns an error if l was revoked, by hand or by an amendment.
func (l Lease) Unrevoked(m Mission) error {
	switch {
	case l.Version != m.Version:
		return l.withGrantHint(fault.New(fault.ContractChanged,
			"lease %s was revoked when mission %s was amended: it is for version %d, not %d", l.ID, m.ID, l.Version, m.Version))
	case !l.RevokedAt.IsZero():
		return l.withGrantHint(fault.New(fault.LeaseRevoked, "lease %s was revoked", l.ID))
	}
	return nil
}

func (l Lease) withGrantHint(err *fault.Error) error {
	return err.WithHint("take a new one: remit lease grant %s --role %s", l.Mission, l.Role)
}

// Permits returns an error unless l gives role for that criterion of that
// mission. An empty criterion stands for the mission as a whole.
func (l Lease) Permits(role Role, mission MissionID, criterion CriterionID) error {
	var err *fault.Error
	switch {
	case l.Mission != mission:
		err = fault.New(fault.LeaseRole, "lease %s is for mission %s, not %s", l.ID, l.Mission, mission)
	case l.Role != role:
		err = fault.New(fault.LeaseRole, "lease %s is a %s's, and this needs a %s's", l.ID, l.Role, role)
	case l.Host:
		err = fault.New(fault.LeaseRole, "lease %s is for the host's own %s", l.ID, l.Role)
	case len(l.Criteria) > 0 && !slices.Contains(l.Criteria, criterion):
		err = fault.New(fault.LeaseRole, "lease %s covers only the criteria %v", l.ID, l.Criteria)
	default:
		return nil
	}
	return err.WithHint("remit lease grant %s --role %s", mission, role)
}

// Requester returns the newest lease under which a requester can now act on a criterion of m, or "".
func (m Mission) Requester(leases []Lease, criterion CriterionID, now time.Time) LeaseID {
	for _, l := range slices.Backward(leases) {
		if l.Permits(RoleRequester, m.ID, criterion) == nil && l.Live(m, now) == nil {
			return l.ID
		}
	}
	return ""
}

// Holders lists those who were ever given role by one of leases.
func Holders(leases []Lease, role Role) []Party {
	var parties []Party
	for _, l := range leases {
		if l.Role == role {
			parties = append(parties, Party{Holder: l.Holder})
		}
	}
	return parties
}
