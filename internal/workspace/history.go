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
	"remit/internal/fault"
	"remit/internal/git"
)

// refsDir holds each [git.Metadata] of the source, under its hash.
const refsDir = "refs"

// history records the source's refs, and returns where a workspace finds those refs and the source's
// commits. A SHA-256 repository lends no commits, because its objects cannot be mixed with the
// store's.
func (p *Project) history(
	src Source, commit git.ID, meta git.Metadata, settings git.Settings,
) (change.History, error) {
	meta.Config = settings.MetadataConfig
	text, err := json.Marshal(meta)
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
	// Writing an existing record again repairs any damage, and protects it from PruneRefs for a while.
	return h, p.writeRecord(h.Refs, text)
}

// metadata returns what was recorded for h. That is nothing for a job from another machine, or from
// the first release.
func (p *Project) metadata(h change.History) (meta git.Metadata, err error) {
	if h.Refs == "" {
		return meta, nil
	}
	text, err := os.ReadFile(p.path(refsDir, h.Refs))
	if err == nil {
		err = json.Unmarshal(text, &meta)
	}
	if err != nil {
		// Going on without the refs could let a check pass because the branch it compares with is missing.
		return meta, fault.New(fault.Unavailable, "the record of the repository's branches and tags is damaged: %w", err).
			WithHint("start a new job; remit diff still has this one's work")
	}
	return meta, nil
}

// shareRefs copies another project's records of refs into p.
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
