package runner

import (
	"context"
	"fmt"
	"strings"
	"time"

	"remit/internal/job"
	"remit/internal/opencode"
	"remit/internal/proc"
	"remit/internal/protocol"
)

// A conversation turns the events of one OpenCode process into the runner's.
type conversation struct {
	*process
	account opencode.Account
	stream  *opencode.Stream
	clean   func(string) string
	// linger stops a process that stays after it has finished.
	linger      *time.Timer
	sessionSeen bool
}

// learnLogins has clean know the logins as they are now.
func (c *conversation) learnLogins() { c.clean = Clean(c.redactor.With(c.account.Secrets()...)) }

func (c *conversation) converse(ctx context.Context, argv []string, req TurnRequest) (TurnResult, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	c.learnLogins()
	c.linger = time.AfterFunc(time.Hour, stop)
	c.linger.Stop()
	defer c.linger.Stop()
	c.stream = opencode.NewStream(c.handle)

	stderr := c.newOutput()
	command := proc.Command{Argv: argv, Stdin: strings.NewReader(req.Prompt.Input), Stdout: c.stream, Stderr: stderr}
	exit, err := c.run(ctx, command, func() {
		c.stream.Close()
		stderr.flush()
	})
	if err != nil {
		return TurnResult{}, err
	}
	c.learnLogins()
	if text, ok := c.stream.Finished(); ok {
		reply := protocol.Parse(text, req.Agent, protocol.Address{Job: req.Site.Job, Turn: req.Turn}, c.clean)
		return TurnResult{Reply: &reply}, nil
	}
	if exit.StartError != "" {
		return TurnResult{Failure: "OpenCode did not start: " + c.clean(exit.StartError), Hint: "run remit doctor"}, nil
	}
	cause, hint := c.stream.Failure(exit.Code, stderr.tail)
	gone := req.Session != "" && c.stream.SessionGone(stderr.tail)
	return TurnResult{Failure: c.clean(cause), Hint: hint, SessionGone: gone}, nil
}

func (c *conversation) handle(e opencode.Event) {
	if e.Session != "" && !c.sessionSeen {
		c.sessionSeen = true
		c.report(Event{Kind: SessionOpened, Session: job.Session(e.Session)})
	}
	switch e.Kind {
	case opencode.StepStart:
		c.linger.Stop()
		c.learnLogins() // OpenCode may have refreshed a token for this request.
		c.report(Event{Kind: StepBegan})
	case opencode.StepFinish:
		reply, last := c.stream.Finished()
		c.report(Event{Kind: StepEnded, Tokens: e.Tokens, CostUSD: e.Cost, Last: last})
		if last && protocol.HasBlock(reply) {
			c.linger.Reset(graceAfterBlock)
		} else if last {
			c.linger.Reset(graceAfterProse)
		}
	case opencode.Tool:
		outcome := ""
		if e.Failed {
			outcome = " (failed)"
		}
		c.report(Event{Kind: Progress, Text: c.clean("step: " + e.Tool + outcome + " " + e.Summary)})
		c.report(Event{Kind: Output, Text: c.clean(e.Output)})
	case opencode.Error:
		c.report(Event{Kind: Progress, Text: "error: " + c.clean(e.Text)})
	case opencode.Cut:
		c.report(Event{Kind: Output, Text: fmt.Sprintf("[a line of %d bytes cut]", e.Size)})
	case opencode.Text, opencode.Raw:
		if e.Synthetic {
			c.linger.Stop() // OpenCode is telling the model to go on.
		}
		c.report(Event{Kind: Output, Text: c.clean(e.Text)})
	}
}
