package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"remit/internal/opencode"
)

// loopbackVariable names the built programs, for a test binary that runs in a network of its own.
const loopbackVariable = "REMIT_TEST_LOOPBACK"

// inLoopback runs the calling test again, in a network namespace that has only
// loopback. It reports whether this is that run.
func inLoopback(t *testing.T) bool {
	t.Helper()
	if os.Getenv(loopbackVariable) != "" {
		return true
	}
	t.Parallel()
	realTools(t)
	if _, err := exec.LookPath("bwrap"); err != nil {
		unavailable(t, "there is no bubblewrap")
	}
	run := "^" + t.Name() + "$"
	if _, subtests, chosen := strings.Cut(flag.Lookup("test.run").Value.String(), t.Name()+"/"); chosen {
		run += "/" + subtests
	}
	cmd := exec.Command("bwrap", "--unshare-net", "--dev-bind", "/", "/", os.Args[0], "-test.run", run, "-test.parallel=2", "-test.v")
	cmd.Env = append(os.Environ(), loopbackVariable+"="+binDir)
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Errorf("%v:\n%s", err, out)
	}
	return false
}

// A version is one of OpenCode, by its first number.
type version string

// onVersions runs a test on the pinned OpenCode and, if both is true, on version 2.
func onVersions(t *testing.T, both bool, test func(*testing.T, version)) {
	t.Helper()
	for _, v := range []version{"1", "2"} {
		if v == "1" || both {
			t.Run(string(v), func(t *testing.T) {
				t.Parallel()
				test(t, v)
			})
		}
	}
}

func (v version) tools(t *testing.T) opencode.Tools {
	t.Helper()
	tools := realTools(t)
	if v == "2" {
		if tools.Executable = os.Getenv("REMIT_TEST_OPENCODE2"); tools.Executable == "" {
			unavailable(t, "set REMIT_TEST_OPENCODE2=$(.ci/opencode2) for the tests on OpenCode 2")
		}
	}
	return tools
}

// useOpenCode has jobs run on the real one, under a user config that begins with extra.
func (w *world) useOpenCode(v version, extra string) {
	tools := v.tools(w.t)
	w.check(writeFiles(w.home(), map[string]string{"config.toml": userConfig(extra, tools.Executable, tools)}))
}

// An internet stands in for every provider. It is the world's HTTPS proxy, and answers in the name of each host.
type internet struct {
	// steps are the commands of each builder, before it delivers.
	steps []string
	// handle, if set, may answer a request, and onCall sees each call of a model.
	handle func(http.ResponseWriter, *http.Request, string) bool
	onCall func(call)

	mu    sync.Mutex
	calls []call
}

// A call is a request to a model.
type call struct {
	url    string
	header http.Header
	body   string
}

func (n *internet) all() []call {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.calls)
}

var providerHosts = []string{
	"api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com", "api.deepseek.com",
	"chatgpt.com", "auth.openai.com", "api.githubcopilot.com", "sso.company.example", "ai.company.example",
}

