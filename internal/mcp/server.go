// Package mcp serves Remit's tools to a main agent over the Model Context
// Protocol. A tool decodes its arguments, calls the service, and fits the
// result into a reply that every client can take.
package mcp

import (
	"context"
	"crypto/rand"
	_ "embed"
	"io"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/service"
)

//go:embed instructions.md
var instructions string

// Serve speaks to one client until in ends or ctx does, and writes nothing but
// the protocol to out. Calls in flight are then cancelled. Jobs go on.
func Serve(ctx context.Context, svc *service.Service, version string, in io.Reader, out io.Writer) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	conn := &connection{service: svc, id: contract.Connection(rand.Text()), life: ctx}
	server := sdk.NewServer(&sdk.Implementation{Name: "remit", Title: "Remit", Version: version}, &sdk.ServerOptions{
		Instructions: instructions,
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
	})
	for _, t := range tools {
		if err := t.handler.register(server, conn, t.describe()); err != nil {
			return err
		}
	}
	stream := stream{in, out, hangUp}
	if err := server.Run(ctx, &sdk.IOTransport{Reader: stream, Writer: stream}); err != nil && ctx.Err() == nil {
		return fault.New(fault.Unavailable, "the MCP connection broke: %w", err).
			WithHint("have an MCP client start remit mcp; it takes one JSON-RPC message a line, of at most 16 MiB")
	}
	return nil
}

// A stream joins the two directions of a connection, and reports its end.
type stream struct {
	in io.Reader
	io.Writer
	hangUp func()
}

func (s stream) Read(p []byte) (int, error) {
	n, err := s.in.Read(p)
	if err != nil {
		s.hangUp()
	}
	return n, err
}

// Close leaves both directions to whoever opened them.
func (stream) Close() error { return nil }

// A connection is what all the calls of one client share.
type connection struct {
	service *service.Service
	id      contract.Connection
	// life ends when the client has gone.
	life context.Context
}

// A call is one use of a tool.
type call struct {
	*connection
	client   *sdk.Implementation
	progress *progress
}

// anonymous is the holder for a client without a usable name.
const anonymous = "mcp-client"

// caller returns the client as the service knows it, which is never the owner.
func (c *call) caller(ctx context.Context, lease contract.LeaseID) service.Caller {
	holder := anonymous
	if c.client != nil {
		if name, err := service.ParseHolder(c.client.Name); err == nil {
			holder = name
		}
	}
	return c.service.Agent(ctx, holder, c.id, lease)
}
