package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"net/url"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// A connector opens connections to a database, even on a full disk.
//
// The first connection creates the -shm file. If there is no room for it, the connection locks the database
// exclusively, which needs no such file: https://sqlite.org/wal.html#noshm
type connector struct {
	path    string
	options url.Values
	pool    *sql.DB
}

// connect returns the database at path, with the driver's options. It does no I/O.
func connect(path string, options url.Values) *sql.DB {
	c := &connector{path: path, options: options}
	c.pool = sql.OpenDB(c)
	return c.pool
}

func (c *connector) Driver() driver.Driver { return new(sqlite.Driver) }

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.open(ctx, "")
	if e, ok := errors.AsType[*sqlite.Error](err); ok && e.Code() == sqlite3.SQLITE_IOERR_SHMSIZE {
		c.pool.SetMaxIdleConns(0) // An idle connection would lock every other process out.
		return c.open(ctx, "&_pragma=locking_mode(EXCLUSIVE)")
	}
	return conn, err
}

func (c *connector) open(ctx context.Context, moreOptions string) (driver.Conn, error) {
	return dial(ctx, c.path, c.options.Encode()+moreOptions, "PRAGMA schema_version")
}

// dial opens a connection and runs the statement first on it. The statement should read from the database, so
// that a failure to open the files shows here.
func dial(ctx context.Context, path, options, first string) (driver.Conn, error) {
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: options}
	conn, err := new(sqlite.Driver).Open(dsn.String())
	if err != nil {
		return nil, err
	}
	if _, err := conn.(driver.ExecerContext).ExecContext(ctx, first, nil); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
