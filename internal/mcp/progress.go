package mcp

import (
	"context"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// heartbeat is the longest silence during a call.
const heartbeat = 2 * time.Second

// A progress tells a client how its call stands, if it gave a token for that.
type progress struct {
	notify func(sdk.ProgressNotificationParams)
	// stop returns once the last notification is out.
	stop func()

	mu   sync.Mutex
	last sdk.ProgressNotificationParams
}

func startProgress(ctx context.Context, req *sdk.CallToolRequest) *progress {
	ctx, cancel := context.WithCancel(ctx)
	var beating sync.WaitGroup
	p := &progress{
		// If the client has gone, the call ends by itself.
		notify: func(params sdk.ProgressNotificationParams) { _ = req.Session.NotifyProgress(ctx, &params) },
		stop:   func() { cancel(); beating.Wait() },
		last:   sdk.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Message: req.Params.Name + " is at work"},
	}
	beating.Go(func() {
		for tick := time.Tick(heartbeat); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				p.mu.Lock()
				p.send()
				p.mu.Unlock()
			}
		}
	})
	return p
}

// report sends message at once if it is news, and then with each heartbeat.
func (p *progress) report(message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if message != p.last.Message {
		p.last.Message = message
		p.send()
	}
}

// send requires p.mu.
func (p *progress) send() {
	if p.last.ProgressToken != nil {
		p.last.Progress++
		p.notify(p.last)
	}
}
