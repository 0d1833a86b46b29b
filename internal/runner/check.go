package runner

import (
	"context"
	"fmt"
	"strings"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/layout"
	"remit/internal/proc"
)

// A CheckRequest asks for checks to be run on a tree.
type CheckRequest struct {
	Site   Site
	Tree   change.Tree
	Checks []contract.Check
}

// Check runs each check in the clean workspace, in order, whatever the earlier
// ones gave. If ctx ends first there are no results.
func (r *Runner) Check(ctx context.Context, req CheckRequest, sink Sink) ([]job.CheckResult, error) {
	d := r.desk(req.Site, layout.Check)
	if err := d.fill(ctx, req.Tree); err != nil {
		return nil, err
	}
	results := make([]job.CheckResult, len(req.Checks))
	for i, check := range req.Checks {
		// A check may use what an earlier one built, but not what it rewrote.
		if i > 0 {
			if err := d.workspace.Sync(ctx, req.Tree, func(change.Path) bool { return true }); err != nil {
				return nil, err
			}
		}
		result, err := d.check(ctx, check, sink)
		if err != nil {
			return nil, err
		}
		result.Tree = req.Tree
		results[i] = result
	}
	return results, nil
}

// notFoundStatus is how a shell says that a program does not exist.
const notFoundStatus = 127

func (d desk) check(ctx context.Context, c contract.Check, sink Sink) (job.CheckResult, error) {
	result := job.CheckResult{Name: c.Name, Command: c.Run}
	if err := d.workspace.ResetGit(ctx, d.site.Base.Tree, d.site.Base.History); err != nil {
		return result, err
	}
	p, err := d.newProcess(sink)
	if err != nil {
		return result, err
	}
	defer p.close()
	if err := sink(Event{Kind: Progress, Text: fmt.Sprintf("check %s: %s", c.Name, Clean(p.redactor)(string(c.Run)))}); err != nil {
		return result, err
	}
	run, err := p.runCommand(ctx, c.Run, c.Timeout.Std())
	if err != nil {
		return result, err
	}
	result.Status, result.Duration = run.status(), contract.Duration(run.took.Round(time.Millisecond))
	if !run.timedOut && run.StartError == "" {
		result.ExitCode = &run.Code
	}
	if result.Status != job.Passed {
		result.Output = run.tail
	}
	return result, sink(Event{Kind: Progress, Text: fmt.Sprintf("check %s: %s (%s)", c.Name, result.Status, result.Duration)})
}

// A commandRun is the outcome of one of the owner's or a requester's commands.
type commandRun struct {
	proc.Exit
	timedOut bool
	took     time.Duration
	tail     string
}

// runCommand runs c for at most timeout. If ctx ends first, that is an error.
func (p *process) runCommand(ctx context.Context, c contract.Command, timeout time.Duration) (commandRun, error) {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	began, out := time.Now(), p.newOutput()
	exit, err := p.run(limited, proc.Command{Argv: c.Argv(), Stdout: out, Stderr: out}, out.flush)
	if ctx.Err() != nil {
		return commandRun{}, context.Cause(ctx)
	}
	return commandRun{
		Exit: exit, timedOut: limited.Err() != nil, took: time.Since(began),
		tail: strings.TrimSpace(out.tail + exit.StartError),
	}, err
}

func (r commandRun) status() job.CheckStatus {
	switch {
	case r.timedOut:
		return job.TimedOut
	case r.StartError != "", r.Code == notFoundStatus:
		return job.EnvironmentBlocked
	case r.Code != 0:
		return job.CheckFailed
	}
	return job.Passed
}
