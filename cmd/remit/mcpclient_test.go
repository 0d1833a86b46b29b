package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"remit/internal/api"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/lists"
)

// mcpLimit is the most bytes that a reply of a tool may have on the wire.
const mcpLimit = 24_000

// A jsonObject holds the arguments of a call, or a reply in general form.
type jsonObject = map[string]any

// An mcpClient speaks raw JSON-RPC to a remit mcp, so that it sees every byte.
// It holds each line and each reply to the rules that apply to all.
type mcpClient struct {
	*world
	server     *exec.Cmd
	stdin      io.WriteCloser
	stderrFile string
	lines      chan []byte
	lastID     int

	// brief is true for the brief tool set, and roots are the directories that it says it works in.
	brief bool
	roots []string
	// received counts the bytes of the tools' replies.
	received int

	instructions string
	progress     []mcpProgress
	unclaimed    map[int]mcpMessage
}

type mcpProgress struct {
	Token    string `json:"progressToken"`
	Progress float64
	Message  string
}

type mcpMessage struct {
	JSONRPC, Method string
	ID              int
	Params          mcpProgress
	Result, Error   json.RawMessage
	size            int
}

// mcp starts a server in the repository, for a client of the given name.
func (w *world) mcp(name string, flags ...string) *mcpClient {
	w.t.Helper()
	return w.mcpWithRoots(name, nil, flags...)
}

func (w *world) mcpWithRoots(name string, roots []string, flags ...string) *mcpClient {
	w.t.Helper()
	c := &mcpClient{
		world: w, server: w.command("remit", append([]string{"mcp"}, flags...)...), brief: slices.Contains(flags, "--brief"), roots: roots,
		lines: make(chan []byte, 1024), unclaimed: map[int]mcpMessage{},
	}
	can := jsonObject{}
	if roots != nil {
		can["roots"] = jsonObject{}
	}
	stderr, err := os.CreateTemp(w.dir, "stderr-")
	w.check(err)
	defer stderr.Close()
	c.server.Stderr, c.stderrFile = stderr, stderr.Name()
	c.stdin, err = c.server.StdinPipe()
	w.check(err)
	stdout, err := c.server.StdoutPipe()
	w.check(err)
	w.check(c.server.Start())
	w.t.Cleanup(c.hangUp)
	go func() {
		defer close(c.lines)
		for r := bufio.NewReader(stdout); ; {
			line, err := r.ReadBytes('\n')
			if err != nil {
				return
			}
			c.lines <- line
		}
	}()
	hello := c.await(c.request("initialize", jsonObject{
		"protocolVersion": "2025-06-18", "capabilities": can, "clientInfo": jsonObject{"name": name, "version": "1"},
	}))
	c.instructions = fromJSON[struct{ Instructions string }](w.t, hello.Result).Instructions
	c.send(jsonObject{"method": "notifications/initialized"})
	return c
}

func fromJSON[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatalf("%v in %.500s", err, data)
	}
	return value
}

// hangUp closes the server's input, upon which it must exit cleanly.
func (c *mcpClient) hangUp() {
	if c.server.ProcessState != nil {
		return
	}
	c.stdin.Close()
	defer time.AfterFunc(patience, func() { _ = c.server.Process.Kill() }).Stop()
	if err := c.server.Wait(); err != nil {
		c.t.Errorf("remit mcp: %v\n%s", err, c.stderr())
	}
}

func (c *mcpClient) stderr() string {
	text, _ := os.ReadFile(c.stderrFile)
	return string(text)
}

func (c *mcpClient) send(message jsonObject) {
	c.t.Helper()
	message["jsonrpc"] = "2.0"
	c.check(json.NewEncoder(c.stdin).Encode(message))
}

func (c *mcpClient) request(method string, params jsonObject) (id int) {
	c.t.Helper()
	c.lastID++
	c.send(jsonObject{"id": c.lastID, "method": method, "params": params})
	return c.lastID
}

// begin sends a call with a progress token, and does not wait for its reply.
func (c *mcpClient) begin(tool string, args jsonObject) (id int) {
	c.t.Helper()
	return c.request("tools/call", jsonObject{"name": tool, "arguments": args, "_meta": jsonObject{"progressToken": tool}})
}

func (c *mcpClient) cancel(id int) {
	c.t.Helper()
	c.send(jsonObject{"method": "notifications/cancelled", "params": jsonObject{"requestId": id}})
}

// receive takes one message from the server.
func (c *mcpClient) receive() {
	c.t.Helper()
	select {
	case line := <-c.lines:
		m := fromJSON[mcpMessage](c.t, line)
		switch m.size = len(line); {
		case m.JSONRPC != "2.0" || m.Error != nil:
			c.t.Fatalf("the server wrote %.500s\n%s", line, c.stderr())
		case m.Method == "notifications/progress":
			c.progress = append(c.progress, m.Params)
		case m.Method == "roots/list":
			root := func(dir string) jsonObject {
				return jsonObject{"uri": new(url.URL{Scheme: "file", Path: dir}).String()}
			}
			c.send(jsonObject{"id": m.ID, "result": jsonObject{"roots": lists.Map(c.roots, root)}})
		default:
			c.unclaimed[m.ID] = m
		}
	case <-time.After(patience):
		c.t.Fatalf("the server is silent\n%s", c.stderr())
	}
}

