package opencode

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"remit/internal/fault"
	"remit/internal/gateway"
)

// Complete returns a with the settings that a company serves, for a wellknown login or in OpenCode's
// console. They may route a provider through its own gateway, so no model may be chosen or called without them.
func (a Account) Complete(ctx context.Context) (Account, error) {
	if a.complete {
		return a, nil
	}
	a.complete, a.env = true, maps.Clone(a.env)
	var remote []source
	for _, server := range slices.Sorted(maps.Keys(a.logins)) {
		if l := a.logins[server]; l.Type == wellKnown {
			src, err := a.fetchSettings(ctx, strings.TrimRight(server, "/")+"/.well-known/opencode", l)
			if err != nil {
				return Account{}, fault.New(fault.Unavailable, "cannot fetch the OpenCode settings that come with your login to %s: %w", server, err).
					WithHint("they may say where code is to go; check the network, or renew that login with opencode auth login %s", server)
			}
			remote = append(remote, src)
		}
	}
	ofOrganisation, err := a.fetchOrganisation(ctx)
	if err != nil {
		return Account{}, fault.New(fault.Unavailable, "cannot fetch the settings of your organisation in OpenCode's console: %w", err).
			WithHint("they may say where code is to go; check the network, or start your own opencode once, which renews that login")
	}
	if remote == nil && ofOrganisation == nil {
		return a, nil
	}
	a.sources = slices.Concat(a.sources, ofOrganisation)
	return a.over(remote)
}

// fetchOrganisation returns the settings of the one that the user has chosen in the console, if any.
func (a Account) fetchOrganisation(ctx context.Context) ([]source, error) {
	const active = `SELECT url, access_token, active_org_id FROM account JOIN account_state ON account.id = active_account_id
		WHERE active_org_id IS NOT NULL`
	var server, token, id string
	if err := a.query(active, func(rows *sql.Rows) error { return rows.Scan(&server, &token, &id) }); err != nil || id == "" {
		return nil, err
	}
	a.env["OPENCODE_CONSOLE_TOKEN"] = token
	address := server + "/api/config"
	body, err := fetch(ctx, http.MethodGet, address, http.Header{"Authorization": {"Bearer " + token}, "X-Org-Id": {id}}, "")
	switch config := decode[object](body)["config"]; {
	case errors.Is(err, statusError(http.StatusNotFound)):
		return nil, nil
	case config == nil:
		return nil, cmp.Or(err, errNotSettings)
	default:
		return []source{{name: address, text: config}}, nil
	}
}

func (a Account) fetchSettings(ctx context.Context, address string, l login) (source, error) {
	body, err := fetch(ctx, http.MethodGet, address, nil, "")
	var served struct {
		Auth   struct{ Env string }
		Config json.RawMessage
		Remote struct {
			URL     string
			Headers map[string]string
		} `json:"remote_config"`
	}
	if err == nil && json.Unmarshal(body, &served) != nil {
		err = errNotSettings
	}
	if err != nil {
		return source{}, err
	}
	if l.Key == "" { // Version 2 does not store the name.
		a.env[served.Auth.Env] = l.Token
	}
	config := encode(objectOf(served.Config))
	if served.Remote.URL == "" {
		return source{name: address, text: config}, nil
	}
	header := http.Header{}
	for name, value := range served.Remote.Headers {
		header.Set(name, string(a.env.expand([]byte(value))))
	}
	if body, err = fetch(ctx, http.MethodGet, string(a.env.expand([]byte(served.Remote.URL))), header, ""); err != nil {
		return source{}, err
	}
	more := decode[object](body)
	if inner := decode[object](more["config"]); inner != nil {
		more = inner
	} else if more == nil {
		return source{}, errNotSettings
	}
	return source{name: address, text: merge(config, encode(more))}, nil
}

var errNotSettings = errors.New("the reply is not JSON; it may be a page to log in")

// A statusError is a reply that is no success.
type statusError int

func (e statusError) Error() string { return fmt.Sprintf("HTTP %d", int(e)) }

const (
	fetchTimeout = 30 * time.Second
	maxFetched   = 8 << 20
)

// fetch returns the body of a reply. Its error does not quote the address, which may hold a token.
func fetch(ctx context.Context, method, address string, header http.Header, body string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err != nil {
		return nil, errors.New("the address is not a URL")
	}
	maps.Copy(req.Header, header)
	res, err := (&http.Client{Transport: gateway.Transport(), Timeout: fetchTimeout}).Do(req)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return nil, statusError(res.StatusCode)
	}
	return io.ReadAll(http.MaxBytesReader(nil, res.Body, maxFetched))
}
