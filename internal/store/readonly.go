package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"remit/internal/fault"
	"remit/internal/job"
)

// RequireWritable returns an error if this process may not write to the data
// directory dir, or may not create it. It writes nothing.
func RequireWritable(dir string) error {
	err := unix.Access(dir, unix.W_OK)
	for above := dir; errors.Is(err, fs.ErrNotExist) && above != filepath.Dir(above); {
		above = filepath.Dir(above)
		err = unix.Access(above, unix.W_OK)
	}
	if !errors.Is(err, unix.EROFS) && !errors.Is(err, fs.ErrPermission) {
		return nil // Any other trouble shows when the store is opened.
	}
	return fault.New(fault.Unavailable, "Remit's data directory, %s, is read-only here", dir).
		WithHint("an agent in a sandbox should use Remit's MCP tools, whose server runs outside it; " +
			"anyone else can mend that directory's permissions, or set REMIT_HOME to another")
}

// openReadOnly opens a store whose every [Store.Update] returns refusal.
// If there is no database yet, the store is empty and stays so.
func openReadOnly(ctx context.Context, path string, refusal error) (*Store, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return openEmpty(ctx, path, refusal)
	} else if err != nil {
		return nil, err
	}
	db := sql.OpenDB(readOnlyConnector{file})
	db.SetMaxIdleConns(0) // A connection sees the database as it was when it opened.
	s := &Store{Reader: Reader{q: db, path: path, presumed: new(presumptions)}, db: db, readOnly: refusal}
	switch format, err := s.format(ctx); {
	case err != nil:
		return nil, errors.Join(s.explain(err), db.Close())
	case format == 0: // Another process is creating it.
		db.Close()
		return openEmpty(ctx, path, refusal)
	}
	return s, nil
}

func openEmpty(ctx context.Context, path string, refusal error) (*Store, error) {
	db := connect(path, url.Values{"mode": {"memory"}})
	db.SetMaxOpenConns(1) // Each connection would have a database of its own.
	s := &Store{Reader: Reader{q: db, path: path}, db: db}
	if err := s.initialise(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	s.readOnly = refusal
	return s, nil
}

// ReadOnly reports whether s was opened where [RequireWritable] fails.
func (s *Store) ReadOnly() bool { return s.readOnly != nil }

// Refusal returns the error that a read-only store gives to whatever would write.
func (s *Store) Refusal() error { return s.readOnly }

// A readOnlyConnector opens connections that need no write access, and are each
// one read transaction, while other processes may be writing.
//
// SQLite can read through a -wal file that is there, but the last writer to close
// deletes that file. The database must then be called immutable:
// https://sqlite.org/wal.html
type readOnlyConnector struct{ file *os.File }

func (readOnlyConnector) Driver() driver.Driver { return new(sqlite.Driver) }

// Close is called by [sql.DB.Close].
func (c readOnlyConnector) Close() error { return c.file.Close() }

// recoveryTimeout bounds the wait for a writer that is opening or closing the database.
const recoveryTimeout = 10 * time.Second

func (c readOnlyConnector) Connect(ctx context.Context) (driver.Conn, error) {
	for deadline := time.Now().Add(recoveryTimeout); ; time.Sleep(5 * time.Millisecond) {
		conn, err := c.open(ctx)
		transient := errors.Is(err, unix.EAGAIN) || resultCode(err) == sqlite3.SQLITE_READONLY
		if !transient || ctx.Err() != nil || time.Now().After(deadline) {
			return conn, err
		}
	}
}

func (c readOnlyConnector) open(ctx context.Context) (driver.Conn, error) {
	if err := c.share(); errors.Is(err, unix.EAGAIN) { // A file system without such locks can still be read.
		return nil, fmt.Errorf("lock %s: %w", c.file.Name(), err)
	}
	options := url.Values{"mode": {"ro"}, "_pragma": {fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds())}}
	if log, err := os.Stat(c.file.Name() + "-wal"); err != nil || log.Size() == 0 {
		options.Set("immutable", "1")
	}
	return dial(ctx, c.file.Name(), options.Encode(), "BEGIN; PRAGMA schema_version")
}

// share takes SQLite's shared lock, which an immutable connection does not take itself. While the lock is
// held, a writer that closes neither alters the database nor deletes its -wal file.
func (c readOnlyConnector) share() error {
	const sharedFirst, sharedSize = 1<<30 + 2, 510
	// F_OFD_SETLK, since a lock of the process would end whenever a connection closes.
	command := map[string]int{"linux": 37, "darwin": 90}[runtime.GOOS]
	return unix.FcntlFlock(c.file.Fd(), command, &unix.Flock_t{Type: unix.F_RDLCK, Start: sharedFirst, Len: sharedSize})
}

// presumptions are the events that a read-only store would have recorded for the jobs of dead supervisors.
type presumptions struct {
	mu     sync.Mutex
	events map[job.SupervisorID]func(*job.Job) job.Event
}

// Presume makes a read-only store show each active job of a supervisor as it would be after event. Filters
// still select by what is stored.
func (s *Store) Presume(id job.SupervisorID, event func(*job.Job) job.Event) {
	p := s.presumed
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.events == nil {
		p.events = map[job.SupervisorID]func(*job.Job) job.Event{}
	}
	p.events[id] = event
}

// apply does nothing if p is nil, as it is in a store that can be written.
func (p *presumptions) apply(jobs []*job.Job) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, j := range jobs {
		if event := p.events[j.Dispatch.ID]; event != nil && j.State.Active() {
			_, _ = j.Apply(event(j), job.Surroundings{Now: j.UpdatedAt}) // If it is refused, j shows as it is stored.
		}
	}
}
