// Package mcp serves Remit's tools to a main agent over the Model Context
// Protocol. A tool decodes its arguments, calls the service, and fits the
// result into a reply that every client can take.
package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/service"
)

//go:embed instructions.md
var fullInstructions string

// Options say what a server offers.
type Options struct {
	Version string
	Tools   api.ToolSet
	// Allows returns how long the named client lets a tool call run, or 0 if that is unknown.
	Allows func(client string) time.Duration
}

// Serve speaks to one client until in ends or ctx does, and writes nothing but
// the protocol to out. Calls in flight are then cancelled. Jobs go on.
func Serve(ctx context.Context, svc *service.Service, o Options, in io.Reader, out io.Writer) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	tools, instructions := fullTools, fullInstructions
	if o.Tools == api.BriefSet {
		tools, instructions = briefTools, briefInstructions
	}
	conn := call{service: svc, set: o.Tools, allows: o.Allows, connection: contract.Connection(rand.Text()), life: ctx}
	server := sdk.NewServer(&sdk.Implementation{Name: "remit", Title: "Remit", Version: o.Version}, &sdk.ServerOptions{
		Instructions: instructions,
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
	})
	for _, t := range tools {
		if err := t.register(server, conn, t.describe()); err != nil {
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

// A call is one use of a tool. Its first fields are the same for all the calls of one client.
type call struct {
	service    *service.Service
	set        api.ToolSet
	allows     func(client string) time.Duration
	connection contract.Connection
	// life is cancelled when the client disconnects.
	life context.Context

	request *sdk.CallToolRequest
	// lease is the one that the call has brought, if any.
	lease contract.LeaseID
	// progress takes a line that says how the call stands.
	progress chan<- string
}

// anonymous is the holder for a client without a usable name.
const anonymous = "mcp-client"

func (c *call) clientName() string {
	return cmp.Or(c.request.ClientInfo(), &sdk.Implementation{Name: anonymous}).Name
}

// caller identifies the client to the service, and notes the call's lease. A client is never the owner.
func (c *call) caller(ctx context.Context, lease contract.LeaseID) service.Caller {
	holder, err := service.ParseHolder(c.clientName())
	if err != nil {
		holder = anonymous
	}
	caller := c.service.Agent(ctx, holder, c.connection)
	caller.Lease = lease
	caller.TakesLeases = c.set == api.BriefSet
	c.lease = lease
	return caller
}

// A registrar adds a tool to a server, with what its calls share.
type registrar func(*sdk.Server, call, *sdk.Tool) error

// handle returns the registrar for a tool whose work h does. The fields of A are
// its arguments: their jsonschema tags describe them, and omitempty makes one optional.
// The brief set has them all but a lease.
//
// It avoids the SDK's typed tools, whose schemas have unions and whose errors are plain text.
func handle[A any](h func(*call, context.Context, A) (reply, error)) registrar {
	return func(server *sdk.Server, conn call, t *sdk.Tool) (err error) {
		if t.InputSchema, err = schemaFor[A](conn.set, nil); err != nil {
			return fmt.Errorf("describe %s: %w", t.Name, err)
		}
		server.AddTool(t, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			c := conn
			args, err := decode[A](c.set, req.Params.Arguments)
			if err != nil {
				return c.failure(err).result(c.set)
			}
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(conn.life, cancel)()
			progress := make(chan string)
			var reporter sync.WaitGroup
			reporter.Go(func() { reportProgress(ctx, req, progress) })
			defer reporter.Wait() // No notification may follow the reply.
			defer close(progress)

			c.request, c.progress = req, progress
			r, err := h(&c, ctx, args)
			if errors.Is(err, errNeedsRoots) {
				return askForRoots(), nil
			}
			if err != nil {
				r = c.failure(err)
			}
			return r.result(c.set)
		})
		return nil
	}
}

// heartbeat is the longest silence during a call.
const heartbeat = 2 * time.Second

// reportProgress sends progress notifications until lines is closed, if the request has a progress token. It
// sends each new line at once, and repeats the last line at every heartbeat.
func reportProgress(ctx context.Context, req *sdk.CallToolRequest, lines <-chan string) {
	last := sdk.ProgressNotificationParams{Message: req.Params.Name + " is at work"}
	last.ProgressToken = req.Params.GetProgressToken()
	for tick := time.Tick(heartbeat); ; {
		select {
		case <-tick:
		case line, open := <-lines:
			if !open {
				return
			}
			if line == last.Message {
				continue
			}
			last.Message = line
		}
		if last.ProgressToken != nil && ctx.Err() == nil {
			last.Progress++
			_ = req.Session.NotifyProgress(ctx, new(last)) // If the client has gone, the call ends by itself.
		}
	}
}
