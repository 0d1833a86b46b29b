package store

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"remit/internal/fault"
)

// The format version of a database is the number of migrations that it has
// been through. A released migration never changes.
//
//go:embed migrations/*.sql
var migrations embed.FS

func (s *Store) migrate(ctx context.Context) error {
	names, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	if version, err := s.format(ctx, len(names)); err != nil || version == len(names) {
		return err
	}
	if err := s.enableWAL(ctx); err != nil {
		return err
	}
	return s.Update(ctx, func(tx *Tx) error {
		// Another process may have got here first.
		version, err := tx.format(ctx, len(names))
		if err != nil {
			return err
		}
		for _, name := range names[version:] {
			script, err := migrations.ReadFile(name)
			if err != nil {
				return err
			}
			if _, err := tx.tx.ExecContext(ctx, string(script)); err != nil {
				return fmt.Errorf("run %s: %w", name, err)
			}
		}
		_, err = tx.tx.ExecContext(ctx, fmt.Sprintf("PRAGMA user_version = %d", len(names)))
		return err
	})
}

// format returns the database's version, or an error if it is past known.
func (r Reader) format(ctx context.Context, known int) (int, error) {
	var version int
	if err := r.q.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); err != nil {
		return 0, fmt.Errorf("read the format version: %w", err)
	}
	if version < 0 || version > known {
		return 0, fault.New(fault.Unavailable, "the database is from a newer Remit: its format is %d, and this one knows up to %d", version, known).
			WithHint("upgrade Remit, or set REMIT_HOME to another directory")
	}
	return version, nil
}

func (s *Store) enableWAL(ctx context.Context) error {
	// Processes that race here are told busy at once, whatever the timeout.
	for deadline := time.Now().Add(busyTimeout); ; time.Sleep(5 * time.Millisecond) {
		_, err := s.db.ExecContext(ctx, "PRAGMA journal_mode = WAL")
		if resultCode(err) != sqlite3.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
	}
}
