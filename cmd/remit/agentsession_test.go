package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"remit/internal/job"
)

// withClients is [inLoopback], for a test that runs the real Claude Code or Codex.
func withClients(t *testing.T) bool {
	t.Helper()
	if os.Getenv("REMIT_TEST_CLIENTS") == "" {
		unavailable(t, "set REMIT_TEST_CLIENTS=$(.ci/clients) for the tests of Claude Code and Codex")
	}
	return inLoopback(t)
}

func clientPath(name string) string { return filepath.Join(os.Getenv("REMIT_TEST_CLIENTS"), name) }

// An agentSession is one headless run of a real client, in which the test plays the model.
type agentSession struct {
	*world
	// remitTool returns the client's call of one of Remit's tools.
	remitTool func(name string) answer

	model    *httptest.Server
	requests chan modelRequest
	answers  chan answer
	calls    int
	// latest is the request that waits for an answer.
	latest modelRequest

	client *exec.Cmd
	output bytes.Buffer
	exited chan struct{}
}

// A modelRequest has Messages in Anthropic's format, and Input in that of the Responses API.
type modelRequest struct {
	Tools           []any
	Messages, Input []map[string]any
}

// newAgentSession starts the model's server.
func (w *world) newAgentSession(remitTool func(string) answer) *agentSession {
	s := &agentSession{
		world: w, remitTool: remitTool,
		requests: make(chan modelRequest, 1), answers: make(chan answer, 1), exited: make(chan struct{}),
	}
	s.model = httptest.NewServer(http.HandlerFunc(func(res http.ResponseWriter, r *http.Request) {
		var req modelRequest
		// A client also asks for titles and the like, with no tools.
		if json.NewDecoder(r.Body).Decode(&req) != nil || len(req.Tools) == 0 {
			answer{text: "ok"}.send(res, r)
			return
		}
		s.requests <- req
		select {
		case a := <-s.answers:
			a.send(res, r)
		case <-s.exited:
		}
	}))
	w.t.Cleanup(s.model.Close)
	return s
}

// begin starts the client, and waits until it asks the model.
func (s *agentSession) begin(client *exec.Cmd) {
	s.t.Helper()
	s.client, client.Stdout, client.Stderr, client.WaitDelay = client, &s.output, &s.output, time.Second
	s.check(client.Start())
	go func() {
		_ = client.Wait() // The status is read from ProcessState.
		close(s.exited)
	}()
	s.t.Cleanup(s.kill)
	s.await()
}

func (s *agentSession) kill() {
	_ = s.client.Process.Kill() // It may have ended.
	<-s.exited
}

func (s *agentSession) await() {
	s.t.Helper()
	select {
	case s.latest = <-s.requests:
		return
	case <-s.exited:
	case <-time.After(patience):
	}
	s.kill()
	s.t.Fatalf("after %d calls, the client does not ask the model:\n%s", s.calls, &s.output)
}

// end has the model finish, and expects the client to exit with success.
func (s *agentSession) end() {
	s.t.Helper()
	s.answers <- answer{text: "Done."}
	select {
	case <-s.exited:
	case <-time.After(patience):
		s.kill()
	}
	if !s.client.ProcessState.Success() {
		s.t.Fatalf("the client ended with %s:\n%s", s.client.ProcessState, &s.output)
	}
}

// send has the model call a tool, and returns all that the client then tells it.
func (s *agentSession) send(a answer) string {
	s.t.Helper()
	s.calls++
	a.id = fmt.Sprint("call_", s.calls)
	s.answers <- a
	s.await()
	var news []string
	for _, item := range slices.Backward(slices.Concat(s.latest.Messages, s.latest.Input)) {
		if item["role"] == "assistant" || item["name"] != nil {
			break
		}
		news = append(textsIn(item), news...)
	}
	return strings.Join(news, "\n")
}

func (s *agentSession) use(tool string, arguments map[string]any) string {
	s.t.Helper()
	return s.send(answer{tool: tool, arguments: compactJSON(arguments)})
}

// textsIn returns what a model would read of a message, in either format.
func textsIn(value any) (texts []string) {
	switch v := value.(type) {
	case string:
		return []string{v}
	case []any:
		for _, part := range v {
			texts = append(texts, textsIn(part)...)
		}
	case map[string]any:
		return textsIn([]any{v["content"], v["output"], v["text"]})
	}
	return texts
}

// An agentsView is what an agent acts on in a reply of the brief tools.
type agentsView struct {
	State     job.State
	AppliedTo string `json:"applied_to"`
	Next      struct {
		Tool      string
		Arguments map[string]any
	}
}

// step calls one of Remit's tools, after which the job must be in one of the given states.
func (s *agentSession) step(tool string, arguments map[string]any, want ...job.State) (reply agentsView) {
	s.t.Helper()
	a := s.remitTool(tool)
	a.arguments = compactJSON(arguments)
	told := s.send(a)
	// A client may put words of its own around the reply.
	err := json.NewDecoder(strings.NewReader(told[max(0, strings.Index(told, "{")):])).Decode(&reply)
	if err != nil || !slices.Contains(want, reply.State) {
		s.t.Fatalf("after %s the job is not in %v:\n%s", tool, want, told)
	}
	return reply
}

// follow makes the call that a reply advises, with more arguments.
func (s *agentSession) follow(last agentsView, more map[string]any, want ...job.State) agentsView {
	s.t.Helper()
	maps.Copy(last.Next.Arguments, more)
	return s.step(last.Next.Tool, last.Next.Arguments, want...)
}

// settle waits, as the replies advise, until a job has come to a state.
func (s *agentSession) settle(reply agentsView, want job.State) agentsView {
	s.t.Helper()
	for reply.State != want {
		reply = s.follow(reply, nil, job.Queued, job.Running, want)
	}
	return reply
}

// delegate takes a task through a question to an applied change, and returns where that was applied.
// The builder runs first, if there is such a command, and then writes its answer into a.txt.
func (s *agentSession) delegate(first string) string {
	s.t.Helper()
	task := fakeTask(`builder() {
	if [ "$N" = 1 ]; then ` + cmp.Or(first, ":") + `; ask "Which word?"; else prompt_has "Write two."; echo two >a.txt; fi
}`)
	start := map[string]any{"lane": "coding", "task": task, "checks": []string{"grep -qx two a.txt"}}
	reply := s.settle(s.step("job_start", start, job.Queued, job.Running, job.NeedsInput), job.NeedsInput)
	reply = s.settle(s.follow(reply, map[string]any{"text": "Write two."}, job.Queued, job.Running, job.Ready), job.Ready)
	return s.follow(reply, nil, job.Accepted).AppliedTo
}

// tells fails the test unless what the model was told about something has each of the phrases.
func (s *agentSession) tells(about, told string, phrases ...string) {
	s.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(told, phrase) {
			s.t.Errorf("of %s, the model is not told %q:\n%s", about, phrase, told)
		}
	}
}

// holds fails the test unless a file of the repository has that content.
func (w *world) holds(file, want string) {
	w.t.Helper()
	if got, err := os.ReadFile(filepath.Join(w.repo, file)); err != nil || string(got) != want {
		w.t.Errorf("%s holds %q (%v), want %q", file, got, err, want)
	}
}
