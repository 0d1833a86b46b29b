package gateway

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"remit/internal/job"
)

const realKey = "dummy-real-key-0123456789"

func listen(t *testing.T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// open returns a gateway to a provider at /v1?api-version=7, and what it reports.
func open(t *testing.T, c Credential, provider http.HandlerFunc) (*Gateway, <-chan Refusal) {
	t.Helper()
	server := httptest.NewServer(provider)
	t.Cleanup(server.Close)
	base, _ := url.Parse(server.URL + "/v1?api-version=7")
	reports := make(chan Refusal, 2*spareRequests)
	authorize := func(context.Context) (Credential, error) { return c, nil }
	g := Serve(listen(t), Upstream{base, authorize}, func(r Refusal) { reports <- r })
	t.Cleanup(g.Close)
	return g, reports
}

// call sends a request, given as its method and path. In headers, KEY stands for the placeholder.
func call(t *testing.T, g *Gateway, line string, headers ...string) (status int, header http.Header, body string) {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(g.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	head := strings.ReplaceAll(strings.Join(append(headers, "Host: elsewhere.example", "Content-Length: 0"), "\r\n"), "KEY", g.Placeholder)
	fmt.Fprintf(conn, "%s HTTP/1.1\r\n%s\r\n\r\n", line, head)
	res, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	text, _ := io.ReadAll(res.Body)
	return res.StatusCode, res.Header, string(text)
}

func TestOnlyACallOfTheModelGetsTheKey(t *testing.T) {
	g, _ := open(t, Credential{Key: realKey}, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.URL, "|", r.Header.Get("Authorization"), "|", r.Header.Get("X-Api-Key"), "|", r.Header.Get("X-Echo"))
	})
	const bearer = "Authorization: Bearer KEY"
	for _, tt := range []struct {
		line    string
		headers []string
		want    string
	}{
		{"POST /chat/completions", []string{bearer}, "/v1/chat/completions?api-version=7|Bearer " + realKey + "||"},
		{"POST /messages?beta=true", []string{"X-Api-Key: KEY"}, "/v1/messages?api-version=7&beta=true||" + realKey + "|"},
		{"POST /models/m-1.5:streamGenerateContent", []string{bearer}, "/v1/models/m-1.5:streamGenerateContent?"},
		{"POST http://elsewhere.example/responses", []string{bearer}, "/v1/responses?"},
		{"POST /responses", []string{bearer, "X-Echo: KEY"}, "||" + g.Placeholder},
		{"POST /responses", nil, "lacks this turn's key"},
		{"POST /responses", []string{"Authorization: Bearer " + realKey}, "lacks this turn's key"},
		{"POST /responses", []string{"X-Echo: KEY"}, "lacks this turn's key"},
		{"GET /responses", []string{bearer}, "only calls of a model"},
		{"POST /keys", []string{bearer}, "only calls of a model"},
		{"POST /../admin/messages", []string{bearer}, "only calls of a model"},
		{"POST /%2e%2e/admin/messages", []string{bearer}, "only calls of a model"},
		{"POST /keys%3F/messages", []string{bearer}, "only calls of a model"},
		{"POST /responses", []string{bearer, "Connection: upgrade", "Upgrade: websocket"}, "only calls of a model"},
	} {
		if _, _, body := call(t, g, tt.line, tt.headers...); !strings.Contains(body, tt.want) {
			t.Errorf("%s %q: got %q, want %q", tt.line, tt.headers, body, tt.want)
		}
	}
}

func TestAServerWithoutAKeyGetsNone(t *testing.T) {
	g, _ := open(t, Credential{Header: http.Header{"X-Team": {"a"}}}, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header["Authorization"], r.Header["X-Team"])
	})
	if _, _, body := call(t, g, "POST /messages", "Authorization: Bearer KEY", "X-Team: b"); body != "[] [a]" {
		t.Errorf("the server got %s", body)
	}
}

func TestAReplyIsPassedOnAsItComes(t *testing.T) {
	read := make(chan struct{})
	g, _ := open(t, Credential{}, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "first")
		_ = http.NewResponseController(w).Flush()
		<-read
	})
	req, _ := http.NewRequest(http.MethodPost, g.URL+"/messages", nil)
	req.Header.Set("X-Api-Key", g.Placeholder)
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	defer close(read)
	if line, err := bufio.NewReader(res.Body).ReadString('\n'); line != "first\n" {
		t.Errorf("got %q, %v", line, err)
	}
}

