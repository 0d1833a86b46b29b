package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/layout"
	"remit/internal/lists"
	"remit/internal/proc"
	"remit/internal/sandbox"
	"remit/internal/workspace"
)

// A CheckRequest asks for checks to be run on a tree.
type CheckRequest struct {
	Site   Site
	Tree   change.Tree
	Checks []contract.Check
	// NeedsServices makes a service that does not come up a [ServiceError], and not the checks' result.
	NeedsServices bool `json:",omitempty"`
}

// Check runs each check in the clean workspace, in order, whatever the earlier
// ones gave. They start from the tree, the recipe's output and a fresh home.
// If ctx ends first there are no results.
func (r *Runner) Check(ctx context.Context, req CheckRequest, sink Sink) (results []evidence.CheckResult, err error) {
	s, err := r.workspaceOf(req.Site, layout.Check).stageChecks(ctx, req.Tree, sink)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.askPython(ctx); err != nil {
		return nil, err
	}
	err = s.serve(ctx)
	if down, ok := errors.AsType[*ServiceError](err); ok && !req.NeedsServices {
		results = evidence.Unrun(req.Checks, req.Tree, down.Result.Output+"\n"+down.Error())
		for i := range results {
			results[i].Status, results[i].Withheld = evidence.EnvironmentBlocked, down.Result.Withheld
		}
		return results, s.progress("%s", down)
	} else if err != nil {
		return nil, err
	}
	for i, check := range req.Checks {
		// A check may use what an earlier one built, but not what it rewrote.
		if i > 0 {
			if err := s.workspace.Sync(ctx, req.Tree, keepAll); err != nil {
				return nil, err
			}
			if err := s.resetGit(ctx, workspace.ForCommands); err != nil {
				return nil, err
			}
		}
		result, err := s.check(ctx, check)
		if err != nil {
			return nil, err
		}
		result.Tree = req.Tree
		results = append(results, result)
	}
	grantTogether(results)
	return results, nil
}

// stageChecks opens a stage in the clean workspace, on tree.
func (w jobWorkspace) stageChecks(ctx context.Context, tree change.Tree, sink Sink) (*stage, error) {
	if err := w.readyForCommands(ctx, tree, sink); err != nil {
		return nil, err
	}
	return w.openStage(forChecks, sink)
}

// readyForCommands makes the clean workspace hold tree, the recipe's output and a .git.
func (w jobWorkspace) readyForCommands(ctx context.Context, tree change.Tree, sink Sink) error {
	if err := w.fill(ctx, tree); err != nil {
		return err
	}
	if err := w.setUp(ctx, tree, false, sink); err != nil {
		return err
	}
	return w.resetGit(ctx, workspace.ForCommands)
}

func (s *stage) check(ctx context.Context, c contract.Check) (evidence.CheckResult, error) {
	if !c.Concurrent {
		defer s.leaveNetwork()
		if err := s.takeNetwork(ctx); err != nil {
			return evidence.CheckResult{}, err
		}
	}
	return s.run(ctx, c, "check "+c.Name)
}

// missingPrograms returns a result for each check whose own program is not on the PATH in w.
func (w jobWorkspace) missingPrograms(
	ctx context.Context, checks []contract.Check, sink Sink,
) (results []evidence.CheckResult, err error) {
	spec := w.spec(forBuilder)
	if err := os.MkdirAll(spec.Scratch, 0o700); err != nil {
		return nil, err
	}
	doubtful := lists.Filter(checks, func(c contract.Check) bool {
		return c.Run.Program() != "" && !w.box().Finds(spec, c.Run.Program())
	})
	if len(doubtful) == 0 {
		return nil, nil
	}
	s, err := w.openStage(forBuilder, sink)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	for _, c := range doubtful {
		_, said, err := s.quietly(ctx, proc.Command{Argv: sandbox.ListMissing(c.Run.Program()), Subdir: string(c.Dir)})
		if err != nil {
			return nil, err
		}
		if program := strings.TrimSpace(said); program != "" {
			result := s.resultOf(c)
			result.Status, result.Output = evidence.EnvironmentBlocked, program+" is not on the PATH"
			result.Withheld = s.withheldFrom(ctx, contract.Check{Dir: c.Dir}, result.Output)
			results = append(results, result)
		}
	}
	grantTogether(results)
	return results, context.Cause(ctx)
}

// resultOf returns the result of c before it has run.
func (s *stage) resultOf(c contract.Check) evidence.CheckResult {
	return evidence.CheckResult{Name: c.Name, Command: contract.Command(Clean(s.redactor)(string(c.Run)))}
}

// statusOfExit has the exit codes that are no plain failure. With 127, a shell
// says that a program does not exist.
var statusOfExit = map[int]evidence.CheckStatus{0: evidence.Passed, 127: evidence.EnvironmentBlocked}

// run runs one of the owner's or a requester's commands. If ctx ends first, it
// returns the cause, with a result that still holds the output.
func (s *stage) run(ctx context.Context, c contract.Check, label string) (evidence.CheckResult, error) {
	p, result := s.newProcess(), s.resultOf(c)
	if err := s.progress("%s: %s", label, result.Command); err != nil {
		return evidence.CheckResult{}, err
	}
	limited, cancel := context.WithTimeout(ctx, c.Timeout.Std())
	defer cancel()
	began, out := time.Now(), p.newOutput()
	command := proc.Command{Argv: c.Run.Argv(), Subdir: string(c.Dir), Stdout: out, Stderr: out}
	exit, err := p.run(limited, command, out.flush)
	if exit.StartError != "" && !workspace.Files(s.spec.Workspace).Has(string(c.Dir)) {
		exit.StartError = fmt.Sprintf("its dir, %s, is not in the tree", c.Dir.Display())
	}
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
		result.Output = strings.TrimSpace(out.tail+exit.StartError) + s.deadServices()
		result.Withheld = s.withheldFrom(ctx, c, result.Output)
	} else if s.purpose == forChecks {
		result.Copies = s.copiesFor(c)
	}
	if ctx.Err() != nil || p.sinkErr != nil {
		return result, cmp.Or(context.Cause(ctx), p.sinkErr)
	}
	return result, s.progress("%s: %s (%s)", label, result.Status, result.Duration)
}
