// Package scripted serves a model whose answers come from a Go function. It
// speaks enough of the OpenAI chat protocol for the real OpenCode to work with
// it on loopback, without an account.
package scripted

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// Model is the name that [Server.Config] gives the model.
	Model = "scripted/model"
	// Key is the API key in [Server.Config]. The server does not check it.
	Key = "scripted-key-5b1f0c9e7d24"
	// StepTokens is the usage that every answer reports.
	StepTokens = 1050
	// StepCost is what that comes to, in dollars.
	StepCost = 0.00375
)

// A Server is a running model.
type Server struct {
	script func(Request) Reply
	addr   net.Addr
	http   *http.Server
	serial atomic.Int64
}

// Serve starts a model on a free loopback port. Script answers each request,
// and is called concurrently when requests overlap.
func Serve(script func(Request) Reply) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("serve a scripted model: %w", err)
	}
	s := &Server{script: script, addr: listener.Addr()}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", s.complete)
	s.http = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = s.http.Serve(listener) }() // it returns when the server is closed
	return s, nil
}

// Close stops the server and drops its connections.
func (s *Server) Close() error { return s.http.Close() }

// URL returns the base URL of the API.
func (s *Server) URL() string { return "http://" + s.addr.String() + "/v1" }

// Config returns an opencode.json that defines [Model], with a price, and selects it.
func (s *Server) Config() string {
	return fmt.Sprintf(`{
  "model": %q,
  "provider": {
    "scripted": {
      "npm": "@ai-sdk/openai-compatible",
      "options": {"baseURL": %q, "apiKey": %q},
      "models": {"model": {"limit": {"context": 200000, "output": 8000}, "cost": {"input": 3, "output": 15}}}
    }
  }
}
`, Model, s.URL(), Key)
}

func (s *Server) complete(w http.ResponseWriter, r *http.Request) {
	req, err := readRequest(r)
	if err != nil {
		Fail(http.StatusBadRequest, err.Error()).send(w, 0)
		return
	}
	reply := s.script(req)
	if req.version2 {
		reply = reply.inVersion2()
	}
	if reply.Hang {
		// net/http notices that a client has left only after the whole body is read.
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
		return
	}
	reply.send(w, s.serial.Add(1))
}

// A Request is what the model is told before one step.
type Request struct {
	Session       string
	System        string   // all system messages
	Prompt        string   // the latest user message
	Tools         []string // the names of the tools on offer
	Descriptions  string   // the descriptions of those tools
	Results       []string // the tool results since Prompt, oldest first
	Authorization string   // the header's value
	Effort        string   // the reasoning effort
	Images        int      // how many the messages hold

	// version2 is true if the tools are those of OpenCode 2. A script sees and uses the names of version 1.
	version2 bool
}

func readRequest(r *http.Request) (Request, error) {
	var body struct {
		Messages []struct {
			Role    string
			Content content
		}
		Tools []struct {
			Function struct {
				Name, Description string
				Parameters        struct{ Properties map[string]json.RawMessage }
			}
		}
		Effort string `json:"reasoning_effort"`
	}
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		return Request{}, fmt.Errorf("read a chat request: %w", err)
	}
	req := Request{Session: r.Header.Get("X-Session-Id"), Authorization: r.Header.Get("Authorization"), Effort: body.Effort}
	for _, tool := range body.Tools {
		req.Tools = append(req.Tools, strings.Replace(tool.Function.Name, "shell", "bash", 1))
		req.version2 = req.version2 || tool.Function.Name == "read" && tool.Function.Parameters.Properties["path"] != nil
		req.Descriptions += tool.Function.Description
	}
	for _, message := range body.Messages {
		req.Images += message.Content.images
		switch text := message.Content.text; {
		case message.Role == "system", strings.HasPrefix(text, "<system-update>"):
			req.System += text + "\n"
		case message.Role == "user":
			req.Prompt, req.Results = text, nil
		case message.Role == "tool":
			req.Results = append(req.Results, text)
		}
	}
	return req, nil
}

