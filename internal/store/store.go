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
	db   *sql.DB
	path string
	// writing queues this process's writers, which SQLite would make poll.
	writing sync.Mutex
}

// Open opens the database at path, and creates it if need be. One from a newer
// Remit is refused, and not altered. For an older one, see [Store.Upgrade].
func Open(ctx context.Context, path string) (*Store, error) {
	if err := create(path); err != nil {
		return nil, fault.New(fault.Unavailable, "cannot write to Remit's data directory: %w", err).
			WithHint("free some space or mend its permissions, or set REMIT_HOME to another directory")
	}
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: url.Values{
		"_txlock": {"immediate"},
		"_pragma": {fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds()), "synchronous(FULL)", "foreign_keys(ON)"},
	}.Encode()}
	db, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	db.SetMaxOpenConns(4)
	s := &Store{Reader: Reader{db}, db: db, path: path}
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
	// concerned holds the supervisors to wake after the commit.
	concerned map[job.SupervisorID]bool
}

// Update runs change in a transaction, which is durable if it returns nil
// and undone otherwise.
func (s *Store) Update(ctx context.Context, change func(*Tx) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	sqlTx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return s.explain(err)
	}
	defer sqlTx.Rollback() //nolint:errcheck // It does nothing after a commit, and follows a better error otherwise.

	tx := &Tx{Reader: Reader{sqlTx}, tx: sqlTx, Now: time.Now().UTC().Round(0), concerned: map[job.SupervisorID]bool{}}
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
	s.announce(tx.concerned)
	return nil
}

// explain words the failures of SQLite that a user can do something about.
func (s *Store) explain(err error) error {
	switch resultCode(err) {
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN:
		return fault.New(fault.Unavailable, "cannot write to %s: %w", s.path, err).
			WithHint("check that its disk has space and that you may write there; what was stored before is whole")
	case sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT:
		return fault.New(fault.Unavailable, "%s is damaged: %w", s.path, err).
			WithHint("restore it from a backup, or move it away to start afresh; each job's ledger holds its diff")
	case sqlite3.SQLITE_BUSY:
		return fault.New(fault.Unavailable, "%s has been locked for %s", s.path, busyTimeout).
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
func (tx *Tx) Wake(id job.SupervisorID) { tx.concerned[id] = true }

// Peek lets read look at the database at path as it is. It never creates,
// migrates or writes one, and fails rather than wait long for a lock.
func Peek(ctx context.Context, path string, read func(Reader) error) error {
	// With mode=ro SQLite would leave its -wal and -shm files behind.
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: url.Values{
		"mode":    {"rw"},
		"_pragma": {"busy_timeout(200)", "query_only(ON)"},
	}.Encode()}
	db, err := sql.Open("sqlite", dsn.String())
	if err == nil {
		defer db.Close()
		err = db.PingContext(ctx)
	}
	if err != nil {
		return fmt.Errorf("open %s: %w", path, err)
	}
	return read(Reader{db})
}
