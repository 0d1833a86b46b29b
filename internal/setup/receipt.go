// Package setup keeps track of what a recipe has done in a workspace, and of
// what it has downloaded. The runner is what runs its commands.
//
// A recipe runs in both of a coding job's workspaces. Before each later turn and set
// of checks it is skipped only if the job has a [Receipt] there with the same
// [Identity], and the recipe's own check passes. A recipe that fails gets no receipt.
package setup

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"remit/internal/atomicfile"
	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/workspace"
)

// An Identity is the hash of all that a recipe's result depends on.
type Identity string

// Identify returns the identity of a recipe under a profile, given the digest
// of its lockfiles and inputs, and the path at which it sees the workspace.
func Identify(recipe contract.Recipe, profile, inputs, path string) Identity {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q", recipe.Commands, recipe.Check, profile, inputs, path))
	return Identity(hex.EncodeToString(sum[:]))
}

// A Receipt says that a recipe succeeded for one job in one workspace.
// It holds hashes and paths, and so no secret.
type Receipt struct {
	Job      job.ID   `json:"job"`
	Identity Identity `json:"identity"`
	// Left lists the topmost paths that the recipe left behind. Output lists the ones among them that
	// are not ignored, and would otherwise enter a snapshot.
	Left   []change.Path `json:"left,omitempty"`
	Output []change.Path `json:"output,omitempty"`
}

// Keeps reports whether p is part of what the recipe left behind, and so must survive a sync.
func (r Receipt) Keeps(p change.Path) bool { return slices.ContainsFunc(r.Left, p.Within) }

// Wrote reports whether p is the recipe's output, and so must be left out of snapshots.
func (r Receipt) Wrote(p change.Path) bool { return slices.ContainsFunc(r.Output, p.Within) }

// A State is the directory that holds one workspace's receipt, and the notes that go with it.
// It moves with the workspace, and no worker can reach it.
type State string

func (s State) receipt() string { return filepath.Join(string(s), "receipt.json") }

func (s State) marker() string { return filepath.Join(string(s), "setup-unfinished") }

// Receipt returns the given job's receipt, or else the zero one.
func (s State) Receipt(id job.ID) Receipt {
	if r := s.Latest(); r.Job == id {
		return r
	}
	return Receipt{}
}

// Latest returns the workspace's receipt, whichever job's it is.
func (s State) Latest() Receipt {
	var r Receipt
	if data, err := os.ReadFile(s.receipt()); err != nil || json.Unmarshal(data, &r) != nil {
		return Receipt{}
	}
	return r
}

// Begin voids the receipt, and marks the workspace as unfinished until
// [State.Finish] or [State.Clear].
func (s State) Begin() error {
	return errors.Join(os.WriteFile(s.marker(), nil, 0o600), s.void())
}

func (s State) void() error {
	return errors.Join(os.RemoveAll(s.receipt()), os.RemoveAll(s.inventory()), workspace.RemoveAll(s.home()))
}

// Unfinished reports whether a recipe began and did not finish. The workspace may then hold output
// that no receipt lists, which would be mistaken for the builder's work.
func (s State) Unfinished() bool {
	_, err := os.Lstat(s.marker())
	return err == nil
}

// Finish writes the receipt of a recipe that has succeeded.
func (s State) Finish(r Receipt) error {
	if err := atomicfile.Write(s.receipt(), func(w io.Writer) error { return json.NewEncoder(w).Encode(r) }); err != nil {
		return fmt.Errorf("write the setup's receipt: %w", err)
	}
	return os.RemoveAll(s.marker())
}

// Clear forgets the recipe's work and the lent paths. It is for a workspace that has been emptied.
func (s State) Clear() error {
	return errors.Join(s.void(), s.Note(Lent, nil), os.RemoveAll(s.marker()))
}

// A List names paths of a workspace that are Remit's or the user's, and no part of any change.
type List string

// The lists.
const (
	// Copied lists the paths that were copied in because a profile asks for them.
	Copied List = "copied.json"
	// Lent lists the paths at which a sandbox shows files of the user's, until the step ends.
	Lent List = "lent.json"
)

// Note replaces the content of a list with paths.
func (s State) Note(l List, paths []change.Path) error {
	file := filepath.Join(string(s), string(l))
	if len(paths) == 0 {
		return os.RemoveAll(file)
	}
	return atomicfile.Write(file, func(w io.Writer) error { return json.NewEncoder(w).Encode(paths) })
}

// Noted returns the content of a list.
func (s State) Noted(l List) (paths []change.Path) {
	if data, err := os.ReadFile(filepath.Join(string(s), string(l))); err == nil {
		_ = json.Unmarshal(data, &paths) // The file is written atomically, so it is never partial.
	}
	return paths
}
