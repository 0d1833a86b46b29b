// Package scripted serves a model whose answers come from a Go function. It
// speaks enough of the OpenAI chat protocol for the real OpenCode to work with
// it on loopback, without an account.
package scripted

import (
	"fmt"
	"io"
	"net"
	"net/http"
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
	if reply.Hang {
		// net/http notices that a client has left only after the whole body is read.
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
		return
	}
	reply.send(w, s.serial.Add(1))
}
