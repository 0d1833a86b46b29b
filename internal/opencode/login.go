package opencode

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	_ "modernc.org/sqlite" // OpenCode 2 keeps its logins in a database.

	"remit/internal/atomicfile"
	"remit/internal/fault"
)

// A loginType says how a provider was logged in to.
type loginType string

const (
	apiKey    loginType = "api"
	oauth     loginType = "oauth"
	wellKnown loginType = "wellknown" // a login to a company's server, which also serves settings
)

// A login is a provider's entry in auth.json. A row of OpenCode 2's database is converted to the same form.
type login struct {
	Type loginType `json:"type"`
	// Key is the key of an apiKey login. In a wellKnown login, it names the variable that is set to Token.
	Key   string `json:"key,omitempty"`
	Token string `json:"token,omitempty"`

	Access        string  `json:"access,omitempty"`
	Refresh       string  `json:"refresh,omitempty"`
	Expires       float64 `json:"expires"` // in Unix milliseconds
	AccountID     string  `json:"accountId,omitempty"`
	EnterpriseURL string  `json:"enterpriseUrl,omitempty"`
	Metadata      object  `json:"metadata,omitempty"`

	text json.RawMessage // the whole entry, as it is stored
	// row and method are set for a login from the database: the id of its row, and the way of logging in.
	row, method string
}

func (l login) meta(key string) string { return decode[string](l.Metadata[key]) }

func (a Account) authFile() string {
	return a.env.xdgFile("XDG_DATA_HOME", ".local/share", "auth.json")
}

func (a Account) database() string {
	name := cmp.Or(a.env["OPENCODE_DB"], "opencode.db")
	if filepath.IsAbs(name) {
		return name
	}
	return a.env.xdgFile("XDG_DATA_HOME", ".local/share", name)
}

// readLogins returns each provider's login, from auth.json and from OpenCode 2's database. If both have one,
// the newer wins: version 2 imports auth.json only once, and some people use both versions.
func (a Account) readLogins() (map[string]login, error) {
	if content := a.env[authContent]; content != "" {
		return parseLogins(source{name: authContent, text: []byte(content)})
	}
	src, err := readSource(a.authFile())
	if err != nil {
		return nil, err
	}
	logins, err := parseLogins(src)
	if err != nil {
		return nil, err
	}
	var written time.Time
	if info, err := os.Stat(a.authFile()); err == nil {
		written = info.ModTime()
	}
	rows, err := a.storedLogins()
	for provider, row := range rows {
		old, both := logins[provider]
		later := row.updated.After(written)
		if old.Type == oauth && row.Type == oauth && old.Expires != row.Expires {
			later = row.Expires > old.Expires
		}
		if !both || later {
			logins[provider] = row.login
		}
	}
	return logins, err
}

func parseLogins(src source) (map[string]login, error) {
	logins := map[string]login{}
	// OpenCode rewrites the file in place, so it is empty for a moment.
	if len(bytes.TrimSpace(src.text)) == 0 {
		return logins, nil
	}
	var entries map[string]object
	if err := json.Unmarshal(src.text, &entries); err != nil {
		return nil, src.invalid(err).WithHint("repair it, or remove it and run opencode auth login")
	}
	for provider, text := range decode[object](src.text) {
		l := decode[login](text)
		l.text = text
		logins[provider] = l
	}
	return logins, nil
}

type storedLogin struct {
	login
	updated time.Time
}

// storedLogins returns each provider's active login in the user's database. A database of OpenCode 1 has none.
func (a Account) storedLogins() (map[string]storedLogin, error) {
	logins := map[string]storedLogin{}
	const oldestFirst = `SELECT id, integration_id, value, time_updated FROM credential ORDER BY active, time_created, id`
	return logins, a.query(oldestFirst, func(rows *sql.Rows) error {
		var id, provider, value string
		var updated int64
		err := rows.Scan(&id, &provider, &value, &updated)
		if l, usable := loginOfRow(provider, json.RawMessage(value)); usable {
			l.row = id
			logins[provider] = storedLogin{l, time.UnixMilli(updated)}
		}
		return err
	})
}

func loginOfRow(provider string, value json.RawMessage) (l login, usable bool) {
	l = decode[login](value)
	l.text, l.method = value, decode[struct{ MethodID string }](value).MethodID
	l.AccountID, l.EnterpriseURL = l.meta("accountID"), l.meta("enterpriseUrl")
	switch {
	case l.Type == "key" && strings.Contains(provider, "://"):
		l.Type, l.Key, l.Token = wellKnown, "", l.Key
	case l.Type == "key":
		l.Type = apiKey
	}
	return l, l.Type == apiKey || l.Type == oauth || l.Type == wellKnown
}

// query calls scan with each row that a query finds in the user's database. A missing
// database or table gives no rows, and no error.
func (a Account) query(query string, scan func(*sql.Rows) error) error {
	if _, err := os.Stat(a.database()); err != nil {
		return nil
	}
	if err := a.readRows(query, scan); err != nil && !strings.Contains(err.Error(), "no such") {
		return fault.New(fault.InvalidConfig, "cannot read OpenCode's logins in %s: %w", a.database(), err).
			WithHint("they may say where code is to go; see that your own OpenCode starts, or move that file away")
	}
	return nil
}

func (a Account) readRows(query string, scan func(*sql.Rows) error) error {
	// If nobody has the database open, an ordinary reader would leave -wal and -shm files beside it.
	mode := "mode=ro&immutable=1"
	if _, err := os.Stat(a.database() + "-wal"); err == nil {
		mode = "mode=ro"
	}
	db, err := a.openDatabase(mode)
	if err != nil {
		return err
	}
	defer db.Close()
	rows, err := db.QueryContext(context.Background(), query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (a Account) openDatabase(mode string) (*sql.DB, error) {
	dsn := url.URL{Scheme: "file", Path: a.database(), RawQuery: mode + "&_pragma=busy_timeout(10000)"}
	return sql.Open("sqlite", dsn.String())
}

// saveTokens writes a renewed login back to the file or the row that it came from. Other
// providers' logins stay as they are.
func (a Account) saveTokens(ctx context.Context, provider string, l login) error {
	entry := objectOf(l.text)
	entry["access"] = encode(l.Access)
	entry["refresh"] = encode(l.Refresh)
	entry["expires"] = encode(int64(l.Expires))
	if l.row != "" {
		db, err := a.openDatabase("mode=rw")
		if err != nil {
			return err
		}
		const update = `UPDATE credential SET value = ?, time_updated = ? WHERE id = ?`
		_, err = db.ExecContext(ctx, update, string(encode(entry)), time.Now().UnixMilli(), l.row)
		return errors.Join(err, db.Close())
	}
	path, err := realPath(a.authFile())
	if err != nil {
		return err
	}
	src, err := readSource(path)
	all := decode[object](src.text)
	if all == nil {
		return cmp.Or(err, fmt.Errorf("%s is no longer valid", path))
	}
	all[provider] = encode(entry)
	return atomicfile.Write(path, func(w io.Writer) error {
		indented := json.NewEncoder(w)
		indented.SetIndent("", "  ")
		return indented.Encode(all)
	})
}
