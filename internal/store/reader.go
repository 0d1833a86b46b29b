package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// A querier is a database or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// A Reader reads from a [Store], or within a [Tx].
type Reader struct {
	q        querier
	path     string
	presumed *presumptions
}

// collect returns what scan makes of each row of a query.
func collect[T any](
	ctx context.Context, r Reader, scan func(*sql.Rows, *T) error, query string, args ...any,
) ([]T, error) {
	rows, err := r.q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, r.explain(fmt.Errorf("query the store: %w", err))
	}
	defer rows.Close()
	var values []T
	for rows.Next() {
		var value T
		if err := scan(rows, &value); err != nil {
			return nil, r.damaged(err)
		}
		values = append(values, value)
	}
	return values, r.explain(rows.Err())
}

// column returns the only column of a query.
func column[T any](ctx context.Context, r Reader, query string, args ...any) ([]T, error) {
	return collect(ctx, r, func(rows *sql.Rows, value *T) error { return rows.Scan(value) }, query, args...)
}

// docsPerGoroutine is the number of documents that makes another goroutine worthwhile.
const docsPerGoroutine = 16

// decodeEach calls decode for each of n documents. Decoding takes longer than the query, so a long list is
// decoded in parallel.
func (r Reader) decodeEach(n int, decode func(i int) error) error {
	shares := min(n/docsPerGoroutine+1, runtime.GOMAXPROCS(0))
	decodeShare := func(share int) error {
		for i := share; i < n; i += shares {
			if err := decode(i); err != nil {
				return r.damaged(err)
			}
		}
		return nil
	}
	var helpers errgroup.Group
	for share := 1; share < shares; share++ {
		helpers.Go(func() error { return decodeShare(share) })
	}
	return errors.Join(decodeShare(0), helpers.Wait())
}

// docs decodes the only column of a query as JSON.
func docs[T any](ctx context.Context, r Reader, query string, args ...any) ([]T, error) {
	texts, err := column[[]byte](ctx, r, query, args...)
	if err != nil || len(texts) == 0 {
		return nil, err
	}
	values := make([]T, len(texts))
	return values, r.decodeEach(len(texts), func(i int) error { return json.Unmarshal(texts[i], &values[i]) })
}

// doc is like docs for at most one row. Without one it returns missing.
func doc[T any](ctx context.Context, r Reader, missing error, query string, args ...any) (value T, err error) {
	values, err := docs[T](ctx, r, query, args...)
	if err != nil {
		return value, err
	}
	if len(values) == 0 {
		return value, missing
	}
	return values[0], nil
}

// put runs a statement whose first parameter is value as JSON.
func put[T any](ctx context.Context, tx *Tx, statement string, value T, args ...any) error {
	doc, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encode %T: %w", value, err)
	}
	if _, err := tx.tx.ExecContext(ctx, statement, append([]any{string(doc)}, args...)...); err != nil {
		return fmt.Errorf("store %T: %w", value, err)
	}
	return nil
}
