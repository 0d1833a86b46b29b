package runner

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/layout"
	"remit/internal/lint"
	"remit/internal/lists"
	"remit/internal/suite"
	"remit/internal/workspace"
)

// A CheckRequest asks for checks to be run on a tree.
type CheckRequest struct {
	Site   Site
	Tree   change.Tree
	Checks []contract.Check
	// Trial, if set, asks for the result of each test, compared with its result on the base. Changed
	// lists the only files in which the snapshot's tests can differ from the base's.
	Trial   evidence.TrialKind `json:",omitempty"`
	Inquiry evidence.Inquiry   `json:",omitzero"`
	Changed []change.Path      `json:",omitempty"`
	// If NeedsServices is set, a service that does not come up is a [ServiceError]. Otherwise
	// it becomes the result of every check.
	NeedsServices bool `json:",omitempty"`
}

// Check runs each check in the clean workspace, in order, even if an earlier one fails.
// The set starts from the tree, the recipe's output and a fresh home. For the base, it
// reuses cached results. If ctx ends first there are no results.
func (r *Runner) Check(ctx context.Context, req CheckRequest, sink Sink) ([]evidence.CheckResult, error) {
	return r.CheckHolding(ctx, nil, req, sink)
}

// CheckHolding is [Runner.Check], with a lock that is held for as long as any of its processes lives.
// The site may name a job that does not exist, as in a [ShellRequest].
func (r *Runner) CheckHolding(
	ctx context.Context, lock *os.File, req CheckRequest, sink Sink,
) ([]evidence.CheckResult, error) {
	w := r.workspaceOf(req.Site, layout.Check)
	w.lock = lock
	var base []outcome
	var err error
	if req.Trial != "" && req.Trial != evidence.OfProof {
		if base, err = w.baseline(ctx, req, sink); err != nil {
			return nil, err
		}
	}
	outcomes := base
	if req.Trial != evidence.OnBase {
		if outcomes, err = w.runTrial(ctx, req, sink); err != nil {
			return nil, err
		}
	}
	if req.Trial == evidence.OldTests && len(req.Inquiry.Focus) > 0 && stillFails(base, outcomes) {
		req.Inquiry.Focus = nil // The test may depend on another file's tests having run.
		if outcomes, err = w.runTrial(ctx, req, sink); err != nil {
			return nil, err
		}
	}
	results := make([]evidence.CheckResult, len(outcomes))
	for i, o := range outcomes {
		results[i] = o.CheckResult
		if req.Trial == evidence.OfProof {
			results[i].Tests = w.tallyProof(o.Report, req.Inquiry)
		} else if base != nil {
			results[i].Tests = suite.Compare(base[i].Report, o.Report, req.Changed)
		}
		if tally := results[i].Tests; tally != nil && len(req.Inquiry.Focus) > 0 {
			tally.Lost = suite.List{} // Tests outside the focus were not meant to run.
		}
	}
	grantTogether(results)
	return results, nil
}

// stillFails reports whether a test that fails on the base has failed in the outcomes too.
func stillFails(base, outcomes []outcome) bool {
	for i, o := range outcomes {
		if t := suite.Compare(base[i].Report, o.Report, nil); t != nil && slices.ContainsFunc(t.Unfixed.First, t.Failing.Has) {
			return true
		}
	}
	return false
}

// askable names the checks that may have tests to report.
func askable(checks []contract.Check, silent []string) (names []string) {
	for _, c := range checks {
		if (!lint.Only(c) || len(c.Report) > 0) && !slices.Contains(silent, c.Name) {
			names = append(names, c.Name)
		}
	}
	return names
}

// runTrial runs the request's checks, and reruns any whose outcome cannot be trusted yet.
func (w jobWorkspace) runTrial(ctx context.Context, req CheckRequest, sink Sink) ([]outcome, error) {
	in := checkSet{tree: req.Tree, checks: req.Checks, focus: req.Inquiry.Focus, needsServices: req.NeedsServices}
	if req.Trial != "" {
		in.asked = askable(req.Checks, req.Inquiry.Silent)
	}
	outcomes, err := w.runSet(ctx, in, sink)
	if err != nil {
		return nil, err
	}
	ranNothing := lists.All(outcomes, func(o outcome) bool { return len(o.Report) == 0 && o.Status == evidence.Passed })
	if ranNothing && req.Trial == evidence.OfProof {
		in.focus = nil // The test runner may know the files only by their compiled names.
		if outcomes, err = w.runSet(ctx, in, sink); err != nil {
			return nil, err
		}
	}
	for i := range outcomes {
		o := &outcomes[i]
		switch {
		case !o.unexplained():
		case req.Trial == evidence.OnSnapshot:
			*o, err = w.recheck(ctx, in, *o, sink)
		// The other trials run on a mixture of two trees. Asking for a report did no harm on
		// either of those, so only the focus can be to blame.
		case len(o.Report) == 0 && len(in.focus) > 0:
			whole := in
			whole.focus = nil
			*o, err = w.rerun(ctx, whole, o.Name, true, sink)
		case len(in.focus) > 0 && !o.Report.Fails() && o.Status == evidence.CheckFailed:
			// A subset of the tests cannot reach a coverage threshold that is meant for all of them.
			o.Status, o.Output = evidence.Passed, ""
		}
		if err != nil {
			return nil, err
		}
	}
	return outcomes, nil
}

