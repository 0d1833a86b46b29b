package gateway

import (
	"bufio"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"testing"
	"time"

	"remit/internal/contract"
	"remit/internal/job"
)

// Each refusal has a kind, and only a rate limit has an end, which lies ahead and within reach.
func FuzzClassify(f *testing.F) {
	f.Add(uint16(429), "Retry-After", "30", `{"error": {"message": "slow down"}}`)
	f.Add(uint16(429), "X-Ratelimit-Reset-Tokens", "6m0s", `{"resets_at": 1893459600}`)
	f.Add(uint16(400), "Retry-After-Ms", "NaN", "You will regain access on 2030-02-01 at 00:00 UTC")
	f.Add(uint16(0), "", "", `overloaded {"retryDelay": "1e400"}`)
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, status uint16, name, value, body string) {
		header := http.Header{}
		header.Set(name, value)
		fault := Classify(int(status), header, body, now)
		if fault.Status != int(status) || status != 0 && fault.Kind == "" || status == 401 && fault.Kind != job.BadLogin {
			t.Errorf("status %d gives %+v", status, fault)
		}
		wait := fault.ResumeAt.Sub(now)
		if !fault.ResumeAt.IsZero() && (fault.Kind != job.RateLimit || wait < shortestLimit || wait > longestLimit) {
			t.Errorf("%+v ends in %s", fault, wait)
		}
		if body != "" && messageOf(body) == "" {
			t.Error("the provider's words are lost")
		}
	})
}

// requestOf reads the head of a request as a server would, or skips the test.
func requestOf(t *testing.T, head string) *http.Request {
	t.Helper()
	r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(head + "\r\n\r\n")))
	if err != nil {
		t.Skip(err)
	}
	return r
}

// errNoWayOut ends each request before anything could be dialled.
var errNoWayOut = errors.New("this test has no way out")

// Only a POST with the turn's key, to a path that stays below the provider's, is given the credential.
func FuzzGatewayRequest(f *testing.F) {
	const placeholder = "remitPLACEHOLDER"
	f.Add("POST /chat/completions HTTP/1.1\r\nAuthorization: Bearer " + placeholder)
	f.Add("POST /models/a:generateContent?b HTTP/1.1\r\nX-Goog-Api-Key: " + placeholder)
	f.Add("POST /%2e%2e/keys/messages HTTP/1.1\r\nX-Api-Key: " + placeholder)
	f.Fuzz(func(t *testing.T, head string) {
		r, authorized := requestOf(t, head), false
		g := &Gateway{Placeholder: placeholder, report: func(Refusal) {}}
		g.upstream.Authorize = func(context.Context) (Credential, error) {
			authorized = true
			return Credential{}, errNoWayOut
		}
		g.credit.Store(1)
		g.handle(httptest.NewRecorder(), r)
		if authorized && (r.Method != http.MethodPost || !strings.Contains(head, placeholder) || path.Clean(r.URL.Path) != r.URL.Path) {
			t.Errorf("%s %q gets the credential", r.Method, r.URL.Path)
		}
		if left := g.credit.Load(); left != 1 {
			t.Errorf("a request that was not answered leaves a credit of %d", left)
		}
	})
}

// The proxy looks up only the names that its policy allows, and reports the others.
func FuzzProxyRequest(f *testing.F) {
	f.Add("CONNECT A.invalid.:443 HTTP/1.1")
	f.Add("GET http://x.b.invalid/ HTTP/1.1\r\nHost: c.invalid")
	f.Add("GET http://a.invalid@c.invalid/ HTTP/1.1")
	f.Fuzz(func(t *testing.T, head string) {
		reported, reply := false, httptest.NewRecorder()
		p := &Proxy{exit: Exit{
			Network: contract.Network{Private: true, Allow: []contract.HostPattern{"a.invalid", "*.b.invalid"}},
			Report:  func(_ contract.Host, admitted bool) { reported = !admitted },
			Via:     func(*http.Request) (*url.URL, error) { return nil, nil },
			Lookup: func(_ context.Context, _, host string) ([]netip.Addr, error) {
				if host != "a.invalid" && !strings.HasSuffix(host, ".b.invalid") {
					t.Errorf("%q is looked up", host)
				}
				return nil, errNoWayOut
			},
		}}
		p.handle(reply, requestOf(t, head))
		if reply.Code < http.StatusBadRequest || reported != (reply.Code == http.StatusForbidden) {
			t.Errorf("the status is %d, and a refusal was reported: %t", reply.Code, reported)
		}
	})
}
