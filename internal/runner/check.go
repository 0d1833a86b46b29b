package runner

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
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
func (r *Runner) Check(ctx context.Context, req CheckRequest, sink Sink) ([]evidence.CheckResult, error) {
	w := r.workspaceOf(req.Site, layout.Check)
	if err := w.fill(ctx, req.Tree); err != nil {
		return nil, err
	}
	if err := w.setUp(ctx, req.Tree, false, sink); err != nil {
		return nil, err
	}
	results := make([]evidence.CheckResult, len(req.Checks))
	for i, check := range req.Checks {
		// A check may use what an earlier one built, but not what it rewrote.
		if i > 0 {
			if err := w.workspace.Sync(ctx, req.Tree, keepAll); err != nil {
				return nil, err
			}
		}
		if err := w.workspace.ResetGit(ctx, w.site.Base.Tree, w.site.Base.History); err != nil {
			return nil, err
		}
		var err error
		if results[i], err = w.run(ctx, check, "check "+check.Name, sink, func(*process) {}); err != nil {
			return nil, err
		}
		results[i].Tree = req.Tree
	}
	return results, nil
}

// statusOfExit has the exit codes that are no plain failure. With 127, a shell
// says that a program does not exist.
var statusOfExit = map[int]evidence.CheckStatus{0: evidence.Passed, 127: evidence.EnvironmentBlocked}

// run runs one of the owner's or a requester's commands, in a process that
// adjust has had its say on. If ctx ends first, it returns the cause, with a
// result that still holds the output.
func (w jobWorkspace) run(
	ctx context.Context, c contract.Check, label string, sink Sink, adjust func(*process),
) (evidence.CheckResult, error) {
	p, err := w.newProcess(sink)
	if err != nil {
		return evidence.CheckResult{}, err
	}
	defer p.close()
	adjust(p)
	result := evidence.CheckResult{Name: c.Name, Command: contract.Command(Clean(p.redactor)(string(c.Run)))}
	if err := sink(Event{Kind: Progress, Text: fmt.Sprintf("%s: %s", label, result.Command)}); err != nil {
		return evidence.CheckResult{}, err
	}
	limited, cancel := context.WithTimeout(ctx, c.Timeout.Std())
	defer cancel()
	began, out := time.Now(), p.newOutput()
	exit, err := p.run(limited, proc.Command{Argv: c.Run.Argv(), Stdout: out, Stderr: out}, out.flush)
	if err != nil && limited.Err() == nil {
		return evidence.CheckResult{}, err
	}
	result.Duration = contract.Duration(time.Since(began).Round(time.Millisecond))
	switch {
	case ctx.Err() != nil:
		result.Status = evidence.NotRun
	case limited.Err() != nil:
		result.Status = evidence.TimedOut
	case exit.StartError != "":
		result.Status = evidence.EnvironmentBlocked
	default:
		result.Status, result.ExitCode = cmp.Or(statusOfExit[exit.Code], evidence.CheckFailed), &exit.Code
	}
	if result.Status != evidence.Passed {
		result.Output = strings.TrimSpace(out.tail + exit.StartError)
	}
	if ctx.Err() != nil || p.sinkErr != nil {
		return result, cmp.Or(context.Cause(ctx), p.sinkErr)
	}
	return result, sink(Event{Kind: Progress, Text: fmt.Sprintf("%s: %s (%s)", label, result.Status, result.Duration)})
}
