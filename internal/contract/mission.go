package contract

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"remit/internal/fault"
)

// DefaultMissionTTL is how long a mission lasts unless its ttl says otherwise.
const DefaultMissionTTL = Duration(7 * day)

// A MissionID identifies a mission in all its versions.
type MissionID string

// A MissionStatus says whether a mission is open, or how it was closed.
type MissionStatus string

// An open mission may still have expired.
const (
	Open      MissionStatus = "open"
	Completed MissionStatus = "completed"
	Abandoned MissionStatus = "abandoned"
)

// A Mission is a versioned, hashed contract for one repository.
type Mission struct {
	ID        MissionID     `json:"id"`
	Repo      string        `json:"repo"`
	Version   int           `json:"version"`
	Terms     Terms         `json:"terms"`
	Status    MissionStatus `json:"status"`
	CreatedAt time.Time     `json:"created_at"`
	ExpiresAt time.Time     `json:"expires_at"`

	// Identity tells whether a repository is the one that was at Repo.
	Identity Identity `json:"identity,omitzero"`
	// Origin is the path at which the mission was opened. It is set only once the repository has moved.
	Origin string `json:"origin,omitempty"`
	// PolicyFrom is the work tree whose policy it has, if that is not Repo.
	PolicyFrom string `json:"policy_from,omitempty"`
}

// NewMission opens version 1 of a mission.
func NewMission(id MissionID, repo string, terms Terms, ttl Duration, now time.Time) Mission {
	if ttl == 0 {
		ttl = DefaultMissionTTL
	}
	return Mission{
		ID: id, Repo: repo, Version: 1, Terms: terms, Status: Open,
		CreatedAt: now, ExpiresAt: now.Add(ttl.Std()),
	}
}

// Reopened returns a new mission with m's terms. It keeps m's version, so that it is the same contract.
func (m Mission) Reopened(id MissionID, now time.Time) Mission {
	m.ID, m.Status, m.CreatedAt, m.ExpiresAt = id, Open, now, now.Add(DefaultMissionTTL.Std())
	return m
}

// PolicyRoot returns the work tree whose policy m has.
func (m Mission) PolicyRoot() string { return cmp.Or(m.PolicyFrom, m.Repo) }

// Hash identifies the contract: its repository, version and terms.
// Renewing, closing and moving the repository do not change it.
func (m Mission) Hash() string {
	terms, err := json.Marshal(m.Terms)
	if err != nil {
		panic(err) // Terms holds only plain, validated values.
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %s", cmp.Or(m.Origin, m.Repo), m.Version, terms))
	return hex.EncodeToString(sum[:])
}

// Renew makes m last for ttl from now. It extends l likewise, but to no more than [DefaultLeaseTTL] from now.
func (m *Mission) Renew(l *Lease, ttl Duration, now time.Time) {
	if ttl == 0 {
		ttl = DefaultMissionTTL
	}
	m.ExpiresAt = now.Add(ttl.Std())
	if until := now.Add(min(ttl, DefaultLeaseTTL).Std()); until.After(l.ExpiresAt) {
		l.ExpiresAt = until
	}
}

// Unclosed returns an error if m was closed.
func (m Mission) Unclosed() error {
	if m.Status != Open {
		return fault.New(fault.MissionClosed, "mission %s was closed as %s", m.ID, m.Status).
			WithHint("open a new mission: remit mission open")
	}
	return nil
}

// InForce returns an error if m was closed or has expired.
func (m Mission) InForce(now time.Time) error {
	if err := m.Unclosed(); err != nil {
		return err
	}
	if !now.Before(m.ExpiresAt) {
		return fault.New(fault.MissionExpired, "mission %s expired at %s", m.ID, m.ExpiresAt.Format(time.RFC3339)).
			WithHint("remit mission renew %s", m.ID)
	}
	return nil
}

// Criterion returns the criterion with the given id.
// The id may be empty if the mission has only one.
func (m Mission) Criterion(id CriterionID) (Criterion, error) {
	criteria := m.Terms.Criteria
	if id == "" && len(criteria) == 1 {
		return criteria[0], nil
	}
	if i := slices.IndexFunc(criteria, func(c Criterion) bool { return c.ID == id }); i >= 0 {
		return criteria[i], nil
	}
	err := fault.New(fault.InvalidArgument, "mission %s has no criterion %q", m.ID, id)
	if id == "" {
		err = fault.New(fault.InvalidArgument, "mission %s has %d criteria, and none was named", m.ID, len(criteria))
	}
	return Criterion{}, err.WithHint("name one by its id, such as %s; remit mission show %s lists them", criteria[0].ID, m.ID)
}

// Outstanding lists the criteria of m that are not in met. Work on a criterion that was reworded since does not count.
func (m Mission) Outstanding(met []Criterion) []CriterionID {
	var ids []CriterionID
	for _, c := range m.Terms.Criteria {
		if !slices.Contains(met, c) {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// MaxText is the size limit of a task, and of the words of a mission.
const MaxText = 256 << 10

// A JobID identifies a job.
type JobID string