// content is the content of a message, which is sent as one string or as a list of parts.
type content struct {
	text   string
	images int
}

func (c *content) UnmarshalJSON(data []byte) error {
	var parts []struct{ Type, Text string }
	if json.Unmarshal(data, &parts) != nil {
		return json.Unmarshal(data, &c.text)
	}
	for _, part := range parts {
		c.text = strings.TrimPrefix(c.text+"\n"+part.Text, "\n")
		if part.Type == "image_url" {
			c.images++
		}
	}
	return nil
}

// A Reply is the model's answer to one request. The first of Hang, Status,
// Tool and Text that is set decides its kind.
type Reply struct {
	// Hang answers nothing, until the client leaves or the server closes.
	Hang bool
	// Status fails the request, with Text as the message. A client that
	// retries is told to do so at once, or else after RetryAfter.
	Status     int
	RetryAfter time.Duration
	// Tool is called with Arguments, whose values must encode as JSON.
	Tool      string
	Arguments map[string]any
	// Text ends the turn.
	Text string
	// Reason, if set, takes the place of the finish reason that fits.
	Reason string
}

func (r Reply) inVersion2() Reply {
	r.Tool = strings.Replace(r.Tool, "bash", "shell", 1)
	if path, named := r.Arguments["filePath"]; named {
		r.Arguments = maps.Clone(r.Arguments)
		r.Arguments["path"] = path
		delete(r.Arguments, "filePath")
	}
	return r
}

// Say ends the turn with text.
func Say(text string) Reply { return Reply{Text: text} }

// Fail answers with an HTTP error.
func Fail(status int, message string) Reply { return Reply{Status: status, Text: message} }

// Bash runs a command.
func Bash(command string) Reply {
	return Reply{Tool: "bash", Arguments: map[string]any{"command": command}}
}

// Read reads a file.
func Read(path string) Reply {
	return Reply{Tool: "read", Arguments: map[string]any{"filePath": path}}
}

// Write creates or replaces a file.
func Write(path, content string) Reply {
	return Reply{Tool: "write", Arguments: map[string]any{"filePath": path, "content": content}}
}

// Edit replaces the one occurrence of before in a file.
func Edit(path, before, after string) Reply {
	return Reply{Tool: "edit", Arguments: map[string]any{"filePath": path, "oldString": before, "newString": after}}
}

// send writes the reply. The serial number makes a tool call's id unique.
func (r Reply) send(w http.ResponseWriter, serial int64) {
	if r.Status != 0 {
		w.Header().Set("Content-Type", "application/json")
		if r.RetryAfter > 0 {
			w.Header().Set("Retry-After", fmt.Sprint(r.RetryAfter.Seconds()))
		} else {
			w.Header().Set("Retry-After-Ms", "1")
		}
		w.WriteHeader(r.Status)
		fmt.Fprintf(w, `{"error":{"message":%s}}`, encode(r.Text))
		return
	}
	delta, reason := fmt.Sprintf(`{"content":%s}`, encode(r.Text)), "stop"
	if r.Tool != "" {
		delta = fmt.Sprintf(`{"tool_calls":[{"index":0,"id":"call_%d","type":"function","function":{"name":%s,"arguments":%s}}]}`,
			serial, encode(r.Tool), encode(encode(r.Arguments)))
		reason = "tool_calls"
	}
	w.Header().Set("Content-Type", "text/event-stream")
	const usage = `{"prompt_tokens":1000,"completion_tokens":50}`
	for _, data := range []string{
		fmt.Sprintf(`{"choices":[{"delta":%s}]}`, delta),
		fmt.Sprintf(`{"choices":[{"delta":{},"finish_reason":%q}],"usage":%s}`, cmp.Or(r.Reason, reason), usage),
		"[DONE]",
	} {
		fmt.Fprintf(w, "data: %s\n\n", data)
	}
}

func encode(value any) string {
	data, _ := json.Marshal(value) // After a failure, the client reports a call without arguments.
	return string(data)
}
