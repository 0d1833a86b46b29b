package mcp

import (
	"context"
	"errors"
	"net/url"
	"path/filepath"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"remit/internal/service"
)

// Claude Code keeps its MCP server when it moves to a linked work tree. Only the roots that it lists show the
// move.

const rootsRequest = "roots"

// errNeedsRoots ends a call before it has had any effect. The client then repeats the call with its roots.
var errNeedsRoots = errors.New("the client's roots are needed")

//nolint:staticcheck // Roots are deprecated, but Claude Code has no other way to say this.
func askForRoots() *sdk.CallToolResult {
	return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{rootsRequest: &sdk.ListRootsParams{}}}
}

// locatedCaller is [call.caller] for a call with a path, which may be relative to where the client works now.
//
//nolint:staticcheck // As above.
func (c *call) locatedCaller(ctx context.Context, path string) (service.Caller, error) {
	caller := c.caller(ctx, "")
	can := c.request.ClientCapabilities()
	if filepath.IsAbs(path) || len(caller.Linked()) == 0 || can == nil || can.RootsV2 == nil {
		return caller, nil
	}
	answer, answered := c.request.Params.InputResponses[rootsRequest].(*sdk.ListRootsResult)
	if !answered {
		return caller, errNeedsRoots
	}
	var dirs []string
	for _, root := range answer.Roots {
		if u, err := url.Parse(root.URI); err == nil && u.Scheme == "file" {
			dirs = append(dirs, u.Path)
		}
	}
	caller.Enter(ctx, dirs)
	return caller, nil
}
