package fleet

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"time"

	"gocloud.dev/blob"
	_ "gocloud.dev/blob/fileblob" // file://
	_ "gocloud.dev/blob/s3blob"   // s3://
	"gocloud.dev/gcerrors"

	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/fault"
	"remit/internal/workspace"
)

// maxDocument bounds any one object but a pack.
const maxDocument = 64 << 20

// A bucket is the part of the shared storage that belongs to one namespace.
type bucket struct {
	*blob.Bucket
	// timeout bounds a listing, and the transfer of any one object but a pack.
	timeout time.Duration
}

// outage returns the error of a bucket that failed to do something, or nil
// without a cause.
func outage(what string, cause error) error {
	if cause == nil {
		return nil
	}
	return fault.New(fault.Unavailable, "%w to %s: %w", errBucket, what, cause).WithHint("see that it is up, and check its login")
}

func openBucket(ctx context.Context, settings config.Fleet) (bucket, error) {
	b, err := openURL(ctx, settings.Bucket)
	if err != nil {
		return bucket{}, fault.New(fault.Unavailable, "there is no bucket to use at %s: %w", settings.Bucket, err).
			WithHint("create it, check its login, or correct fleet.bucket in the user config")
	}
	return bucket{blob.PrefixedBucket(b, settings.Namespace+"/"), settings.LostAfter.Std()}, nil
}

func openURL(ctx context.Context, address string) (*blob.Bucket, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	query := u.Query()
	if u.Scheme == "file" {
		// An object must appear whole, by a rename within its file system.
		query.Set("no_tmp_dir", "true")
		query.Set("metadata", "skip")
	} else {
		// Or the SDK prints a line for each object that a store has no checksum of.
		query.Set("response_checksum_validation", "when_required")
	}
	u.RawQuery = query.Encode()
	b, err := blob.OpenBucket(ctx, u.String())
	if err != nil {
		return nil, err
	}
	if ok, err := b.IsAccessible(ctx); !ok {
		b.Close()
		return nil, cmp.Or(err, errors.New("it does not exist"))
	}
	return b, nil
}

// A key names an object that holds a T as JSON.
type key[T any] string

func (k key[T]) put(ctx context.Context, b bucket, value T) error {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return outage("store an object", retryBriefly(ctx, func() error {
		return b.WriteAll(ctx, string(k), data, &blob.WriterOptions{ContentType: "application/json"})
	}))
}

// get returns an error for which [absent] is true if there is no such object.
func (k key[T]) get(ctx context.Context, b bucket) (value T, err error) {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	r, err := b.open(ctx, string(k))
	if err == nil {
		defer r.Close()
		err = json.NewDecoder(io.LimitReader(r, maxDocument)).Decode(&value)
	}
	return value, outage("return an object", err)
}

func (b bucket) open(ctx context.Context, name string) (r *blob.Reader, err error) {
	err = retryBriefly(ctx, func() error {
		r, err = b.NewReader(ctx, name, nil)
		return err
	})
	return r, err
}

// patience is how long a bucket may fail before that costs a job its step.
const patience = 5 * time.Second

// retryBriefly repeats a read or a write of one object, which is always safe,
// until the bucket answers or its time is up.
func retryBriefly(ctx context.Context, try func() error) error {
	for began := time.Now(); ; {
		if err := try(); err == nil || absent(err) || time.Since(began) > patience || !pause(ctx, pollInterval) {
			return err
		}
	}
}

func absent(err error) bool { return gcerrors.Code(err) == gcerrors.NotFound }

// list returns the objects whose keys begin with prefix.
func (b bucket) list(ctx context.Context, prefix string) (objects []*blob.ListObject, err error) {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	for it := b.List(&blob.ListOptions{Prefix: prefix}); ; {
		object, err := it.Next(ctx)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, outage("list its objects", err)
		}
		objects = append(objects, object)
	}
}

// sweep deletes what it can of a seat's objects. Nothing reads the rest.
func (b bucket) sweep(ctx context.Context, id seatID) {
	objects, _ := b.list(ctx, id.prefix())
	for _, object := range objects {
		_ = b.Delete(ctx, object.Key)
	}
}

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
	spool, got, err := newSpool(func(w io.Writer) error {
		_, err := io.Copy(w, io.LimitReader(r, limit))
		return outage("return a pack", err)
	})
	if err != nil {
		return err
	}
	defer spool.Close()
	if got != id {
		return fault.New(fault.Unavailable, "a pack in the bucket does not match its hash").WithHint("delete %s there, and revise the job", id.key())
	}
	return into.Import(ctx, io.NewSectionReader(spool, 0, limit), trees)
}

// newSpool returns the pack that write makes, and its id. The file has no name,
// so no crash can leave it behind.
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
