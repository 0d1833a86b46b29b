package opencode

import (
	"cmp"
	"context"
	"crypto/sha1" //nolint:gosec // It only names OpenCode's lock.
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"remit/internal/filelock"
	"remit/internal/gateway"
)

// What OpenCode knows of ChatGPT:
// https://github.com/anomalyco/opencode/tree/v1.19.5/packages/opencode/src/plugin
const (
	chatGPT       = "openai"
	chatGPTAPI    = "https://chatgpt.com/backend-api/codex"
	chatGPTIssuer = "https://auth.openai.com"
	chatGPTClient = "app_EMoamEEZ73f0CkXaXp7hrann"
	// tokenSharing is version 2's kind of login, which works at OpenAI's ordinary address.
	tokenSharing = "chatgpt-token-sharing"
)

// renewBefore is how long before its expiry a token is renewed. OpenCode 2 has the same margin.
const renewBefore = 5 * time.Minute

func (l login) isFresh() bool { return l.validAt(time.Now().Add(renewBefore)) }

func (l login) validAt(t time.Time) bool {
	return l.Access != "" && time.UnixMilli(int64(l.Expires)).After(t)
}

// routeToChatGPT returns the route for a ChatGPT login. base is the address that an API key would be sent to.
func (w Worker) routeToChatGPT(l login, base string) route {
	if l.method != tokenSharing && strings.Contains(base+"/responses", "/v1/responses") {
		base = chatGPTAPI
	}
	authorize := func(ctx context.Context) (gateway.Credential, error) {
		l, err := w.freshChatGPT(ctx)
		c := gateway.Credential{Key: l.Access, Header: http.Header{}}
		if l.method == tokenSharing {
			return c, err
		}
		claims := claimsOf(l.Access)
		if id := cmp.Or(l.AccountID, claims.Account, claims.Auth.Account); id != "" {
			c.Header.Set("Chatgpt-Account-Id", id)
		}
		if residency := cmp.Or(claims.Auth.Residency, claims.Residency); residency != "" && residency != "no_constraint" {
			c.Header.Set("X-Openai-Internal-Codex-Residency", residency)
		}
		return c, err
	}
	return route{url: base, authorize: authorize, login: &login{Type: oauth}}
}

type chatGPTClaims struct {
	Account   string `json:"chatgpt_account_id"`
	Residency string `json:"chatgpt_compute_residency"`
}

type tokenClaims struct {
	chatGPTClaims
	Auth chatGPTClaims `json:"https://api.openai.com/auth"`
}

// claimsOf reads a token that may be a JWT.
func claimsOf(token string) tokenClaims {
	_, rest, _ := strings.Cut(token, ".")
	payload, _, _ := strings.Cut(rest, ".")
	text, _ := base64.RawURLEncoding.DecodeString(payload)
	return decode[tokenClaims](text)
}

// unsaved holds the renewed logins that could not be written back. Each is keyed by the
// refresh token that it replaced.
var unsaved sync.Map

// currentChatGPT returns the login as it is now: another job, or the user's OpenCode, may have renewed it.
func (w Worker) currentChatGPT() login {
	logins, _ := w.Account.readLogins() // If the file is being rewritten, the login that was loaded serves.
	l, found := logins[chatGPT]
	if !found || l.Type != oauth {
		l = w.Account.logins[chatGPT]
	}
	for {
		next, renewed := unsaved.Load(l.Refresh)
		if !renewed || next.(login).Expires <= l.Expires {
			return l
		}
		l = next.(login)
	}
}

