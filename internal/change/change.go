// Package change describes snapshots and the differences between them, and
// classifies paths by their names. It does no I/O.
package change

import "remit/internal/lists"

// A Tree identifies a snapshot: it is the id of a git tree in a project's
// object store. All evidence is keyed by it.
type Tree string

// Short abbreviates t for display.
func (t Tree) Short() string { return string(t[:min(len(t), 10)]) }

// A Branch is the name of a git branch, without refs/heads/.
type Branch string

// A Status says what happened to a path.
type Status string

// A change of mode or of type is [Modified].
const (
	Added    Status = "added"
	Modified Status = "modified"
	Deleted  Status = "deleted"
	Renamed  Status = "renamed"
)

// A File is one changed path.
type File struct {
	Path   Path   `json:"path"`
	Status Status `json:"status"`
	// From is the old path of a renamed file.
	From Path `json:"from,omitempty"`
}

// Paths lists every path that files touch. Both ends of a rename count.
func Paths(files []File) []Path {
	paths := make([]Path, 0, len(files))
	for _, f := range files {
		if f.From != "" {
			paths = append(paths, f.From)
		}
		paths = append(paths, f.Path)
	}
	return paths
}

// The largest change that Remit takes.
const (
	MaxFiles = 10_000
	MaxBytes = 256 << 20
)

// A Base is what a job starts from.
type Base struct {
	Tree Tree `json:"tree"`
	// Commit is HEAD or the revision asked for, and empty if there is no commit.
	Commit string `json:"commit,omitempty"`
	// Nested lists submodules, initialised or not, and nested repositories.
	// Tree holds their files as plain files.
	Nested []Path `json:"nested,omitempty"`
	// Withheld lists the untracked files that were left out on request.
	Withheld []Path  `json:"withheld,omitempty"`
	History  History `json:"history,omitzero"`
	// Excludes holds the user's ignore rules from outside the work tree.
	Excludes string `json:"excludes,omitempty"`
}

// Abridge cuts b's list of withheld files to what is worth storing. A home directory may have any number.
func (b *Base) Abridge() {
	const most = 100
	b.Withheld = b.Withheld[:min(len(b.Withheld), most)]
}

// A History says where a workspace may borrow the commits that led to its base.
// The zero History borrows nothing.
type History struct {
	Objects string `json:"objects,omitempty"`
	Commit  string `json:"commit,omitempty"`
	// Shallow is the file that lists where a shallow clone's history ends.
	Shallow string `json:"shallow,omitempty"`
	// Refs names the project's record of the branches and tags as they were.
	Refs string `json:"refs,omitempty"`
}

// A Snapshot is what a workspace held, and what was left out of it.
type Snapshot struct {
	Tree Tree `json:"tree"`
	// Withheld lists the new files that were kept out for their names.
	Withheld []Path `json:"withheld,omitempty"`
	// Skipped lists what git cannot hold: FIFOs, sockets, nested .git
	// directories and forbidden names.
	Skipped []Path `json:"skipped,omitempty"`
	// Ignored lists the topmost new paths that ignore rules left out, and
	// MoreIgnored counts those that it has no room for.
	Ignored     []Path `json:"ignored,omitempty"`
	MoreIgnored int    `json:"more_ignored,omitempty"`
	// IgnoredBy lists the new or edited .gitignore files whose rules did so.
	IgnoredBy []Path `json:"ignored_by,omitempty"`
	// Moved lists the tracked files that are in Tree only because they were moved:
	// a new file at such a path would be ignored or withheld.
	Moved []File `json:"moved,omitempty"`
	// Leaks lists the files to which a credential of another machine was added while the workspace was
	// there. Only that machine can detect them.
	Leaks []Path `json:"leaks,omitempty"`
	// Sightings says where in those files each credential is, and where it came from. It is not stored.
	Sightings []Sighting `json:"sightings,omitempty"`
}

// MaxIgnored is the most ignored paths that a snapshot lists.
const MaxIgnored = 100

// SetIgnored records what ignore rules left out, as far as there is room.
func (s *Snapshot) SetIgnored(paths, by []Path) {
	s.Ignored = paths[:min(len(paths), MaxIgnored)]
	s.IgnoredBy = by[:min(len(by), MaxIgnored)]
	s.MoreIgnored = len(paths) - len(s.Ignored)
}

// BriefIgnored names the first few ignored paths, and counts all the rest.
func (s Snapshot) BriefIgnored() string {
	return lists.BriefOf(lists.Map(s.Ignored, Path.Display), len(s.Ignored)+s.MoreIgnored)
}

// A Sighting is a credential in a file of a snapshot.
type Sighting struct {
	Path Path `json:"path"`
	// Start and End are the offsets of its bytes.
	Start int `json:"start"`
	End   int `json:"end"`
	// Source names the variable or the file that it came from.
	Source string `json:"source"`
}

// A Plan says how to write a change into the work tree. It is the journal of
// an apply: after a crash, the plan from Before to After finishes the work.
type Plan struct {
	// Before is the base, with the change's paths as they are in the work tree.
	Before Tree `json:"before"`
	// After is Before with the change merged in.
	After Tree `json:"after"`
	// Merged says that After holds edits of the user's besides the change.
	Merged bool `json:"merged"`
}
