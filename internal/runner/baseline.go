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

// A baseline is what a check gives on a base. This machine keeps it for all the jobs
// that would run the same command there, in the same surroundings.
type baseline struct {
	outcome
	// Confirmed is false of a failure that has been seen only once.
	// A builder on the same network may have caused it.
	Confirmed bool `json:"confirmed,omitempty"`
}

// baselineLife bounds how long the machine and the world are taken not to have changed.
const baselineLife = 12 * time.Hour

// baselineFile returns the file of a check's baseline, named for all that it depends on.
func (w jobWorkspace) baselineFile(c contract.Check) string {
	c.Name, c.ByAgent, c.Concurrent = "", false, false
	spec := w.spec(forChecks)
	variables := lists.Filter(w.Environ, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == "PATH" || name != "TERM" && spec.Passes(name)
	})
	slices.Sort(variables)
	hash, policy := sha256.New(), w.site.Policy
	_ = json.NewEncoder(hash).Encode(struct { // These are plain values, and a hash takes them all.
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

// loadBaseline returns a check's baseline, which is zero unless it has one that was made after a time.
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

// lockBase waits until no other job runs checks on the base, and deletes baselines that nobody can need.
func (w jobWorkspace) lockBase(ctx context.Context, sink Sink) (*os.File, error) {
	dir := w.data().Baselines(w.site.Repo)
	entries, _ := os.ReadDir(dir) // There may be none yet.
	for _, e := range entries {
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > 4*baselineLife {
			_ = os.RemoveAll(filepath.Join(dir, e.Name())) // Another job may be at it too.
		}
	}
	return hold(ctx, filepath.Join(dir, string(w.site.Base.Tree)+".lock"), "another job's run of the base", sink)
}

// baseline returns the confirmed outcome of each of the request's checks on the base,
// and runs those for which there is none.
func (w jobWorkspace) baseline(ctx context.Context, req CheckRequest, sink Sink) ([]outcome, error) {
	// Other trials go by what their job's trial of the base has found, however old.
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
				return baseline{} // What it lacked may have been installed since.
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
		if err := w.complete(ctx, req.Checks, known, sink); err != nil {
			return nil, err
		}
	}
	return lists.Map(known, func(b baseline) outcome { return b.outcome }), nil
}

// complete gives each check a confirmed baseline in known.
func (w jobWorkspace) complete(ctx context.Context, checks []contract.Check, known []baseline, sink Sink) (err error) {
	if err := w.runBase(ctx, checks, known, sink); err != nil {
		return err
	}
	all := set{tree: w.site.Base.Tree, checks: checks, asked: askable(checks, nil)}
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

// runBase runs once, on the base, each check that has no baseline in known, and stores what it gives.
func (w jobWorkspace) runBase(ctx context.Context, checks []contract.Check, known []baseline, sink Sink) error {
	indexOf := func(name string) int {
		return slices.IndexFunc(checks, func(c contract.Check) bool { return c.Name == name })
	}
	// One that fails for the lack of what an earlier one builds has that when it is confirmed.
	missing := lists.Filter(checks, func(c contract.Check) bool { return known[indexOf(c.Name)].Status == "" })
	if len(missing) == 0 {
		return nil
	}
	outcomes, err := w.runSet(ctx, set{tree: w.site.Base.Tree, checks: missing, asked: askable(missing, nil)}, sink)
	if failure, ok := errors.AsType[*SetupError](err); ok && ctx.Err() == nil {
		unrun := failure.Unrun(missing, w.site.Base.Tree)
		outcomes, err = lists.Map(unrun, func(r evidence.CheckResult) outcome { return outcome{CheckResult: r} }), nil
	}
	for _, o := range outcomes {
		i := indexOf(o.Name)
		alone := len(missing) < len(checks) && o.Status == evidence.EnvironmentBlocked
		known[i] = baseline{o, !o.Failed() && !alone}
		err = errors.Join(err, w.storeBaseline(checks[i], known[i]))
	}
	return err
}

// confirm returns the outcome to believe in place of a first failure on the base.
// A test has surely failed there only if it does so twice.
func (w jobWorkspace) confirm(ctx context.Context, in set, first outcome, sink Sink) (outcome, error) {
	second, err := w.again(ctx, in, first.Name, first.Asked, sink)
	switch {
	case err != nil || !second.Failed():
		return second, err
	case second.unexplained():
		untouched, err := w.again(ctx, in, first.Name, false, sink)
		if untouched.Status != evidence.Passed {
			untouched.Report = second.Report
		}
		return untouched, err
	case first.unexplained(): // It failed for another reason then, and its tests have failed only once.
		return w.confirm(ctx, in, second, sink)
	}
	second.Report = suite.Confirmed(first.Report, second.Report)
	return second, nil
}
