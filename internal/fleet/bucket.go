package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"time"

	"gocloud.dev/blob"
	_ "gocloud.dev/blob/fileblob" // file://
	_ "gocloud.dev/blob/s3blob"   // s3://
	"gocloud.dev/gcerrors"

	"remit/internal/config"
	"remit/internal/fault"
)

// maxDocument bounds the size of every object except a pack.
const maxDocument = 64 << 20

// A bucket is the part of the shared storage that belongs to one namespace.
type bucket struct {
	*blob.Bucket
	// timeout bounds each listing, and the transfer of each object except a pack.
	timeout time.Duration
}

// outage returns the error for a bucket that failed to do what, or nil if cause is nil.
func outage(what string, cause error) error {
	if cause == nil {
		return nil
	}
	return fault.New(fault.Unavailable, "%w to %s: %w", errBucket, what, cause).
		WithHint("see that it is up, and check its login")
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
		// Without this, the SDK prints a line for each object that has no checksum in the store.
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

// get reads the object. If there is none, [absent] is true of the error.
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

// retryLimit is how long a failing read or write is retried before the job's step fails.
const retryLimit = 5 * time.Second

// retryBriefly calls try until the bucket answers or [retryLimit] has passed. try must read or write
// one whole object, which is always safe to repeat.
func retryBriefly(ctx context.Context, try func() error) error {
	began := time.Now()
	for {
		err := try()
		if err == nil || absent(err) || time.Since(began) > retryLimit || !pause(ctx, pollInterval) {
			return err
		}
	}
}

func absent(err error) bool { return gcerrors.Code(err) == gcerrors.NotFound }

// list returns the objects whose keys begin with prefix.
func (b bucket) list(ctx context.Context, prefix string) (objects []*blob.ListObject, err error) {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	it := b.List(&blob.ListOptions{Prefix: prefix})
	for {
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

// sweep deletes a seat's objects. It ignores failures, since nothing reads those objects again.
func (b bucket) sweep(ctx context.Context, id seatID) {
	objects, _ := b.list(ctx, id.prefix())
	for _, object := range objects {
		_ = b.Delete(ctx, object.Key)
	}
}
