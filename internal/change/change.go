// Package change describes snapshots and the differences between them, and
// classifies paths by their names. It does no I/O.
package change

// A Tree identifies a snapshot: it is the id of a git tree in a project's
// object store. All evidence is keyed by it.
type Tree string

// Short abbreviates t for display.
func (t Tree) Short() string { return string(t[:min(len(t), 10)]) }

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