// freshChatGPT returns the login, and first renews it if its token is about to expire. A refresh token can
// be used only once, so renewal happens under a lock that all the user's processes share.
func (w Worker) freshChatGPT(ctx context.Context) (login, error) {
	l := w.currentChatGPT()
	if l.isFresh() {
		return l, nil
	}
	unlock, err := w.Account.lockLogin(ctx, l)
	if err != nil {
		return login{}, fmt.Errorf("lock the ChatGPT login: %w", err)
	}
	defer unlock()
	if l = w.currentChatGPT(); l.isFresh() {
		return l, nil
	}
	// Losing tokens that the server has granted would log the user out, so the renewal cannot be cancelled.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout)
	defer cancel()
	renewed, err := renew(ctx, l)
	if err != nil {
		// The old token may have some minutes left. Or OpenCode 1, which takes no lock, has renewed it first.
		if other := w.currentChatGPT(); other.validAt(time.Now()) {
			return other, nil
		}
		return login{}, err
	}
	unsaved.Store(l.Refresh, renewed)
	if w.Account.env[authContent] == "" {
		if err := w.Account.saveTokens(ctx, chatGPT, renewed); err != nil {
			return login{}, fmt.Errorf("store the renewed ChatGPT login: %w", err)
		}
		unsaved.Delete(l.Refresh)
	}
	return renewed, nil
}

func renew(ctx context.Context, l login) (login, error) {
	endpoint := chatGPTIssuer + "/oauth/token"
	form := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {l.Refresh}, "client_id": {chatGPTClient}}
	if l.method == tokenSharing {
		endpoint = chatGPTIssuer + "/api/accounts/oauth/token"
		form.Set("client_id", l.meta("clientID"))
		form.Set("resource", sdks[openaiSDK].url)
	}
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	body, err := fetch(ctx, http.MethodPost, endpoint, header, form.Encode())
	if refused, ok := errors.AsType[statusError](err); ok {
		return login{}, &gateway.RefusedError{Status: int(refused)}
	}
	if err != nil {
		return login{}, err
	}
	granted := decode[struct {
		Access  string  `json:"access_token"`
		Refresh string  `json:"refresh_token"`
		Seconds float64 `json:"expires_in"`
	}](body)
	if granted.Access == "" {
		return login{}, errors.New("the reply that should renew the ChatGPT login has no token")
	}
	l.Access, l.Refresh = granted.Access, cmp.Or(granted.Refresh, l.Refresh)
	l.Expires = float64(time.Now().UnixMilli()) + 1000*cmp.Or(granted.Seconds, time.Hour.Seconds())
	return l, nil
}

// lockLogin takes a lock that all of Remit's processes share, whatever their data directory.
// For a login from OpenCode 2's database, it then takes OpenCode's own lock too.
func (a Account) lockLogin(ctx context.Context, l login) (unlock func(), err error) {
	locks := a.env.xdgFile("XDG_STATE_HOME", ".local/state", "locks")
	unlockOurs, err := filelock.Lock(ctx, filepath.Join(cmp.Or(locks, os.TempDir()), "remit-login"))
	if err != nil || l.row == "" {
		return unlockOurs, err
	}
	name := sha1.Sum([]byte("credential-refresh:" + l.row)) //nolint:gosec // See the import.
	theirs := filepath.Join(locks, fmt.Sprintf("%x.lock", name))
	if err := lockAsOpenCode(ctx, theirs); err != nil {
		unlockOurs()
		return nil, err
	}
	return func() { os.RemoveAll(theirs); unlockOurs() }, nil
}

// lockAsOpenCode takes one of OpenCode 2's locks by creating the directory dir.
// Like OpenCode, it breaks a lock whose holder has given no sign of life for a minute.
func lockAsOpenCode(ctx context.Context, dir string) error {
	for {
		if err := os.Mkdir(dir, 0o700); !errors.Is(err, fs.ErrExist) || ctx.Err() != nil {
			return err
		}
		info, err := os.Stat(filepath.Join(dir, "heartbeat"))
		if err != nil {
			info, err = os.Stat(dir)
		}
		if err == nil && time.Since(info.ModTime()) > time.Minute {
			os.RemoveAll(dir)
		}
		time.Sleep(50 * time.Millisecond)
	}
}
