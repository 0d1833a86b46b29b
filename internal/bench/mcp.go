package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"remit/internal/service"
)

// jobStart opens a mission over MCP, and times the start of one job in it.
func (f *fixture) jobStart() (j service.Job, took span) {
	if f.err != nil {
		return j, 0
	}
	ctx := context.Background()
	client := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil)
	session, err := client.Connect(ctx, &mcp.CommandTransport{Command: f.remit("mcp")}, nil)
	if err != nil {
		f.err = err
		return j, 0
	}
	open := map[string]any{"repo": f.repo, "objective": "Edit.", "criteria": []string{"It is edited."}}
	m, openErr := callTool[service.Mission](ctx, session, "mission_open", open)
	start := map[string]any{"lease": m.Lease, "criterion": "c1", "lane": "coding", "task": instantTask}
	began := time.Now()
	j, startErr := callTool[service.Job](ctx, session, "job_start", start)
	took = span(time.Since(began))
	f.err = errors.Join(openErr, startErr, session.Close())
	return j, took
}

func callTool[R any](ctx context.Context, session *mcp.ClientSession, name string, args any) (reply R, err error) {
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: args})
	if err != nil {
		return reply, fmt.Errorf("%s: %w", name, err)
	}
	text, ok := result.Content[0].(*mcp.TextContent)
	if !ok || result.IsError {
		return reply, fmt.Errorf("%s: %v", name, result.Content[0])
	}
	err = json.Unmarshal([]byte(text.Text), &reply)
	return reply, err
}
