// Package store keeps missions, leases, jobs and the audit chain in one SQLite
// database, which any number of processes share.
//
// It keeps what it is given, and decides nothing: jobs change through package engine.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"remit/internal/fault"
	"remit/internal/job"
)

// busyTimeout is how long a process waits for another's transaction.
const busyTimeout = time.Minute

// A Store is an open database. It is safe for concurrent use.
type Store struct {
	Reader
	db *sql.DB
	// writing queues this process's writers, which SQLite would make poll.
	writing        sync.Mutex
	drawsOnReserve atomic.Bool
	// readOnly, if set, is the error of every update.
	readOnly error
}

// Open opens the database at path, and creates it if need be. One from a newer
// Remit is refused, and not altered. For an older one, see [Store.Upgrade].
// In a directory that cannot be written, the store is [Store.ReadOnly].
func Open(ctx context.Context, path string) (*Store, error) {
	if refusal := RequireWritable(filepath.Dir(path)); refusal != nil {
		return openReadOnly(ctx, path, refusal)
	}
	if err := create(path); err != nil {
		return nil, fault.New(fault.Unavailable, "cannot write to Remit's data directory: %w", err).
			WithHint("free some space or mend its permissions, or set REMIT_HOME to another directory")
	}
	db := connect(path, url.Values{
		"_txlock": {"immediate"},
		"_pragma": {fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds()), "synchronous(FULL)", "foreign_keys(ON)"},
	})
	db.SetMaxOpenConns(4)
	s := &Store{Reader: Reader{q: db, path: path}, db: db}
	if err := s.initialise(ctx); err != nil {
		return nil, errors.Join(s.explain(err), db.Close())
	}
	return s, nil
}

// create makes the file if it is missing, so that it is the owner's alone.
func create(path string) error {
	// Closing any descriptor of an open database would drop SQLite's locks.
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return f.Close()
}

// Close closes the database.
func (s *Store) Close() error { return s.db.Close() }

// A Tx is a write transaction. Its reads see its writes.
type Tx struct {
	Reader
	// Now is the time of everything in the transaction.
	Now time.Time

	tx *sql.Tx
	// version is the format of the database.
	version int
	// toWake holds the supervisors to wake after the commit.
	toWake map[job.SupervisorID]bool
}

// Update runs change in a transaction, which is durable if it returns nil
// and undone otherwise.
func (s *Store) Update(ctx context.Context, change func(*Tx) error) error {
	if s.ReadOnly() {
		return s.readOnly
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	s.drawOnReserve()
	sqlTx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return s.explain(err)
	}
	defer sqlTx.Rollback() //nolint:errcheck // It does nothing after a commit, and follows a better error otherwise.

	tx := &Tx{
		Reader: Reader{q: sqlTx, path: s.path}, tx: sqlTx, Now: time.Now().UTC().Round(0),
		toWake: map[job.SupervisorID]bool{},
	}
	// A later release may have migrated it since it was opened.
	if tx.version, err = tx.format(ctx); err != nil {
		return s.explain(err)
	}
	if err := change(tx); err != nil {
		return s.explain(err)
	}
	if err := sqlTx.Commit(); err != nil {
		return s.explain(err)
	}
	s.announce(tx.toWake)
	return nil
}

// snapshot returns a querier that sees no later commit, until end is called.
func (s *Store) snapshot(ctx context.Context) (q querier, end func() error, err error) {
	if s.ReadOnly() { // Each of its connections is a snapshot already.
		conn, err := s.db.Conn(ctx)
		return conn, conn.Close, err
	}
	tx, err := s.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	return tx, tx.Rollback, err
}

// explain adds a cause and a hint to those failures of SQLite that a user can do something about.
func (r Reader) explain(err error) error {
	if _, worded := errors.AsType[*fault.Error](err); worded {
		return err
	}
	switch resultCode(err) {
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN:
		return fault.New(fault.Unavailable, "cannot write to %s: %w", r.path, err).
			WithHint("check that its disk has space and that you may write there; what was stored before is whole")
	case sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT:
		return r.damaged(err)
	case sqlite3.SQLITE_BUSY:
		return fault.New(fault.Unavailable, "%s is locked: %w", r.path, err).
			WithHint("resume or end the process that holds it, then try again")
	}
	return err
}

// resultCode returns the primary SQLite result code within err, or 0.
func resultCode(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

// Wake has a supervisor look at its jobs once tx is committed.
func (tx *Tx) Wake(id job.SupervisorID) { tx.toWake[id] = true }

// Peek lets read look at the database at path as it is. It never creates,
// migrates or writes one, and fails rather than wait long for a lock.
func Peek(ctx context.Context, path string, read func(Reader) error) error {
	if refusal := RequireWritable(filepath.Dir(path)); refusal != nil {
		s, err := openReadOnly(ctx, path, refusal)
		if err != nil {
			return err
		}
		defer s.Close()
		return read(s.Reader)
	}
	// With mode=ro SQLite would leave its -wal and -shm files behind.
	db := connect(path, url.Values{"mode": {"rw"}, "_pragma": {"busy_timeout(200)", "query_only(ON)"}})
	defer db.Close()
	r := Reader{q: db, path: path}
	if err := db.PingContext(ctx); err != nil {
		return r.explain(fmt.Errorf("open %s: %w", path, err))
	}
	return read(r)
}
