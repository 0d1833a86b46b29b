package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"remit/internal/fault"
	"remit/internal/filelock"
	"remit/internal/job"
)

// The format version of a database is the number of migrations that it has
// been through. A released migration never changes.
//
//go:embed migrations/*.sql
var migrations embed.FS

// Format is the format version of this release.
const Format = 2

// initialise gives a new database its tables.
func (s *Store) initialise(ctx context.Context) error {
	if format, err := s.format(ctx); err != nil || format > 0 {
		return err
	}
	if err := s.enableWAL(ctx); err != nil {
		return err
	}
	return s.Update(ctx, func(tx *Tx) error {
		if tx.version > 0 {
			return nil // Another process got here first.
		}
		return tx.migrate(ctx)
	})
}

// ErrPutOff says that a supervisor of an earlier release is alive, and would fail after a migration. Jobs are
// kept in the earlier format until it has exited.
var ErrPutOff = errors.New("the upgrade is put off")

// Upgrade migrates a database of an earlier format to [Format], or returns [ErrPutOff]. It first saves a copy
// beside the database. The migration is one transaction, which ends by calling finish.
func (s *Store) Upgrade(ctx context.Context, alive func(job.SupervisorID) bool, finish func(*Tx) error) error {
	// due returns the format to migrate from, or 0.
	due := func(r Reader) (int, error) {
		format, err := r.format(ctx)
		if err != nil || format == Format {
			return 0, err
		}
		active, err := r.Jobs(ctx, JobFilter{States: []job.State{job.Queued, job.Running}})
		earlier := func(j *job.Job) bool { return j.Dispatch.Format < Format && alive(j.Dispatch.ID) }
		if slices.ContainsFunc(active, earlier) {
			return 0, ErrPutOff
		}
		return format, err
	}
	if format, err := due(s.Reader); err != nil || format == 0 {
		return err
	}
	// Without the lock, a second process might copy what the first has just migrated.
	unlock, err := filelock.Lock(ctx, filepath.Join(filepath.Dir(s.path), "locks", "upgrade"))
	if err != nil {
		return err
	}
	defer unlock()
	format, err := due(s.Reader)
	if err != nil || format == 0 {
		return err
	}
	if err := s.copyTo(ctx, fmt.Sprintf("%s.format-%d", s.path, format)); err != nil {
		return fmt.Errorf("keep a copy of the database: %w", err)
	}
	return s.Update(ctx, func(tx *Tx) error {
		if _, err := due(tx.Reader); err != nil {
			return err // A job has started meanwhile.
		}
		if err := tx.migrate(ctx); err != nil {
			return err
		}
		return finish(tx)
	})
}

// copyTo writes a copy of the database to path, atomically.
func (s *Store) copyTo(ctx context.Context, path string) error {
	draft := path + ".new"
	defer os.Remove(draft)
	// VACUUM INTO fills an empty file, and so keeps its mode: https://sqlite.org/lang_vacuum.html#vacuuminto
	if err := os.WriteFile(draft, nil, 0o600); err != nil {
		return err
	}
	if _, err := s.db.ExecContext(ctx, `VACUUM INTO ?`, draft); err != nil {
		return err
	}
	copied, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: draft}).String())
	if err != nil {
		return err
	}
	// The copy is not in WAL mode, and Remit sets that mode only on a new database.
	_, err = copied.ExecContext(ctx, "PRAGMA journal_mode = WAL")
	if err := errors.Join(err, copied.Close()); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// migrate runs the migrations that the database has not been through.
func (tx *Tx) migrate(ctx context.Context) error {
	names, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	for _, name := range names[tx.version:] {
		script, err := migrations.ReadFile(name)
		if err != nil {
			return err
		}
		if _, err := tx.tx.ExecContext(ctx, string(script)); err != nil {
			return fmt.Errorf("run %s: %w", name, err)
		}
	}
	tx.version = Format
	_, err = tx.tx.ExecContext(ctx, fmt.Sprintf("PRAGMA user_version = %d", Format))
	return err
}

// format returns the database's version, or an error if it is past [Format].
func (r Reader) format(ctx context.Context) (int, error) {
	var version int
	if err := r.q.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); err != nil {
		return 0, fmt.Errorf("read the format version: %w", err)
	}
	if version < 0 || version > Format {
		const newer = "the database is from a newer Remit: its format is %d, and this one knows up to %d"
		return 0, fault.New(fault.Unavailable, newer, version, Format).
			WithHint("upgrade Remit, or set REMIT_HOME to another directory")
	}
	return version, nil
}

func (s *Store) enableWAL(ctx context.Context) error {
	// SQLite ignores the busy timeout when processes race to change the journal mode.
	for deadline := time.Now().Add(busyTimeout); ; time.Sleep(5 * time.Millisecond) {
		_, err := s.db.ExecContext(ctx, "PRAGMA journal_mode = WAL")
		if resultCode(err) != sqlite3.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
	}
}
