package cli

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"remit/internal/api"
	"remit/internal/display"
	"remit/internal/job"
	"remit/internal/ledger"
	"remit/internal/lists"
	"remit/internal/service"
)

// followOrDetach ends a command that has started or resumed a job. Unless --detach is given, it follows the
// job until the job rests. log is positioned after the job's earlier output, and is nil for a new job.
func (a *app) followOrDetach(ctx context.Context, j api.Job, log *ledger.Tail) error {
	if a.detach && j.State.Active() {
		a.warn(j.Warnings)
		return present(a, j, nil, func(j api.Job) {
			a.printHeadline(j)
			a.printNext(j.Next)
		})
	}
	return a.finish(a.follow(ctx, j, log, a.askQuestion))
}

// finish prints a job that was followed, and sets the exit status from its state.
func (a *app) finish(j api.Job, err error) error {
	if err == nil && j.State.Active() {
		a.leave("Job", string(j.ID))
		return present(a, j, nil, func(api.Job) {})
	}
	a.status = statusOfState(j.State)
	return a.presentJob(j, err)
}

// leave ends a command that was interrupted while it followed a job or a batch.
func (a *app) leave(what, id string) {
	a.status = exitInterrupted
	a.stderr.Println(what, id, "goes on. Follow it with remit wait "+id+", or stop it with remit stop "+id+".")
}

// warnOfPolicy prints the frozen-policy warnings of jobs that were just resumed, each once. Their other
// warnings are about earlier rounds, and are left out.
func (a *app) warnOfPolicy(jobs ...api.Job) {
	var frozen []api.Warning
	for _, j := range jobs {
		frozen = append(frozen, lists.Filter(j.Warnings, func(w api.Warning) bool {
			return w.Code == job.WarnPolicyFrozen && !slices.Contains(frozen, w)
		})...)
	}
	a.warn(frozen)
}

func (a *app) warn(warnings []api.Warning) {
	for _, w := range warnings {
		a.stderr.printLines(display.Wrap(a.stderr.width(), caution.Render("warning:")+" "+w.Message))
	}
}

// follow shows a job's progress until it rests. It calls answer for each question, and returns if the answer
// is empty. If ctx ends first, it returns the job as last seen.
func (a *app) follow(
	ctx context.Context, j api.Job, log *ledger.Tail, answer func(context.Context, api.Question) string,
) (_ api.Job, err error) {
	if !j.State.Active() {
		return j, nil
	}
	if log == nil {
		a.stderr.Println(fmt.Sprintf("Job %s: %s", strong.Render(string(j.ID)), j.Title))
		a.warn(j.Warnings)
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
		j, err = asOwnerIfNeeded(ctx, a, func(c service.Caller) (api.Job, error) {
			return a.service.Answer(ctx, c, string(j.ID), text)
		})
		if err != nil {
			return j, err
		}
		a.warnOfPolicy(j)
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
	if !j.State.Active() {
		p.screen.Status("")
		return
	}
	phase := jobStatus(j)
	line := phase + " · " + display.Progress(j)
	if !p.screen.terminal && phase != p.phase {
		p.phase = phase
		p.screen.Println(time.Now().Format(time.TimeOnly), "["+line+"]")
	}
	const frames = `|/-\`
	frame := frames[time.Now().UnixMilli()/250%int64(len(frames))]
	p.screen.Status(display.Busy.Render(string(frame) + " " + line))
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
