// Package doctor finds out, before a token is spent, what would keep a job
// from running on this machine and in this repository.
package doctor

import (
	"context"
	"fmt"
	"slices"

	"remit/internal/api"
	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/opencode"
	"remit/internal/workspace"
)

// The outcomes of a check.
const (
	OK   api.Health = "ok"
	Warn api.Health = "warn" // jobs run, with less than they could have
	Fail api.Health = "fail" // jobs cannot run, or cannot pass
)

// Examine makes every check, whatever the earlier ones found. It installs
// nothing and calls no model. It mends a damaged object store, and otherwise
// writes data only with setup, which also tries the repository's recipe and checks.
// The only error is that of ctx.
func Examine(ctx context.Context, m *host.Machine, setup bool) (api.Exam, error) {
	e := &exam{machine: m, policy: contract.DefaultPolicy()}
	e.loginShell(ctx)
	e.git(ctx)
	e.identity(ctx)
	e.userConfig()
	e.tools(ctx)
	e.models(ctx)
	e.sandbox(ctx)
	e.ripgrep(ctx)
	sound := e.database(ctx)
	e.disk()
	usable := e.project(ctx)
	e.settings()
	e.network(ctx)
	if sound {
		e.stores(ctx)
	} else {
		e.skip("store", "database")
	}
	if usable {
		e.programs(ctx)
		e.clients()
	}
	e.fleet(ctx)
	if setup {
		e.try(ctx, usable)
	}
	failed := slices.ContainsFunc(e.checks, func(c api.Diagnosis) bool { return c.Status == Fail })
	return api.Exam{OK: !failed, Checks: e.checks}, ctx.Err()
}

// An exam holds the findings so far, and what later checks build on.
type exam struct {
	machine *host.Machine
	checks  []api.Diagnosis

	user config.User
	// worker is filled in as far as the checks got. usedModels lists the models that it would call.
	worker     opencode.Worker
	usedModels []job.Model
	// jobs are those of every repository.
	jobs []*job.Job
	// source is zero outside a repository.
	source workspace.Source
	policy contract.Policy
	// level is empty if the sandbox that the user demands does not work.
	level contract.Confinement
}

func (e *exam) ok(name, format string, args ...any) {
	e.checks = append(e.checks, api.Diagnosis{Name: name, Status: OK, Message: fmt.Sprintf(format, args...)})
}

// problem records err, whose hint is the fix.
func (e *exam) problem(name string, status api.Health, err error) {
	f := fault.From(err)
	e.advise(name, status, f.Message, f.Hint)
}

// either records err with the given status, or found as a success if err is nil.
func (e *exam) either(name string, status api.Health, err error, found string) {
	if err != nil {
		e.problem(name, status, err)
	} else {
		e.ok(name, "%s", found)
	}
}

func (e *exam) advise(name string, status api.Health, message, fix string) {
	e.checks = append(e.checks, api.Diagnosis{Name: name, Status: status, Message: message, Fix: fix})
}

// skip records that a check has to wait for another, which failed.
func (e *exam) skip(name, other string) {
	e.advise(name, Warn, "not checked", "first put right what the row for "+other+" says")
}
