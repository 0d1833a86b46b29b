package opencode

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"remit/internal/fault"
)

// Complete returns a with the settings that a company serves, either for a wellknown login
// or through OpenCode's console. Those may send a provider's requests to the company's own
// proxy, so call Complete before a model is chosen or called.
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
				const cause = "cannot fetch the OpenCode settings that come with your login to %s: %w"
				return Account{}, fault.New(fault.Unavailable, cause, server, err).
					WithHint("they may say where code is to go; check the network, or renew that login with opencode auth login %s", server)
			}
			remote = append(remote, src)
		}
	}
	ofOrganisation, err := a.fetchOrganisation(ctx)
	if err != nil {
		const cause = "cannot fetch the settings of your organisation in OpenCode's console: %w"
		return Account{}, fault.New(fault.Unavailable, cause, err).
			WithHint("they may say where code is to go; check the network, or start your own opencode once, which renews that login")
	}
	if remote == nil && ofOrganisation == nil {
		return a, nil
	}
	a.sources = slices.Concat(a.sources, ofOrganisation)
	return a.withSettings(remote)
}

// fetchOrganisation returns the settings of the organisation that the user has chosen in
// OpenCode's console, if any.
func (a Account) fetchOrganisation(ctx context.Context) ([]source, error) {
	const active = `SELECT url, access_token, active_org_id FROM account JOIN account_state ON account.id = active_account_id
		WHERE active_org_id IS NOT NULL`
	var server, token, id string
	err := a.query(active, func(rows *sql.Rows) error { return rows.Scan(&server, &token, &id) })
	if err != nil || id == "" {
		return nil, err
	}
	a.env["OPENCODE_CONSOLE_TOKEN"] = token
	address := server + "/api/config"
	body, err := fetch(ctx, http.MethodGet, address, http.Header{"Authorization": {"Bearer " + token}, "X-Org-Id": {id}}, "")
	config := decode[object](body)["config"]
	switch {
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
	if err != nil {
		return source{}, err
	}
	var served struct {
		Auth   struct{ Env string }
		Config json.RawMessage
		Remote struct {
			URL     string
			Headers map[string]string
		} `json:"remote_config"`
	}
	if json.Unmarshal(body, &served) != nil {
		return source{}, errNotSettings
	}
	if l.Key == "" { // Version 2 does not store the name of the token's variable.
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
