package contract

import "time"

// An Identity tells a mission's repository from any other, wherever it lies.
// Missions of earlier releases have the zero Identity.
type Identity struct {
	// Mark stands for the work tree's git directory itself, which a rename keeps
	// and no copy or clone shares. It is empty where the file system cannot tell.
	Mark string `json:"mark,omitempty"`
	// CopyMark is the mark of the copy in which the repository was last found, as after a move to another file system.
	CopyMark string `json:"copy_mark,omitempty"`
	// Worktree is git's name for a linked work tree, and empty for the main one.
	Worktree string `json:"worktree,omitempty"`
	// Commit is HEAD when the mission was opened, if that was before its first job.
	Commit string `json:"commit,omitempty"`
}

// A Sighting is a repository as it is now, which may be a mission's.
type Sighting struct {
	Root, Mark, Worktree string
	// Born is when its git directory was made, if the file system tells.
	Born time.Time
	// History says whether it has any of the commits that the mission recorded.
	History Kinship
}

// A Kinship is what commits tell about two repositories.
type Kinship int

// The kinships.
const (
	NoCommits Kinship = iota // there are none to look for
	Unrelated
	Related
)

// A Likeness says how certain it is that a repository is a mission's. A greater value is more certain.
type Likeness int

// The likenesses.
const (
	Stranger Likeness = iota // it is another repository
	Presumed                 // it is at the mission's path, and nothing speaks against it
	Kin                      // it has the mission's commits
	Copy                     // it has the mission's CopyMark
	Original                 // it has the mission's Mark
)

// Likeness compares s with m's repository.
func (m Mission) Likeness(s Sighting) Likeness {
	id, inPlace := m.Identity, s.Root == m.Repo
	marked := id.Mark != "" && s.Mark != ""
	older := !s.Born.IsZero() && s.Born.Before(m.CreatedAt)
	switch {
	case marked && s.Mark == id.Mark:
		return Original
	case s.Mark != "" && s.Mark == id.CopyMark:
		return Copy
	case !inPlace && (s.Worktree != id.Worktree || marked && older):
		return Stranger // Another work tree, or a clone that lay beside it all along.
	case s.History == Related:
		return Kin
	case inPlace && !marked && (older || s.Born.IsZero() && s.History == NoCommits):
		return Presumed // Its history may have been rewritten and collected.
	}
	return Stranger
}

// MoveTo records that m's repository is now s. Its hash stays.
func (m *Mission) MoveTo(s Sighting) {
	if m.Origin == "" {
		m.Origin = m.Repo
	}
	m.Repo = s.Root
	if s.Mark != m.Identity.Mark {
		m.Identity.CopyMark = s.Mark
	}
}
