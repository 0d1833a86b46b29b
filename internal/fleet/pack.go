package fleet

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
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
	// changeTimeout bounds the transfer of a change's pack, which stopping the job does not interrupt.
	changeTimeout = 10 * time.Minute
)

// A packID is the SHA-256 of a git pack.
type packID string

func (id packID) key() string { return "packs/" + string(id) }

// A treePack names a pack in the bucket, and the trees that it holds of one of the submitter's repositories.
type treePack struct {
	Repo  string
	Trees []change.Tree
	Pack  packID
}

// send puts trees in the bucket, for a receiver that has those in have.
func (b bucket) send(ctx context.Context, from *workspace.Project, trees, have []change.Tree) (packID, error) {
	spool, id, err := newSpool(func(w io.Writer) error { return from.Export(ctx, w, trees, have) })
	if err != nil {
		return "", err
	}
	defer spool.Close()
	if there, _ := b.Exists(ctx, id.key()); there {
		return id, nil
	}
	err = retryBriefly(ctx, func() error {
		if _, err := spool.Seek(0, io.SeekStart); err != nil {
			return err
		}
		return b.Upload(ctx, id.key(), spool, &blob.WriterOptions{ContentType: "application/x-git-packed-objects"})
	})
	return id, outage("store a pack", err)
}

// receive imports a pack of at most limit bytes into a project, and checks that it contains trees.
func (b bucket) receive(
	ctx context.Context, into *workspace.Project, id packID, trees []change.Tree, limit int64,
) error {
	r, err := b.open(ctx, id.key())
	if err != nil {
		return outage("return a pack", err)
	}
	defer r.Close()
	if r.Size() > limit {
		return fault.New(fault.TooLarge, "pack %.12s has %d bytes, and the limit is %d", id, r.Size(), limit).
			WithHint("have git ignore large files")
	}
	spool, got, err := newSpool(func(w io.Writer) error {
		_, err := io.Copy(w, io.LimitReader(r, limit))
		return outage("return a pack", err)
	})
	if err != nil {
		return err
	}
	defer spool.Close()
	if got != id {
		return fault.New(fault.Unavailable, "a pack in the bucket does not match its hash").
			WithHint("delete %s there, and revise the job", id.key())
	}
	return into.Import(ctx, io.NewSectionReader(spool, 0, limit), trees)
}

// newSpool stores the pack that write produces in a temporary file, and returns the file and the
// pack's id. The file is unlinked at once, so that a crash cannot leave it behind.
func newSpool(write func(io.Writer) error) (*os.File, packID, error) {
	f, err := os.CreateTemp("", "remit-pack-")
	if err != nil {
		return nil, "", fmt.Errorf("spool a pack: %w", err)
	}
	sum := sha256.New()
	if err := errors.Join(os.Remove(f.Name()), write(io.MultiWriter(f, sum))); err != nil {
		f.Close()
		return nil, "", err
	}
	return f, packID(hex.EncodeToString(sum.Sum(nil))), nil
}
