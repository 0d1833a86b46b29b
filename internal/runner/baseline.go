package runner

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"remit/internal/atomicfile"
	"remit/internal/change"
	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/lists"
	"remit/internal/sandbox"
	"remit/internal/suite"
)

// A baseline is the outcome of a check on a base. This machine caches it for all jobs that
// would run the same command on that base, in the same environment.
type baseline struct {
	outcome
	// Confirmed is false for a failure that has been seen only once. A builder on the same
	// network may have caused such a failure.
	Confirmed bool `json:"confirmed,omitempty"`
}

// baselineLife is how long a baseline is trusted. After that, the machine or the outside world may have changed.
const baselineLife = 12 * time.Hour

// baselineFile returns the file of a check's baseline. Its name is a hash of everything
// that the outcome depends on.
func (w jobWorkspace) baselineFile(c contract.Check) string {
	c.Name, c.ByAgent, c.Concurrent = "", false, false
	spec := w.spec(forChecks)
	variables := lists.Filter(w.Environ, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == "PATH" || name != "TERM" && spec.Passes(name)
	})
	slices.Sort(variables)
	hash, policy := sha256.New(), w.site.Policy
	_ = json.NewEncoder(hash).Encode(struct { // These values always encode, and a hash never fails.
		Tree      change.Tree
		Commit    string
		Check     contract.Check
		Setup     contract.Recipe
		Services  []contract.Service
		Network   contract.Network
		Box       sandbox.Box // Another release may name the tests otherwise.
		Profile   config.Profile
		Variables []string
	}{w.site.Base.Tree, w.site.Base.Commit, c, policy.Setup, policy.Services, policy.Network, w.box(), w.profile, variables})
	return filepath.Join(w.data().Baselines(w.site.Repo), hex.EncodeToString(hash.Sum(nil)))
}

// loadBaseline returns a check's baseline if it was stored after the given time, and otherwise the zero baseline.
func (w jobWorkspace) loadBaseline(c contract.Check, after time.Time) (b baseline) {
	file := w.baselineFile(c)
	info, err := os.Stat(file)
	if err != nil || !info.ModTime().After(after) {
		return baseline{}
	}
	if data, err := os.ReadFile(file); err != nil || json.Unmarshal(data, &b) != nil {
		return baseline{}
	}
	b.Name = c.Name
	return b
}

func (w jobWorkspace) storeBaseline(c contract.Check, b baseline) error {
	return atomicfile.Write(w.baselineFile(c), func(out io.Writer) error { return json.NewEncoder(out).Encode(b) })
}

// lockBase deletes baselines that are too old to be needed, and then takes the lock for running checks on the base.
func (w jobWorkspace) lockBase(ctx context.Context, sink Sink) (*os.File, error) {
	dir := w.data().Baselines(w.site.Repo)
	entries, _ := os.ReadDir(dir) // There may be none yet.
	for _, e := range entries {
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > 4*baselineLife {
			_ = os.RemoveAll(filepath.Join(dir, e.Name())) // Another job may be deleting it too.
		}
	}
	return awaitLock(ctx, filepath.Join(dir, string(w.site.Base.Tree)+".lock"), "another job's run of the base", sink)
}

// baseline returns the confirmed outcome of each of the request's checks on the base. It
// runs the checks that have none yet.
func (w jobWorkspace) baseline(ctx context.Context, req CheckRequest, sink Sink) ([]outcome, error) {
	// A trial on any other tree reuses what the job's trial of the base found, however old that is.
	var after time.Time
	if req.Inquiry.Afresh {
		after = time.Now()
	} else if req.Trial == evidence.OnBase {
		after = time.Now().Add(-baselineLife)
	}
	load := func() []baseline {
		return lists.Map(req.Checks, func(c contract.Check) baseline {
			b := w.loadBaseline(c, after)
			if req.Trial == evidence.OnBase && b.Inconclusive() {
				return baseline{} // What the check lacked may have been installed since.
			}
			return b
		})
	}
	known := load()
	if !lists.All(known, func(b baseline) bool { return b.Confirmed }) {
		lock, err := w.lockBase(ctx, sink)
		if err != nil {
			return nil, err
		}
		defer lock.Close()
		known = load()
		if err := w.completeBaselines(ctx, req.Checks, known, sink); err != nil {
			return nil, err
		}
	}
	return lists.Map(known, func(b baseline) outcome { return b.outcome }), nil
}

// completeBaselines runs and confirms checks until known has a confirmed baseline for each.
func (w jobWorkspace) completeBaselines(
	ctx context.Context, checks []contract.Check, known []baseline, sink Sink,
) (err error) {
	if err := w.runBase(ctx, checks, known, sink); err != nil {
		return err
	}
	all := checkSet{tree: w.site.Base.Tree, checks: checks, asked: askable(checks, nil)}
	for i, b := range known {
		if b.Confirmed {
			continue
		}
		if b.outcome, err = w.confirm(ctx, all, b.outcome, sink); err != nil {
			return err
		}
		known[i] = baseline{b.outcome, true}
		if err := w.storeBaseline(checks[i], known[i]); err != nil {
			return err
		}
	}
	return nil
}

// runBase runs each check that has no baseline in known once on the base. It stores the outcomes, in known too.
func (w jobWorkspace) runBase(ctx context.Context, checks []contract.Check, known []baseline, sink Sink) error {
	indexOf := func(name string) int {
		return slices.IndexFunc(checks, func(c contract.Check) bool { return c.Name == name })
	}
	// A check may fail because it needs what a skipped earlier check builds. The run that
	// confirms it includes that earlier check.
	missing := lists.Filter(checks, func(c contract.Check) bool { return known[indexOf(c.Name)].Status == "" })
	if len(missing) == 0 {
		return nil
	}
	outcomes, err := w.runSet(ctx, checkSet{tree: w.site.Base.Tree, checks: missing, asked: askable(missing, nil)}, sink)
	if failure := setupFailure(ctx, err); failure != nil {
		unrun := failure.Unrun(missing, w.site.Base.Tree)
		outcomes = lists.Map(unrun, func(r evidence.CheckResult) outcome { return outcome{CheckResult: r} })
		err = nil
	}
	for _, o := range outcomes {
		i := indexOf(o.Name)
		mayLackEarlier := len(missing) < len(checks) && o.Status == evidence.EnvironmentBlocked
		known[i] = baseline{o, !o.Failed() && !mayLackEarlier}
		err = errors.Join(err, w.storeBaseline(checks[i], known[i]))
	}
	return err
}

// confirm reruns a check that has failed once on the base, and returns the outcome to
// trust. A test counts as failing on the base only if it fails twice.
func (w jobWorkspace) confirm(ctx context.Context, in checkSet, first outcome, sink Sink) (outcome, error) {
	second, err := w.rerun(ctx, in, first.Name, first.Asked, sink)
	switch {
	case err != nil || !second.Failed():
		return second, err
	case second.unexplained():
		untouched, err := w.rerun(ctx, in, first.Name, false, sink)
		if untouched.Status != evidence.Passed {
			untouched.Report = second.Report
		}
		return untouched, err
	case first.unexplained(): // The first failure had another cause, so the tests have failed only once.
		return w.confirm(ctx, in, second, sink)
	}
	second.Report = suite.Confirmed(first.Report, second.Report)
	return second, nil
}
