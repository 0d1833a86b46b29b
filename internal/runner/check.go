package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/lists"
	"remit/internal/proc"
	"remit/internal/sandbox"
	"remit/internal/suite"
	"remit/internal/testrun"
	"remit/internal/workspace"
)

// A checkSet is a list of checks that run one after another on a tree.
type checkSet struct {
	tree   change.Tree
	checks []contract.Check
	// asked names the checks that are asked for a report of their tests.
	asked []string
	// focus, if set, lists the only test files that need to run.
	focus []change.Path
	// needsServices is as in [CheckRequest].
	needsServices bool
}

// An outcome is what one run of a check gave.
type outcome struct {
	evidence.CheckResult
	// Asked is false if the command ran unmodified, without being asked for a report.
	Asked  bool         `json:"asked,omitempty"`
	Report suite.Report `json:"report,omitempty"`
}

// runSet runs each check in the clean workspace, in order, even if an earlier one fails.
// The set starts from the tree, the recipe's output and a fresh home. With an error,
// runSet also returns the outcomes of the checks that had ended.
func (w jobWorkspace) runSet(ctx context.Context, set checkSet, sink Sink) (outcomes []outcome, err error) {
	s, err := w.stageChecks(ctx, set.tree, sink)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.askPython(ctx); err != nil {
		return nil, err
	}
	err = s.serve(ctx)
	if down, ok := errors.AsType[*ServiceError](err); ok && !set.needsServices {
		for _, result := range evidence.Unrun(set.checks, set.tree, down.Result.Output+"\n"+down.Error()) {
			result.Status, result.Withheld = evidence.EnvironmentBlocked, down.Result.Withheld
			outcomes = append(outcomes, outcome{CheckResult: result})
		}
		return outcomes, s.progress("%s", down)
	}
	if err != nil {
		return nil, err
	}
	for i, check := range set.checks {
		// A check may use what an earlier one built, but not what it rewrote.
		if i > 0 {
			if err := s.workspace.Sync(ctx, set.tree, keepAll); err != nil {
				return outcomes, err
			}
			if err := s.resetGit(ctx, workspace.ForCommands); err != nil {
				return outcomes, err
			}
		}
		o, err := s.check(ctx, check, set)
		if err != nil {
			return outcomes, err
		}
		o.Tree = set.tree
		outcomes = append(outcomes, o)
	}
	return outcomes, nil
}

// stageChecks opens a stage in the clean workspace, on tree.
func (w jobWorkspace) stageChecks(ctx context.Context, tree change.Tree, sink Sink) (*stage, error) {
	if err := w.readyForCommands(ctx, tree, sink); err != nil {
		return nil, err
	}
	return w.openStage(ctx, forChecks, sink)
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

func (s *stage) check(ctx context.Context, c contract.Check, in checkSet) (o outcome, err error) {
	if !c.Concurrent {
		defer s.leavePorts()
		if err := s.takePorts(ctx); err != nil {
			return outcome{}, err
		}
	}
	p := s.newProcess()
	label := "check " + c.Name
	if !slices.Contains(in.asked, c.Name) {
		o.CheckResult, err = p.runCheck(ctx, c, label, io.Discard)
		return o, err
	}
	dir, err := os.MkdirTemp(s.spec.Scratch, "report")
	if err != nil {
		return outcome{}, err
	}
	recorder, err := testrun.Open(testrun.Request{
		Dir: dir, Workspace: s.spec.Workspace, Inside: s.box.WorkspacePath(s.spec), Check: c, Focus: in.focus,
	})
	if err != nil {
		return outcome{}, err
	}
	p.spec.Write = append(slices.Clip(p.spec.Write), dir)
	p.spec.Amend = recorder.Amend
	o.CheckResult, err = p.runCheck(ctx, c, label, recorder)
	o.Asked, o.Report = true, s.cleanReport(recorder.Report())
	return o, err
}

// cleanReport makes the names in a report fit to store and show.
func (s *stage) cleanReport(report suite.Report) suite.Report {
	clean, known := Clean(s.redactor), s.redactor.KnownOnly()
	for i := range report {
		t := &report[i].Test
		for _, name := range []*string{&t.Suite, &t.Name, &t.Parent} {
			*name = fmt.Sprintf("%.400s", strings.Join(strings.Fields(clean(*name)), " "))
		}
		t.File = change.Path(known.String(string(t.File)))
	}
	return report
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
	s, err := w.openStage(ctx, forBuilder, sink)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	for _, c := range doubtful {
		_, said, err := s.runQuietly(ctx, proc.Command{Argv: sandbox.ListMissing(c.Run.Program()), Subdir: string(c.Dir)})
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

// statusOfExit maps the exit codes that do not mean a plain failure. A shell exits with
// 127 if it cannot find a program.
var statusOfExit = map[int]evidence.CheckStatus{0: evidence.Passed, 127: evidence.EnvironmentBlocked}

// runCheck runs one of the owner's or a requester's commands, and copies its output to listener.
// If ctx ends first, it returns the cause, with a result that still holds the output.
func (p *process) runCheck(
	ctx context.Context, c contract.Check, label string, listener io.Writer,
) (evidence.CheckResult, error) {
	s, result := p.stage, p.resultOf(c)
	if err := s.progress("%s: %s", label, result.Command); err != nil {
		return evidence.CheckResult{}, err
	}
	s.private.takeRefused() // Forget the hosts that an earlier command was refused.
	limited, cancel := context.WithTimeout(ctx, c.Timeout.Std())
	defer cancel()
	began := time.Now()
	out := p.newOutput()
	both := io.MultiWriter(out, listener)
	command := proc.Command{Argv: c.Run.Argv(), Subdir: string(c.Dir), Stdout: both, Stderr: both}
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
