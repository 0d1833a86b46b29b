package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"remit/internal/environ"
	"remit/internal/evidence"
	"remit/internal/gateway"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/opencode"
	"remit/internal/proc"
	"remit/internal/protocol"
	"remit/internal/redact"
)

// A conversation drives one turn, which may take several OpenCode processes. It translates
// the events of OpenCode and of the gateway into the runner's events.
type conversation struct {
	stage    *stage
	req      TurnRequest
	worker   opencode.Worker
	briefing briefing
	// route and gateway are nil if OpenCode is given the login.
	route   *opencode.Route
	gateway *gateway.Gateway
	// deadline is when the job's running time is used up.
	deadline time.Time

	clean func(string) string
	// logins finds the credentials that only OpenCode itself may have.
	logins  redact.Redactor
	session string
	// summarised is true once OpenCode has replaced the prompt by a summary.
	summarised bool

	// These belong to the OpenCode process that is now running.
	process *process
	launch  opencode.Launch
	stream  *opencode.Stream
	// linger stops a process that does not exit after its last step.
	linger *time.Timer

	// mu guards the rest, because the gateway reports from its own goroutines.
	mu sync.Mutex
	// refusal is the latest refusal, and refusals counts how many have come in a row. A success resets both.
	refusal  gateway.Refusal
	refusals int
	// end stops the turn, and ended then says why.
	end   context.CancelFunc
	ended *opencode.Failure
}

// OpenCode sometimes stays after its last step, and is then stopped. A reply
// without a block gets longer: it may be the summary with which OpenCode
// shortens a session, and the model may take its time to go on from there.
const (
	graceAfterBlock = 2 * time.Second
	graceAfterProse = time.Minute
)

// Even a job with patience lets OpenCode retry by itself, for up to briefRefusals refusals in a row
// and for a rate limit of up to briefLimit. Starting a new process would take longer.
const (
	briefRefusals = 2
	briefLimit    = 10 * time.Second
)

// maxSequels is how many times one turn may be told to continue.
const maxSequels = 3

// learnLogins rereads the account's credentials, which OpenCode may have renewed, and rebuilds c's redactors.
func (c *conversation) learnLogins() {
	secrets := c.worker.Account.Secrets()
	c.clean = Clean(c.stage.redactor.With(secrets...))
	if c.route == nil {
		granted := lists.Map(c.stage.profile.Env, func(name string) string { return environ.Get(c.stage.Environ, name) })
		secrets = slices.DeleteFunc(secrets, func(s string) bool { return slices.Contains(granted, s) })
		c.logins = redact.New(secrets...).KnownOnly()
	}
}

// run runs the turn. It resumes the session in a new process if a reply was cut off,
// or if the model has lost the form of its reply to a summary.
func (c *conversation) run(ctx context.Context) (TurnResult, error) {
	ctx, c.end = context.WithCancel(ctx)
	defer c.end()
	c.learnLogins()
	if err := c.openGateway(ctx); err != nil {
		return TurnResult{}, err
	}
	if c.gateway != nil {
		defer c.gateway.Close()
	}
	input, reminded := c.req.Prompt.Input, false
	for sequels := 0; ; sequels++ {
		result, err := c.runProcess(ctx, input)
		switch {
		case err != nil || ctx.Err() != nil || sequels == maxSequels || c.session == "":
			return result, err
		case c.stream.Truncated():
			input = c.req.Prompt.Sequel()
			err = c.stage.progress("step: the reply was cut off at the model's output limit, and the turn goes on")
		case c.summarised && !reminded && result.Reply != nil && result.Reply.Problem != "":
			input, reminded = c.req.Prompt.Input, true
			err = c.stage.progress("step: the reply after a summary had no valid block, and the turn goes on")
		default:
			return result, nil
		}
		// The next process would run any plugin that this one's shell has planted.
		if err = errors.Join(err, c.stage.workspace.Conceal()); err != nil {
			return TurnResult{}, err
		}
	}
}

func (c *conversation) openGateway(ctx context.Context) (err error) {
	var listener net.Listener
	switch {
	case c.route == nil:
		return nil
	case c.stage.private != nil:
		listener = c.stage.private.forGateway
	default:
		if listener, err = new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0"); err != nil {
			return fmt.Errorf("open the gateway: %w", err)
		}
	}
	c.gateway = gateway.Serve(listener, c.route.Upstream, c.refused)
	return nil
}

// refused handles the gateway's report on a request, which is the zero Refusal for a success. It ends the turn if a
// rate limit lasts beyond the job's deadline, or if the job has the patience to wait for it between turns.
func (c *conversation) refused(r gateway.Refusal) {
	c.mu.Lock()
	before := c.refusal
	c.refusal = r
	c.refusals++
	if r.Kind == "" {
		c.refusals = 0
	}
	wait, patience := time.Until(r.ResumeAt), c.req.Patience.Std()
	waitsBetweenTurns := r.Temporary() && patience > 0 && wait <= patience && (wait > briefLimit || c.refusals > briefRefusals)
	c.mu.Unlock()
	switch {
	case waitsBetweenTurns, r.ResumeAt.After(c.deadline):
		c.stop(opencode.Refused(r))
	case !r.ResumeAt.IsZero():
		// Errors can be dropped here: a sink that has failed fails again at OpenCode's next event.
		_ = c.stage.emit(Event{Kind: Refused, Fault: r.ProviderFault})
		_ = c.stage.progress("%s", r.Waiting())
	case !before.ResumeAt.IsZero():
		_ = c.stage.emit(Event{Kind: Refused})
	case r.Kind != before.Kind && slices.Contains([]job.FaultKind{job.RateLimit, job.Overload, job.Unreachable}, r.Kind):
		cause, _ := r.Explain()
		_ = c.stage.progress("step: %s; OpenCode may try again", cause)
	}
}

