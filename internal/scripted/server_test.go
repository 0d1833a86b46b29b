package scripted_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"remit/internal/scripted"
)

func serve(t *testing.T, script func(scripted.Request) scripted.Reply) *scripted.Server {
	t.Helper()
	server, err := scripted.Serve(script)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	return server
}

// post returns the status and the body, or 0 if there was no response.
func post(server *scripted.Server, body string) (int, string) {
	resp, err := http.Post(server.URL()+"/chat/completions", "application/json", strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data)
}

func TestScriptSeesTheLatestExchange(t *testing.T) {
	requests := make(chan scripted.Request, 1)
	server := serve(t, func(r scripted.Request) scripted.Reply {
		requests <- r
		return scripted.Fail(http.StatusTeapot, `a "b"`)
	})
	status, body := post(server, `{"tools": [{"function": {"name": "read"}}], "messages": [
		{"role": "system", "content": "rules"}, {"role": "user", "content": "old"}, {"role": "tool", "content": "stale"},
		{"role": "user", "content": [{"text": "ne"}, {"text": "w"}]}, {"role": "assistant", "content": null}, {"role": "tool", "content": "fresh"}]}`)
	if status != http.StatusTeapot || body != `{"error":{"message":"a \"b\""}}` {
		t.Fatalf("response = %d %s", status, body)
	}
	want := scripted.Request{System: "rules\n", Prompt: "ne\nw", Tools: []string{"read"}, Results: []string{"fresh"}}
	if diff := cmp.Diff(want, <-requests, cmp.AllowUnexported(scripted.Request{})); diff != "" {
		t.Errorf("request (-want +got):\n%s", diff)
	}
	if status, body := post(server, "{"); status != http.StatusBadRequest {
		t.Errorf("response to a broken request = %d %s", status, body)
	}
}

func TestCloseEndsAHangingRequest(t *testing.T) {
	asked := make(chan struct{})
	server := serve(t, func(scripted.Request) scripted.Reply {
		close(asked)
		return scripted.Reply{Hang: true}
	})
	go func() {
		<-asked
		server.Close()
	}()
	if status, body := post(server, "{}"); status != 0 {
		t.Errorf("response = %d %s", status, body)
	}
}
