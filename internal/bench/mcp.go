package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"remit/internal/contract"
	"remit/internal/service"
)

type openArgs struct {
	Repo      string   `json:"repo"`
	Objective string   `json:"objective"`
	Criteria  []string `json:"criteria"`
}

type startArgs struct {
	Lease     *contract.LeaseID    `json:"lease"`
	Criterion contract.CriterionID `json:"criterion"`
	Lane      contract.Lane        `json:"lane"`
	Task      string               `json:"task"`
}

// jobStart opens a mission over MCP, and times the start of one job in it.
func (d *desk) jobStart() (j service.Job, took span) {
	if d.err != nil {
		return j, 0
	}
	ctx := context.Background()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(ctx, &mcp.CommandTransport{Command: d.remit("mcp")}, nil)
	if err != nil {
		d.err = err
		return j, 0
	}
	m, openErr := callTool[service.Mission](ctx, session, "mission_open", openArgs{d.repo, "Edit.", []string{"It is edited."}})
	began := time.Now()
	j, startErr := callTool[service.Job](ctx, session, "job_start", startArgs{m.Lease, "c1", contract.Coding, instantTask})
	took = span(time.Since(began))
	d.err = errors.Join(openErr, startErr, session.Close())
	return j, took
}

func callTool[R any, A openArgs | startArgs](ctx context.Context, session *mcp.ClientSession, name string, args A) (reply R, err error) {
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: args})
	if err != nil {
		return reply, fmt.Errorf("%s: %w", name, err)
	}
	text, ok := result.Content[0].(*mcp.TextContent)
	if !ok || result.IsError {
		return reply, fmt.Errorf("%s: %v", name, result.Content[0])
	}
	return reply, json.Unmarshal([]byte(text.Text), &reply)
}