// stop ends the turn at once.
func (c *conversation) stop(why opencode.Failure) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended = cmp.Or(c.ended, &why)
	c.end()
}

// runProcess runs one OpenCode process.
func (c *conversation) runProcess(ctx context.Context, input string) (TurnResult, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := c.prepare(); err != nil {
		return TurnResult{}, err
	}
	c.linger = time.AfterFunc(time.Hour, stop)
	c.linger.Stop()
	defer c.linger.Stop()
	c.stream = opencode.NewStream(c.handle)

	stderr := c.process.newOutput()
	command := proc.Command{Argv: c.launch.Argv, Stdin: strings.NewReader(input), Stdout: c.stream, Stderr: stderr}
	exit, err := c.process.run(ctx, command, func() {
		c.stream.Close()
		stderr.flush()
	})
	if err != nil {
		return TurnResult{}, err
	}
	c.learnLogins()
	c.mu.Lock()
	defer c.mu.Unlock()
	text, finished := c.stream.Finished()
	switch {
	case c.ended != nil:
		return c.failed(*c.ended), nil
	case finished:
		reply := protocol.Parse(text, c.req.Agent, protocol.Address{Job: c.req.Site.Job, Turn: c.req.Turn}, c.clean)
		return TurnResult{Reply: &reply}, nil
	case exit.StartError != "":
		return c.failed(opencode.Failure{Cause: "OpenCode did not start: " + exit.StartError, Hint: "run remit doctor"}), nil
	}
	result := c.failed(c.worker.NameVariables(c.req.Model, c.stream.Failure(exit.Code, stderr.tail, c.refusal)))
	result.SessionGone = c.req.Session != "" && c.stream.SessionGone(stderr.tail)
	return result, nil
}

func (c *conversation) failed(f opencode.Failure) TurnResult {
	return TurnResult{Failure: c.clean(f.Cause), Hint: f.Hint, Fault: f.Fault}
}

func (c *conversation) handle(e opencode.Event) {
	report := c.process.report
	if e.Session != "" && c.session == "" {
		c.session = e.Session
		report(Event{Kind: SessionOpened, Session: job.Session(e.Session)})
	}
	switch e.Kind {
	case opencode.StepStart:
		c.linger.Stop()
		c.learnLogins() // A token may have been renewed for this request.
		report(Event{Kind: StepBegan})
	case opencode.StepFinish:
		c.stepped(e)
	case opencode.Tool:
		outcome := ""
		if e.Failed {
			outcome = " (failed)"
		}
		report(Event{Kind: Progress, Text: c.clean("step: " + e.Tool + outcome + " " + e.Summary)})
		report(Event{Kind: Output, Text: c.clean(e.Output)})
		if text := e.Input + "\n" + e.Output; c.route == nil && c.logins.String(text) != text {
			c.sawCredential(e.Tool)
		} else if e.ShowsPassword() {
			const cause = "the %s has read the password of OpenCode's own server, with which its shell could steer that"
			c.stop(opencode.Failure{
				Cause: fmt.Sprintf(cause, c.req.Agent),
				Hint:  "that password has ended with the turn; read remit logs before you go on",
			})
		}
	case opencode.Error:
		report(Event{Kind: Progress, Text: "error: " + c.clean(e.Text)})
	case opencode.Cut:
		report(Event{Kind: Output, Text: fmt.Sprintf("[a line of %d bytes cut]", e.Size)})
	case opencode.Text, opencode.Raw:
		if e.Synthetic {
			c.summarised = true
			c.linger.Stop() // OpenCode is telling the model to go on.
		}
		report(Event{Kind: Output, Text: c.clean(e.Text)})
	}
}

func (c *conversation) stepped(e opencode.Event) {
	if c.gateway != nil {
		c.gateway.Stepped()
	}
	reply, finished := c.stream.Finished()
	last := finished && !c.stream.GoesOn()
	switch {
	case finished && protocol.HasBlock(reply) && last:
		c.linger.Reset(graceAfterBlock)
	case last:
		// This reply may be a summary, which replaces the prompt. So the prompt is added to the
		// instructions. If that comes too late or fails, run sends the prompt again.
		_ = os.WriteFile(c.launch.Reminder, []byte(c.req.Prompt.Input), 0o600)
		c.linger.Reset(graceAfterProse)
	}
	c.process.report(Event{Kind: StepEnded, Tokens: e.Tokens, CostUSD: e.Cost, Last: last})
}

func (c *conversation) sawCredential(tool string) {
	const rotate = "rotate that key, or log in again, since it may have been sent anywhere"
	seen := c.clean(fmt.Sprintf("a credential of OpenCode's was in the %s's use of the tool %.40s", c.req.Agent, tool))
	c.process.report(Event{Kind: Warned, Warning: evidence.Warn(job.WarnCredentialSeen, "%s; %s", seen, rotate)})
	c.stop(opencode.Failure{Cause: string(job.WarnCredentialSeen) + ": " + seen, Hint: rotate})
}
