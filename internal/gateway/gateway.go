// Package gateway holds the ways out of a sandbox: a reverse proxy that gives a turn's requests
// the provider's credential ([Gateway]), and for a private network a proxy to the allowed
// hosts ([Proxy]) and a relay to this machine's ports ([Relay]).
//
// Each serves a listener of the caller's, which may be in another network than this process.
package gateway

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"remit/internal/job"
	"remit/internal/lazy"
)

// An Upstream is a provider's address, and the means to authenticate there.
type Upstream struct {
	// URL is the base of its API.
	URL *url.URL
	// Authorize returns the credential for one request. Its error may be a [RefusedError].
	Authorize func(context.Context) (Credential, error)
}

// A Credential is what the gateway adds to a request to authenticate it.
type Credential struct {
	// Key replaces the placeholder. If Key is empty, the header that holds the placeholder is dropped.
	Key string
	// Header is added to the request. Secrets lists the values in it that must be concealed like Key.
	Header  http.Header
	Secrets []string
}

// A RefusedError says that the provider would not renew a login.
type RefusedError struct{ Status int }

func (e *RefusedError) Error() string {
	return fmt.Sprintf("the login could not be renewed (HTTP %d)", e.Status)
}

// A Gateway passes one turn's requests on to one upstream, and their replies back as they come.
type Gateway struct {
	// The worker uses URL in place of the upstream's address, and Placeholder in place of the
	// key. Both are useless after Close.
	URL, Placeholder string

	*server
	upstream Upstream
	report   func(Refusal)
	// credit is how many more requests may be answered.
	credit atomic.Int64
}

// spareRequests is how many more requests than steps a turn may make. It bounds what a
// worker that has found the placeholder can spend outside its budget.
const spareRequests = 50

// Serve starts a gateway on l. Closing the gateway closes l. report is called with each refusal
// before the worker sees it, and with the zero Refusal for each request that succeeds.
func Serve(l net.Listener, upstream Upstream, report func(Refusal)) *Gateway {
	g := &Gateway{URL: "http://" + l.Addr().String(), Placeholder: "remit" + rand.Text(), upstream: upstream, report: report}
	g.credit.Store(spareRequests)
	g.server = serve(l, http.HandlerFunc(g.handle))
	return g
}

// Stepped allows one more request, for a step that the turn's budget has counted.
func (g *Gateway) Stepped() { g.credit.Add(1) }

var (
	keyHeader = lazy.Regexp(`(?i)^authorization$|(key|token)$`)
	// inference matches the calls that run a model. A key can often do much more, such as make other keys.
	inference = lazy.Regexp(`^(/[\w@:+-][\w@:+.-]*)*` +
		`(/(messages|responses|responses/compact|completions|chat|converse|converse-stream|language-model)` +
		`|:(stream)?[gG]enerateContent)$`)
)

func (g *Gateway) handle(w http.ResponseWriter, r *http.Request) {
	keyHeaders := g.keyHeaders(r.Header)
	switch {
	case len(keyHeaders) == 0:
		fail(w, http.StatusUnauthorized, "the request lacks this turn's key")
		return
	case r.Method != http.MethodPost || !inference().MatchString(r.URL.Path) || r.Header.Get("Upgrade") != "":
		fail(w, http.StatusNotFound, "it passes on only calls of a model; gateway = false in the user config does without it")
		return
	case g.credit.Add(-1) < 0:
		g.credit.Add(1)
		fail(w, http.StatusBadRequest, "this turn has made more requests than it has steps")
		return
	}
	credential, err := g.upstream.Authorize(r.Context())
	if err != nil {
		g.unanswered(w, r, err)
		return
	}
	proxy := httputil.ReverseProxy{
		Transport: Transport(), FlushInterval: -1, ErrorLog: silent, ErrorHandler: g.unanswered,
		Rewrite:        func(pr *httputil.ProxyRequest) { g.rewrite(pr, keyHeaders, credential) },
		ModifyResponse: func(res *http.Response) error { return g.inspect(res, credential) },
	}
	// A provider may begin its reply before it has read the request's last byte.
	_ = http.NewResponseController(w).EnableFullDuplex()
	proxy.ServeHTTP(w, r)
}

