package mcp

import (
	"context"
	"fmt"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// A handler does the work of a tool. The fields of A are its arguments: their
// jsonschema tags describe them, and omitempty makes one optional.
type handler[A any] func(*call, context.Context, A) (reply, error)

// A registrant is a [handler], whatever its arguments.
type registrant interface {
	register(*sdk.Server, *connection, *sdk.Tool) error
}

// handle infers the arguments of a method of [call].
func handle[A any](h handler[A]) registrant { return h }

// register goes past the SDK's typed tools, whose schemas have unions and
// whose errors are plain text.
func (h handler[A]) register(server *sdk.Server, conn *connection, t *sdk.Tool) error {
	schema, err := schemaFor[A](nil)
	if err != nil {
		return fmt.Errorf("describe %s: %w", t.Name, err)
	}
	t.InputSchema = schema
	server.AddTool(t, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		args, err := decode[A](req.Params.Arguments)
		if err != nil {
			return failure(err).result()
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(conn.life, cancel)()
		c := &call{connection: conn, client: req.ClientInfo(), progress: startProgress(ctx, req)}
		defer c.progress.stop()

		r, err := h(c, ctx, args)
		if err != nil {
			r = failure(err)
		}
		return r.result()
	})
	return nil
}