// unexplained reports whether o is a failure that no failed test accounts for,
// and so may have been caused by asking for a report.
func (o outcome) unexplained() bool {
	named := func(r suite.Result) bool { return r.Name != "" && r.Outcome == suite.Failed }
	return o.Asked && o.Failed() && !slices.ContainsFunc(o.Report, named)
}

// recheck reruns a check that failed for no clear reason, without asking for a report, and returns that outcome.
// If the check passes twice in this way, and then passes with a report too, the failure was a flake.
func (w jobWorkspace) recheck(ctx context.Context, in checkSet, first outcome, sink Sink) (outcome, error) {
	var untouched outcome
	for range 2 {
		var err error
		untouched, err = w.rerun(ctx, in, first.Name, false, sink)
		if err != nil || untouched.Status != evidence.Passed {
			untouched.Report = first.Report
			return untouched, err
		}
	}
	asked, err := w.rerun(ctx, in, first.Name, true, sink)
	asked.Flaky = true
	if asked.Status == evidence.Passed {
		return asked, err
	}
	return untouched, err
}

// rerun runs one check of a set once more, from a fresh start, after the checks that may build what it uses.
// ask says whether to ask it for a report of its tests.
func (w jobWorkspace) rerun(ctx context.Context, in checkSet, name string, ask bool, sink Sink) (outcome, error) {
	in.checks = evidence.Needed(in.checks, func(c contract.Check) bool { return c.Name == name })
	how := "once more"
	in.asked = lists.Filter(in.asked, func(other string) bool { return other != name })
	if ask {
		in.asked = append(in.asked, name)
	} else {
		how += ", without asking for a report of its tests"
	}
	if err := sink(Event{Kind: Progress, Text: "running check " + name + " " + how}); err != nil {
		return outcome{}, err
	}
	outcomes, err := w.runSet(ctx, in, sink)
	if err != nil {
		return outcome{}, err
	}
	return outcomes[len(outcomes)-1], nil
}

// tallyProof returns the tally of the tests in a proof's files, compared with those that reproduced it.
func (w jobWorkspace) tallyProof(report suite.Report, proof evidence.Inquiry) *suite.Tally {
	var text strings.Builder
	for _, p := range proof.Focus {
		text.WriteString(workspace.Files(w.workspace.Dir()).Text(string(p)))
	}
	own := lists.Filter(report, func(r suite.Result) bool {
		if r.Name != "" && (suite.List{First: proof.Unrelated}).Has(r.Test) {
			return false
		}
		if r.File != "" {
			return slices.ContainsFunc(proof.Focus, func(p change.Path) bool { return r.File == p || compiles(p, r.File) })
		}
		return r.Name == "" && r.Outcome == suite.Failed || r.NamedIn(text.String())
	})
	before := lists.Map(proof.Reproduced, func(t suite.Test) suite.Result { return suite.Result{Test: t, Outcome: suite.Failed} })
	return suite.Compare(before, own, proof.Focus)
}

// compiles reports whether a file of JavaScript has the name that TypeScript gives the output of source.
func compiles(source, output change.Path) bool {
	stem, isTypeScript := strings.CutSuffix(path.Base(string(source)), ".ts")
	return isTypeScript && path.Base(string(output)) == stem+".js"
}

// SetupFailureAsResults filters the results and the error of a [CheckRequest] on a tree that the host has put
// together. If the recipe failed on that tree, it returns results that say so, and no error.
func SetupFailureAsResults(
	ctx context.Context, req CheckRequest, results []evidence.CheckResult, err error,
) ([]evidence.CheckResult, error) {
	if failure := setupFailure(ctx, err); failure != nil {
		return failure.Unrun(req.Checks, req.Tree), nil
	}
	return results, err
}

// Unrun returns the results of checks on a tree that the recipe has failed on.
func (e *SetupError) Unrun(checks []contract.Check, tree change.Tree) []evidence.CheckResult {
	return evidence.Unrun(checks, tree, "The setup failed on this tree:\n"+e.Result.Output)
}
