package mcp

import (
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestAWaitIsLongOnlyWhereTheClientAllowsThat(t *testing.T) {
	for _, tt := range []struct {
		allowed time.Duration
		seconds *float64
		want    time.Duration
	}{
		{0, nil, 45 * time.Second},
		{5 * time.Minute, nil, 45 * time.Second},
		{time.Hour, nil, 25 * time.Minute},
		{time.Hour, new(0.0), 0},
		{0, new(3600.0), time.Hour},
	} {
		c := call{request: &sdk.CallToolRequest{}, allows: func(string) time.Duration { return tt.allowed }}
		if got, err := c.timeout(waitArguments{Job: "a", Seconds: tt.seconds}); got != tt.want || err != nil {
			t.Errorf("%+v: it waits %s, %v", tt, got, err)
		}
	}
}
