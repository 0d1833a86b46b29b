package workspace

import (
	"cmp"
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
	"remit/internal/fault"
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
	return h, p.writeRecord(h.Refs, text)
}

// likeness returns what h recorded, which for a job of another machine or of the first release is nothing.
func (p *Project) likeness(h change.History) (like git.Likeness, err error) {
	if h.Refs == "" {
		return like, nil
	}
	text, err := os.ReadFile(p.path(refsDir, h.Refs))
	if err = cmp.Or(err, json.Unmarshal(text, &like)); err != nil {
		// Without them, a check that compares with a branch could pass for want of it.
		return like, fault.New(fault.Unavailable, "the record of the repository's branches and tags is damaged: %w", err).
			WithHint("start a new job; remit diff still has this one's work")
	}
	return like, nil
}

// shareRefs gives p the records of another project.
func (p *Project) shareRefs(from *Project) error {
	records, err := from.list(refsDir)
	for _, record := range records {
		text, failed := os.ReadFile(from.path(refsDir, record.Name()))
		if failed == nil {
			failed = p.writeRecord(record.Name(), text)
		}
		err = errors.Join(err, unlessAbsent(failed))
	}
	return err
}

func (p *Project) writeRecord(name string, text []byte) error {
	return atomicfile.Write(p.path(refsDir, name), func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	})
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