func (c *mcpClient) await(id int) mcpMessage {
	c.t.Helper()
	for c.unclaimed[id].Result == nil {
		c.receive()
	}
	defer delete(c.unclaimed, id)
	return c.unclaimed[id]
}

// result returns the JSON of a tool's reply, and whether it is an error.
func (c *mcpClient) result(id int) (data []byte, isError bool) {
	c.t.Helper()
	m := c.await(id)
	r := fromJSON[struct {
		Content           []struct{ Type, Text string }
		StructuredContent jsonObject
		IsError           bool
	}](c.t, m.Result)
	c.received += m.size
	if c.brief {
		if len(r.Content) != 1 || r.StructuredContent != nil {
			c.t.Fatalf("a brief reply is not one text: %.500s", m.Result)
		}
		return []byte(r.Content[0].Text), r.IsError
	}
	if m.size > mcpLimit {
		c.t.Fatalf("a reply has %d bytes: %.500s", m.size, m.Result)
	}
	if len(r.Content) != 1 || !reflect.DeepEqual(fromJSON[jsonObject](c.t, []byte(r.Content[0].Text)), r.StructuredContent) {
		c.t.Fatalf("the text and the structured content differ: %s", m.Result)
	}
	return []byte(r.Content[0].Text), r.IsError
}

// call returns the reply of a call that must succeed.
func (c *mcpClient) call(tool string, args jsonObject) []byte {
	c.t.Helper()
	data, isError := c.result(c.request("tools/call", jsonObject{"name": tool, "arguments": args}))
	if isError {
		c.t.Fatalf("%s failed: %s", tool, data)
	}
	return data
}

// refused makes a call that must fail with code, and mention words.
func (c *mcpClient) refused(code fault.Code, words, tool string, args jsonObject) {
	c.t.Helper()
	data, isError := c.result(c.begin(tool, args))
	e := fromJSON[struct{ Error fault.Error }](c.t, data).Error
	if !isError || e.Code != code || e.Hint == "" || !strings.Contains(e.Message+"\n"+e.Hint, words) {
		c.t.Errorf("%s %.200s: want %s with %q and a hint, got %.600s", tool, fmt.Sprint(args), code, words, data)
	}
}

type mcpRemarks struct {
	Cut, Untrusted struct {
		Fields []string
		Note   string
	}
}

// job makes a call whose reply must be a job in the given state, if one is given.
func (c *mcpClient) job(want job.State, tool string, args jsonObject) api.Job {
	c.t.Helper()
	data := c.call(tool, args)
	j := fromJSON[api.Job](c.t, data)
	if want != "" && j.State != want {
		c.t.Fatalf("after %s the job is not %s: %s", tool, want, data)
	}
	return j
}

func overlaid(args, more jsonObject) jsonObject {
	args = maps.Clone(args)
	maps.Copy(args, more)
	return args
}

func missionArgs(more jsonObject) jsonObject {
	return overlaid(jsonObject{"repo": ".", "objective": "Improve a.txt", "criteria": []string{"It is better"}}, more)
}

func (c *mcpClient) open(more jsonObject) api.Mission {
	c.t.Helper()
	return fromJSON[api.Mission](c.t, c.call("mission_open", missionArgs(more)))
}

// Scripts for the fake worker.
const (
	mcpEdit = `builder() { echo "round $ROUND" > a.txt; }`
	mcpHang = `builder() { tool "echo at work"; sleep 600; }`
)

func startArgs(m api.Mission, script string, more jsonObject) jsonObject {
	return overlaid(jsonObject{"lease": m.Lease, "criterion": "c1", "lane": "coding", "task": fakeTask(script)}, more)
}

func (c *mcpClient) wait(want job.State, id job.ID) api.Job {
	c.t.Helper()
	return c.job(want, "job_wait", jsonObject{"job": id, "timeout_seconds": patience.Seconds()})
}

// work starts a job, and waits until it is in the given state.
func (c *mcpClient) work(want job.State, m api.Mission, script string, more jsonObject) api.Job {
	c.t.Helper()
	return c.wait(want, c.job("", "job_start", startArgs(m, script, more)).ID)
}

func (c *mcpClient) page(args jsonObject) api.Page {
	c.t.Helper()
	return fromJSON[api.Page](c.t, c.call("job_read", args))
}

// read returns all the pages of a part, joined.
func (c *mcpClient) read(args jsonObject) string {
	c.t.Helper()
	var text strings.Builder
	for {
		page := c.page(args)
		text.WriteString(page.Text)
		if page.Next == nil {
			return text.String()
		}
		args = overlaid(args, jsonObject{"cursor": page.Next})
	}
}
