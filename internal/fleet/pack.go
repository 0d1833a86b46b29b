package fleet

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"time"

	"gocloud.dev/blob"

	"remit/internal/change"
	"remit/internal/fault"
	"remit/internal/workspace"
)

const (
	// maxBasePack bounds what a worker takes in. A base has no limit of its own.
	maxBasePack = 16 << 30
	// maxChangePack leaves room for the directories of the largest change.
	maxChangePack = change.MaxBytes + 64<<20
	// changeTimeout bounds its way to or from the bucket, which no stop interrupts.
	changeTimeout = 10 * time.Minute
)

// A packID is the SHA-256 of a git pack.
type packID string

func (id packID) key() string { return "packs/" + string(id) }

// A treePack brings trees of one of the submitter's repositories.
type treePack struct {
	Repo  string
	Trees []change.Tree
	Pack  packID
}

// send puts trees in the bucket, for a receiver that has those in have.
func (b bucket) send(ctx context.Context, from *workspace.Project, trees, have []change.Tree) (packID, error) {
	spool, err := newSpool()
	if err != nil {
		return "", err
	}
	defer spool.Close()
	sum := sha256.New()
	if err := from.Export(ctx, io.MultiWriter(spool, sum), trees, have); err != nil {
		return "", err
	}
	id := packID(hex.EncodeToString(sum.Sum(nil)))
	if there, _ := b.Exists(ctx, id.key()); there {
		return id, nil
	}
	err = retryBriefly(ctx, func() error {
		if _, err := spool.Seek(0, io.SeekStart); err != nil {
			return err
		}
		return b.Upload(ctx, id.key(), spool, &blob.WriterOptions{ContentType: "application/x-git-packed-objects"})
	})
	if err != nil {
		return "", outage("store a pack", err)
	}
	return id, nil
}

// receive stores a pack of at most limit bytes, and proves that it brought trees.
func (b bucket) receive(ctx context.Context, into *workspace.Project, id packID, trees []change.Tree, limit int64) error {
	r, err := b.open(ctx, id.key())
	if err != nil {
		return outage("return a pack", err)
	}
	defer r.Close()
	if r.Size() > limit {
		return fault.New(fault.TooLarge, "pack %.12s has %d bytes, and the limit is %d", id, r.Size(), limit).WithHint("have git ignore large files")
	}
	spool, err := newSpool()
	if err != nil {
		return err
	}
	defer spool.Close()
	sum := sha256.New()
	size, err := io.Copy(io.MultiWriter(spool, sum), io.LimitReader(r, limit))
	if err != nil {
		return outage("return a pack", err)
	}
	if packID(hex.EncodeToString(sum.Sum(nil))) != id {
		return fault.New(fault.Unavailable, "a pack in the bucket does not match its hash").WithHint("delete %s there, and revise the job", id.key())
	}
	return into.Import(ctx, io.NewSectionReader(spool, 0, size), trees)
}

// newSpool returns a file without a name, which no crash can leave behind.
func newSpool() (*os.File, error) {
	f, err := os.CreateTemp("", "remit-pack-")
	if err == nil {
		err = os.Remove(f.Name())
	}
	if err != nil {
		return nil, fmt.Errorf("spool a pack: %w", err)
	}
	return f, nil
}