// keyHeaders names the headers of a request whose value is the placeholder.
func (g *Gateway) keyHeaders(h http.Header) (names []string) {
	for name := range h {
		key := strings.TrimPrefix(h.Get(name), "Bearer ")
		if keyHeader().MatchString(name) && subtle.ConstantTimeCompare([]byte(key), []byte(g.Placeholder)) == 1 {
			names = append(names, name)
		}
	}
	return names
}

func (g *Gateway) rewrite(pr *httputil.ProxyRequest, keyHeaders []string, c Credential) {
	pr.SetURL(g.upstream.URL)
	if fixed := g.upstream.URL.Query(); len(fixed) > 0 {
		query := pr.In.URL.Query()
		maps.Copy(query, fixed)
		pr.Out.URL.RawQuery = query.Encode()
	}
	h := pr.Out.Header
	h.Del("Accept-Encoding") // inspect must be able to read the body of a refusal.
	for _, name := range keyHeaders {
		if c.Key == "" {
			h.Del(name)
		} else {
			h.Set(name, strings.Replace(h.Get(name), g.Placeholder, c.Key, 1))
		}
	}
	if user := g.upstream.URL.User; user != nil && h.Get("Authorization") == "" {
		password, _ := user.Password()
		pr.Out.SetBasicAuth(user.Username(), password)
	}
	maps.Copy(h, c.Header)
}

// maxRefusal is how much of a refusal's body is passed on.
const maxRefusal = 256 << 10

// inspect reports a reply, and conceals the credential in its headers. The body of a success is left alone. A
// refusal's body is concealed too, and its time to retry is restated in the form that OpenCode obeys.
func (g *Gateway) inspect(res *http.Response, c Credential) error {
	conceal := c.concealer()
	for _, values := range res.Header {
		for i := range values {
			values[i] = conceal.Replace(values[i])
		}
	}
	if res.StatusCode < http.StatusMultipleChoices {
		g.report(Refusal{})
		return nil
	}
	defer res.Body.Close()
	data, err := io.ReadAll(io.LimitReader(res.Body, maxRefusal))
	if err != nil {
		return err
	}
	g.credit.Add(1)
	body := conceal.Replace(string(data))
	now := time.Now()
	refusal := Refusal{Classify(res.StatusCode, res.Header, body, now), messageOf(body)}
	if !refusal.ResumeAt.IsZero() {
		res.StatusCode = http.StatusTooManyRequests
		res.Header.Del("Retry-After-Ms")
		res.Header.Set("Retry-After", strconv.Itoa(int(refusal.ResumeAt.Sub(now).Seconds()+0.999)))
	}
	res.Header.Del("Location") // The worker would send its request there by itself.
	res.Header.Set("Content-Length", strconv.Itoa(len(body)))
	res.Body, res.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
	g.report(refusal)
	return nil
}

func (c Credential) concealer() *strings.Replacer {
	const shortest = 8 // Anything shorter is a word, such as the "none" that a local server takes.
	var pairs []string
	for _, secret := range append([]string{c.Key}, c.Secrets...) {
		if len(secret) >= shortest {
			pairs = append(pairs, secret, "[redacted]", strings.ReplaceAll(secret, "/", `\/`), "[redacted]")
		}
	}
	return strings.NewReplacer(pairs...)
}

// unanswered tells the worker of a request that has not reached the provider.
func (g *Gateway) unanswered(w http.ResponseWriter, r *http.Request, err error) {
	g.credit.Add(1)
	if r.Context().Err() != nil {
		return
	}
	if cause, ok := errors.AsType[*url.Error](err); ok {
		err = cause.Err // The URL may hold a key.
	}
	fault := job.ProviderFault{Kind: job.Unreachable, Status: http.StatusBadGateway}
	if refused, ok := errors.AsType[*RefusedError](err); ok {
		fault = Classify(refused.Status, nil, "", time.Now())
		if fault.Kind == job.BadRequest { // OAuth answers 400 to a refresh token that is no longer valid.
			fault = job.ProviderFault{Kind: job.BadLogin, Status: http.StatusUnauthorized}
		}
	}
	g.report(Refusal{fault, err.Error()})
	fail(w, fault.Status, err.Error())
}

// fail answers in the form that providers use for an error.
func fail(w http.ResponseWriter, status int, message string) {
	var body bytes.Buffer
	type detail struct {
		Type    string `json:"type"`
		Message string `json:"message"`
	}
	_ = json.NewEncoder(&body).Encode(map[string]detail{"error": {"gateway_error", "Remit's gateway: " + message}})
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // The worker may have left.
}
