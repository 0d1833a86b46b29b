package store

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"time"
)

// idleTicks is how many intervals [Store.Await] goes without a look.
const idleTicks = 10

// Await calls look until it is done or fails, or ctx ends: at once, then within
// interval of each transaction by any process, and every ten intervals for
// what time alone changes.
func (s *Store) Await(ctx context.Context, interval time.Duration, look func() (done bool, err error)) error {
	tick := time.NewTicker(interval)
	defer tick.Stop()
	var seen int64
	var looked time.Time
	for {
		version, err := s.watch.version(s.db)
		if err != nil {
			return s.explain(err)
		}
		if version != seen || time.Since(looked) >= idleTicks*interval {
			seen, looked = version, time.Now()
			if done, err := look(); done || err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-tick.C:
		}
	}
}

// A watch tells cheaply whether the database has changed. SQLite counts only
// the commits of other connections, so it has one of its own.
type watch struct {
	mu   sync.Mutex
	conn *sql.Conn
}

func (w *watch) version(db *sql.DB) (version int64, err error) {
	// A cancelled query would cost every waiter the connection.
	ctx := context.Background()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.conn == nil {
		if w.conn, err = db.Conn(ctx); err != nil {
			return 0, fmt.Errorf("watch the store: %w", err)
		}
	}
	if err := w.conn.QueryRowContext(ctx, "PRAGMA data_version").Scan(&version); err != nil {
		return 0, fmt.Errorf("watch the store: %w", err)
	}
	return version, nil
}

func (w *watch) close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.conn == nil {
		return nil
	}
	return w.conn.Close()
}