func TestARefusalLosesTheKeyAndGainsItsTime(t *testing.T) {
	g, reports := open(t, Credential{Key: realKey}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Echo", realKey)
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, `{"error":{"message":"%s is spent","resets_in_seconds":90}}`, realKey)
	})
	status, header, body := call(t, g, "POST /messages", "X-Api-Key: KEY")
	if all := fmt.Sprint(header, body); strings.Contains(all, realKey) || status != 429 || !strings.HasPrefix(header.Get("Retry-After"), "9") {
		t.Errorf("the worker got %d %s", status, all)
	}
	if r := <-reports; r.Kind != job.RateLimit || r.Status != 403 || r.Message != "[redacted] is spent" || r.ResumeAt.IsZero() {
		t.Errorf("the report is %+v", r)
	}
}

func TestRequestsAreBoundByStepsAndByTheTurn(t *testing.T) {
	g, _ := open(t, Credential{}, func(http.ResponseWriter, *http.Request) {})
	answered := func() (n int) {
		for n <= spareRequests {
			if status, _, _ := call(t, g, "POST /messages", "X-Api-Key: KEY"); status != http.StatusOK {
				break
			}
			n++
		}
		return n
	}
	first := answered()
	g.Stepped()
	if second := answered(); first != spareRequests || second != 1 {
		t.Errorf("%d requests were answered, and after a step %d", first, second)
	}
	other, _ := open(t, Credential{}, func(http.ResponseWriter, *http.Request) {})
	if status, _, _ := call(t, other, "POST /messages", "X-Api-Key: "+g.Placeholder); status != http.StatusUnauthorized {
		t.Errorf("another turn's placeholder got %d", status)
	}
}

func TestClassify(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	const spent = "X-Ratelimit-Remaining-Tokens: 0|X-Ratelimit-Reset-Tokens: 6m0s|X-Ratelimit-Remaining-Requests: 9|X-Ratelimit-Reset-Requests: 1h"
	for _, tt := range []struct {
		status        int
		headers, body string
		kind          job.FaultKind
		wait          time.Duration
	}{
		{429, "Retry-After: 3600", "", job.RateLimit, time.Hour},
		{429, "Retry-After: Tue, 01 Jan 2030 02:00:00 GMT", "", job.RateLimit, 2 * time.Hour},
		{429, "Retry-After-Ms: 1500", "", job.RateLimit, 2 * time.Second},
		{429, spent, "", job.RateLimit, 6 * time.Minute},
		{429, "Anthropic-Ratelimit-Tokens-Remaining: 0|Anthropic-Ratelimit-Tokens-Reset: 2030-01-01T00:01:00Z", "", job.RateLimit, time.Minute},
		{429, "", `{"error":{"type":"usage_limit_reached","resets_at":1893459600}}`, job.RateLimit, time.Hour},
		{429, "", `{"error":{"message":"quota exceeded","details":[{"retryDelay":"37s"}]}}`, job.RateLimit, 37 * time.Second},
		{429, "", `{"metadata":{"headers":{"X-RateLimit-Reset":"1893459600000"}}}`, job.RateLimit, time.Hour},
		{400, "", "You will regain access on 2030-01-02 at 00:00 UTC.", job.RateLimit, 24 * time.Hour},
		{503, "Retry-After: 30", "", job.RateLimit, 30 * time.Second},
		{402, "Retry-After: 30", "", job.RateLimit, 30 * time.Second},
		{429, "", "", job.RateLimit, 0},
		{429, "Retry-After: soon", "", job.RateLimit, 0},
		{429, "Retry-After: -5", "", job.RateLimit, 0},
		{429, "Retry-After: 1e300", "", job.RateLimit, 0},
		{429, "Retry-After: NaN", "", job.RateLimit, 0},
		{429, spent, `{"error":{"code":"insufficient_quota"}}`, job.Quota, 0},
		{400, "", "Your credit balance is too low", job.Quota, 0},
		{402, "", "", job.Quota, 0},
		{401, "Retry-After: 30", "", job.BadLogin, 0},
		{403, "", "", job.BadLogin, 0},
		{400, "", "API key not valid.", job.BadLogin, 0},
		{529, "", "", job.Overload, 0},
		{500, "Retry-After-Ms: 1", "", job.Overload, 0},
		{400, spent, "no such parameter: rate_limit", job.BadRequest, 0},
		{404, "", "", job.BadRequest, 0},
		{0, "", "overloaded_error", job.Overload, 0},
		{0, "", "Cannot connect to API", job.Unreachable, 0},
		{0, "", "odd", "", 0},
	} {
		header := http.Header{}
		for line := range strings.SplitSeq(tt.headers, "|") {
			if name, value, ok := strings.Cut(line, ": "); ok {
				header.Set(name, value)
			}
		}
		want := job.ProviderFault{Kind: tt.kind, Status: tt.status}
		if tt.wait > 0 {
			want.ResumeAt = now.Add(tt.wait)
		}
		if got := Classify(tt.status, header, tt.body, now); got != want {
			t.Errorf("%d %s %s: got %+v, want %+v", tt.status, tt.headers, tt.body, got, want)
		}
	}
}