// connect makes n the only way out of w.
func (w *world) connect(n *internet) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	w.check(err)
	template := &x509.Certificate{DNSNames: providerHosts, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	w.check(err)
	hosts := httptest.NewUnstartedServer(n)
	hosts.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
	hosts.StartTLS()
	proxy := httptest.NewServer(http.HandlerFunc(func(res http.ResponseWriter, _ *http.Request) {
		outside, err := net.Dial("tcp", hosts.Listener.Addr().String())
		if err != nil {
			return
		}
		defer outside.Close()
		inside, _, _ := http.NewResponseController(res).Hijack()
		defer inside.Close()
		fmt.Fprint(inside, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(outside, inside) }()
		_, _ = io.Copy(inside, outside)
	}))
	w.t.Cleanup(func() { hosts.CloseClientConnections(); hosts.Close(); proxy.Close() })
	w.check(writeFiles(w.dir, map[string]string{"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))}))
	w.env = append(w.env, "HTTPS_PROXY="+proxy.URL, "NODE_EXTRA_CA_CERTS="+filepath.Join(w.dir, "ca.pem"))
}

var (
	turnIDs  = regexp.MustCompile(`Job: (\w+)\\nTurn: (\w+)\\n`)
	toolCall = regexp.MustCompile(`: step\d+;`)
)

func (n *internet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data, _ := io.ReadAll(r.Body)
	c := call{"https://" + r.Host + r.URL.Path, r.Header, string(data)}
	if n.handle != nil && n.handle(w, r, c.body) {
		return
	}
	ids := turnIDs.FindStringSubmatch(c.body)
	if ids == nil {
		http.NotFound(w, r)
		return
	}
	n.mu.Lock()
	n.calls = append(n.calls, c)
	n.mu.Unlock()
	if n.onCall != nil {
		n.onCall(c)
	}
	const block = "```remit-%s\n{\"job\": %q, \"turn\": %q, \"summary\": \"ok\", %s}\n```"
	a := answer{text: fmt.Sprintf(block, "delivery", ids[1], ids[2], `"status": "completed"`), tool: "bash"}
	if strings.Contains(c.body, `"name":"shell"`) {
		a.tool = "shell"
	}
	done := len(slices.Compact(toolCall.FindAllString(c.body, -1)))
	if strings.Contains(c.body, "You are the reviewer") {
		a.text = fmt.Sprintf(block, "verdict", ids[1], ids[2], `"verdict": "approve"`)
	} else if done < len(n.steps) {
		a.id, a.arguments = fmt.Sprint("call_", done), quoted(map[string]string{"command": fmt.Sprintf(": step%d; %s", done, n.steps[done])})
	}
	a.send(w, r)
}

// send streams a as the reply to r.
func (a answer) send(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range a.in(r.URL.Path) {
		// Claude Code reads only events that have a name.
		if kind, ok := strings.CutPrefix(event, `{"type":"`); ok {
			name, _, _ := strings.Cut(kind, `"`)
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", event)
	}
}

func quoted[T string | map[string]string](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// An answer calls a tool if it has arguments, and else is text.
type answer struct {
	text, tool, id, arguments string
	// namespace is the tool's, and freeform says that it takes plain text. Only Codex has either.
	namespace string
	freeform  bool
}

// in returns the events of a, in the format that a path is for.
func (a answer) in(path string) []string {
	switch {
	case strings.HasSuffix(path, "/messages"):
		return a.anthropic()
	case strings.HasSuffix(path, "/responses"):
		return a.responses()
	case strings.HasSuffix(path, ":streamGenerateContent"):
		part := fmt.Sprintf(`{"text":%s}`, quoted(a.text))
		if a.arguments != "" {
			part = fmt.Sprintf(`{"functionCall":{"name":%q,"args":%s}}`, a.tool, a.arguments)
		}
		const usage = `"usageMetadata":{"promptTokenCount":9,"candidatesTokenCount":1,"totalTokenCount":10}`
		return []string{fmt.Sprintf(`{"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":"STOP"}],%s}`, part, usage)}
	}
	delta, reason := fmt.Sprintf(`{"content":%s}`, quoted(a.text)), "stop"
	if a.arguments != "" {
		const format = `{"tool_calls":[{"index":0,"id":%q,"type":"function","function":{"name":%q,"arguments":%s}}]}`
		delta, reason = fmt.Sprintf(format, a.id, a.tool, quoted(a.arguments)), "tool_calls"
	}
	return []string{
		fmt.Sprintf(`{"choices":[{"index":0,"delta":%s}]}`, delta),
		fmt.Sprintf(`{"choices":[{"index":0,"delta":{},"finish_reason":%q}],"usage":{"prompt_tokens":9,"completion_tokens":1}}`, reason),
		"[DONE]",
	}
}

func (a answer) anthropic() []string {
	block, delta, reason := `{"type":"text","text":""}`, fmt.Sprintf(`{"type":"text_delta","text":%s}`, quoted(a.text)), "end_turn"
	if a.arguments != "" {
		block = fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":{}}`, a.id, a.tool)
		delta, reason = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, quoted(a.arguments)), "tool_use"
	}
	return []string{
		`{"type":"message_start","message":{"id":"m` + a.id + `","content":[],"role":"assistant","usage":{"input_tokens":9}}}`,
		`{"type":"content_block_start","index":0,"content_block":` + block + `}`,
		`{"type":"content_block_delta","index":0,"delta":` + delta + `}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":"` + reason + `"},"usage":{"output_tokens":1}}`,
		`{"type":"message_stop"}`,
	}
}

func (a answer) responses() []string {
	item := `{"type":"message","id":"i","role":"assistant","content":[]}`
	delta := fmt.Sprintf(`{"type":"response.output_text.delta","item_id":"i","output_index":0,"delta":%s}`, quoted(a.text))
	if a.arguments != "" {
		fields := map[string]string{"type": "function_call", "id": a.id, "call_id": a.id, "name": a.tool, "status": "completed"}
		if a.freeform {
			fields["type"], fields["input"] = "custom_tool_call", a.arguments
		} else {
			fields["arguments"] = a.arguments
		}
		if a.namespace != "" {
			fields["namespace"] = a.namespace
		}
		item, delta = quoted(fields), `{"type":"response.in_progress"}`
	}
	return []string{
		`{"type":"response.created","response":{"id":"r","created_at":1,"model":"m"}}`,
		`{"type":"response.output_item.added","output_index":0,"item":` + item + `}`,
		delta,
		`{"type":"response.output_item.done","output_index":0,"item":` + item + `}`,
		`{"type":"response.completed","response":{"id":"r","usage":{"input_tokens":9,"output_tokens":1,"total_tokens":10}}}`,
	}
}
