package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"remit/internal/atomicfile"
	"remit/internal/change"
	"remit/internal/git"
)

// refsDir holds each [git.Likeness] of the source, under its hash.
const refsDir = "refs"

// history records the source's refs, and returns where a workspace finds them and
// its commits. SHA-256 cannot be mixed with the store's SHA-1, and so has no commits.
func (p *Project) history(src Source, commit git.ID, like git.Likeness, settings git.Settings) (change.History, error) {
	like.Config = settings.Likeness
	text, err := json.Marshal(like)
	if err != nil {
		return change.History{}, err
	}
	sum := sha256.Sum256(text)
	h := change.History{Refs: hex.EncodeToString(sum[:8])}
	if commit.IsSHA1() {
		h.Objects, h.Commit = filepath.Join(src.CommonDir, "objects"), string(commit)
	}
	if shallow := filepath.Join(src.CommonDir, "shallow"); commit.IsSHA1() && exists(shallow) {
		h.Shallow = shallow
	}
	// It is written even if it is there: that mends it, and its age protects it.
	return h, atomicfile.Write(p.path(refsDir, h.Refs), func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	})
}

// likeness returns what h recorded, which for a job of another machine or of the first release is nothing.
func (p *Project) likeness(h change.History) git.Likeness {
	var like git.Likeness
	if text, err := os.ReadFile(p.path(refsDir, h.Refs)); err != nil || json.Unmarshal(text, &like) != nil {
		return git.Likeness{}
	}
	return like
}

// PruneRefs deletes each record of refs that is neither recent nor named in keep.
func (p *Project) PruneRefs(keep []change.History) error {
	records, err := p.list(refsDir)
	for _, record := range records {
		kept := slices.ContainsFunc(keep, func(h change.History) bool { return h.Refs == record.Name() })
		if info, failed := record.Info(); failed == nil && !kept && time.Since(info.ModTime()) > captureGrace {
			err = errors.Join(err, os.Remove(p.path(refsDir, record.Name())))
		}
	}
	return err
}
