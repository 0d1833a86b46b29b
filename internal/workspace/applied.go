package workspace

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"os"
	"time"

	"remit/internal/atomicfile"
	"remit/internal/change"
	"remit/internal/git"
)

// appliedDir holds an [Applied] for each recent apply, and keepApplied is how long each is kept.
const (
	appliedDir  = "applied"
	keepApplied = 24 * time.Hour
)

// Applied is what one apply set out to write to a work tree.
type Applied struct {
	Root string `json:"root"`
	// Blobs has the new content of each path, which is empty for a deletion.
	Blobs map[change.Path]git.ID `json:"blobs"`
}

// noteApply records deltas before they are written, and forgets old applies.
func (p *Project) noteApply(src Source, deltas []git.Delta) error {
	earlier, err := p.list(appliedDir)
	for _, e := range earlier {
		if info, failed := e.Info(); failed == nil && time.Since(info.ModTime()) > keepApplied {
			err = errors.Join(err, os.Remove(p.path(appliedDir, e.Name())))
		}
	}
	applied := Applied{Root: src.Root, Blobs: map[change.Path]git.ID{}}
	for _, d := range deltas {
		applied.Blobs[d.Path] = d.New.ID
	}
	encode := func(w io.Writer) error { return json.NewEncoder(w).Encode(applied) }
	return errors.Join(err, atomicfile.Write(p.path(appliedDir, rand.Text()), encode))
}

// AppliedSince returns the applies that began after since, which must be within the last day. It skips
// any record that it cannot read.
func (p *Project) AppliedSince(since time.Time) (all []Applied) {
	records, _ := p.list(appliedDir)
	for _, e := range records {
		if info, err := e.Info(); err != nil || info.ModTime().Before(since) {
			continue
		}
		var applied Applied
		data, err := os.ReadFile(p.path(appliedDir, e.Name()))
		if err == nil && json.Unmarshal(data, &applied) == nil {
			all = append(all, applied)
		}
	}
	return all
}
