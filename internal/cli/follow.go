package cli

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	"remit/internal/api"
	"remit/internal/display"
	"remit/internal/ledger"
	"remit/internal/service"
)

// followOrDetach ends a command that has set a job going: it follows the job
// until that needs someone or ends, unless detach is set. log is where the
// job's log stood before, or nil for a new job.
func (a *app) followOrDetach(ctx context.Context, j api.Job, log *ledger.Tail, detach bool) error {
	if detach && j.State.Active() {
		a.warn(j)
		return present(a, j, a.printStarted)
	}
	j, err := a.follow(ctx, j, log, a.askInPlace)
	if err != nil {
		return err
	}
	return a.finish(j)
}

// finish presents a job that was followed, and exits as it stands.
func (a *app) finish(j api.Job) error {
	if j.State.Active() {
		a.status = exitInterrupted
		a.stderr.Println(fmt.Sprintf("Job %s goes on. Follow it with remit wait %[1]s, or stop it with remit stop %[1]s.", j.ID))
		return present(a, j, func(api.Job) {})
	}
	a.status = statusOfState(j.State)
	return present(a, j, a.printJob)
}

func (a *app) warn(j api.Job) {
	for _, w := range j.Warnings {
		a.stderr.printLines(display.Wrap(a.stderr.width(), caution.Render("warning:")+" "+w.Message))
	}
}

// askInPlace returns a person's answer to q, or "" if there is none.
func (a *app) askInPlace(ctx context.Context, q api.Question) string {
	if a.json || !a.interactive() {
		return ""
	}
	return a.askQuestion(ctx, q)
}

// follow shows a job's progress until it rests, passing on what answer says to
// its questions. If ctx ends first, it returns the job as last seen.
func (a *app) follow(ctx context.Context, j api.Job, log *ledger.Tail, answer func(context.Context, api.Question) string) (_ api.Job, err error) {
	if !j.State.Active() {
		return j, nil
	}
	if log == nil {
		a.stderr.Println(fmt.Sprintf("Job %s: %s", strong.Render(string(j.ID)), j.Title))
		a.warn(j)
		if log, _, err = a.service.OpenLog(context.WithoutCancel(ctx), string(j.ID)); err != nil {
			return j, err
		}
	}
	p := &progress{screen: a.stderr, log: log, last: j}
	defer a.stderr.Status("")
	for {
		j, err = a.service.Wait(ctx, string(j.ID), service.Forever, p.show)
		if ctx.Err() != nil {
			return p.last, nil
		}
		if err != nil || j.Question == nil {
			return j, err
		}
		text := answer(ctx, *j.Question)
		if text == "" {
			return j, nil
		}
		if j, err = asOwnerIfNeeded(ctx, a, func(c service.Caller) (api.Job, error) {
			return a.service.Answer(ctx, c, string(j.ID), text)
		}); err != nil {
			return j, err
		}
	}
}

// A progress shows what a job does: each step on a line of its own, and on a
// terminal a status line below them.
type progress struct {
	screen *screen
	log    *ledger.Tail
	// partial is the start of a line whose end has not been logged yet.
	partial []byte
	last    api.Job
	// phase is the last one that was announced.
	phase string
}

func (p *progress) show(j api.Job) {
	p.last = j
	_, _ = p.log.WriteTo(p) // Progress is a courtesy; the job's state is what counts.
	if phase := standing(j); !p.screen.terminal && phase != p.phase && j.State.Active() {
		p.phase = phase
		p.screen.Println(time.Now().Format(time.TimeOnly), "["+statusLine(j)+"]")
	}
	if j.State.Active() {
		const frames = `|/-\`
		frame := frames[time.Now().UnixMilli()/250%int64(len(frames))]
		p.screen.Status(display.Busy.Render(string(frame) + " " + statusLine(j)))
	} else {
		p.screen.Status("")
	}
}

// Write takes new text of the log, and prints its timed lines.
func (p *progress) Write(text []byte) (int, error) {
	p.partial = append(p.partial, text...)
	end := bytes.LastIndexByte(p.partial, '\n') + 1
	for line := range strings.Lines(string(p.partial[:end])) {
		if step, ok := display.Step(line); ok {
			p.screen.Println(p.screen.fit(step))
		}
	}
	p.partial = append(p.partial[:0], p.partial[end:]...)
	return len(text), nil
}

func statusLine(j api.Job) string {
	return standing(j) + " · " + display.Progress(j)
}
