package store

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
)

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
