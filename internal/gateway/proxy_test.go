package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"testing"

	"remit/internal/contract"
)

// A world has one server with and one without TLS, a resolver that leads every name to them, and a proxy.
type world struct {
	plain, secure *httptest.Server
	proxy         *Proxy

	mu  sync.Mutex
	log []string
}

func newWorld(t *testing.T, via *url.URL, allow ...contract.HostPattern) *world {
	t.Helper()
	hello := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })
	w := &world{plain: httptest.NewServer(hello), secure: httptest.NewTLSServer(hello)}
	w.proxy = ServeProxy(listen(t), Exit{
		Network: contract.Network{Private: true, Allow: allow},
		Report:  func(host contract.Host, admitted bool) { w.note(fmt.Sprint(host, " ", admitted)) },
		Via:     http.ProxyURL(via),
		Lookup: func(_ context.Context, _, host string) ([]netip.Addr, error) {
			if w.note("lookup"); strings.HasPrefix(host, "unknown") {
				return nil, errors.New("no such host")
			}
			return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
		},
	})
	t.Cleanup(func() { w.proxy.Close(); w.plain.Close(); w.secure.Close() })
	return w
}

func (w *world) note(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.log = append(w.log, text)
}

// get asks for a server by a name, and says what came of that and what the proxy did.
func (w *world) get(server *httptest.Server, name string) string {
	transport := w.secure.Client().Transport.(*http.Transport).Clone()
	proxy, _ := url.Parse(w.proxy.URL)
	transport.Proxy, transport.TLSClientConfig.ServerName, transport.DisableKeepAlives = http.ProxyURL(proxy), "example.com", true
	outcome := "no"
	if res, err := (&http.Client{Transport: transport}).Get(strings.Replace(server.URL, "127.0.0.1", name, 1)); err == nil {
		defer res.Body.Close()
		if body, _ := io.ReadAll(res.Body); string(body) == "hello" {
			outcome = "hello"
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	log := strings.Join(append(w.log, outcome), ", ")
	w.log = nil
	return log
}

func TestTheProxyJudgesTheAddressThatItDials(t *testing.T) {
	for _, tt := range []struct {
		allow      contract.HostPattern
		name, want string
	}{
		{"a.localhost", "A.localhost", "lookup, a.localhost true, hello"},
		{"*", "public.example", "lookup, public.example false, no"},
		{"*", "127.0.0.1", "lookup, 127.0.0.1 false, no"},
		{"listed.example", "listed.example", "lookup, listed.example false, no"},
		{"listed.example", "secret.other.example", "secret.other.example false, no"},
		{"*", "unknown.example", "lookup, no"},
	} {
		w := newWorld(t, nil, tt.allow)
		for _, server := range []*httptest.Server{w.plain, w.secure} {
			if got := w.get(server, tt.name); got != tt.want {
				t.Errorf("with %s, %s at %s: got %q, want %q", tt.allow, tt.name, server.URL, got, tt.want)
			}
		}
	}
}

func TestTheProxyChainsToTheUsers(t *testing.T) {
	// The user's own proxy resolves every name, and wants a login.
	theirs := &Proxy{exit: Exit{
		Network: contract.Network{Allow: []contract.HostPattern{"*.localhost"}}, Report: func(contract.Host, bool) {}, Via: http.ProxyURL(nil),
		Lookup: func(context.Context, string, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
		},
	}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic bWU6cHc=" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		r.URL.Host = "a.localhost:" + r.URL.Port()
		theirs.handle(w, r)
	}))
	defer server.Close()
	via, _ := url.Parse(strings.Replace(server.URL, "//", "//me:pw@", 1))
	w := newWorld(t, via, "*")
	for name, want := range map[string]string{
		"unknown.example": "lookup, unknown.example true, hello", "unknown": "lookup, no", "inside.example": "lookup, inside.example false, no",
	} {
		for _, server := range []*httptest.Server{w.plain, w.secure} {
			if got := w.get(server, name); got != want {
				t.Errorf("%s at %s: got %q, want %q", name, server.URL, got, want)
			}
		}
	}
}
