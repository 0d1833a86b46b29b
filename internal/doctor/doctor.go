// Package doctor finds out, before a token is spent, what would keep a job
// from running on this machine and in this repository.
package doctor

import (
	"context"
	"fmt"
	"slices"

	"remit/internal/config"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/host"
)

// A Status is the outcome of a [Check].
type Status string

// The outcomes.
const (
	OK   Status = "ok"
	Warn Status = "warn" // jobs run, with less than they could have
	Fail Status = "fail" // jobs cannot run, or cannot pass
)

// A Check is one finding. Fix is empty exactly if Status is [OK].
type Check struct {
	Name    string `json:"name"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

// A Report is OK unless one of its checks fails.
type Report struct {
	OK     bool    `json:"ok"`
	Checks []Check `json:"checks"`
}

// Examine makes every check, whatever the earlier ones found. It installs
// nothing and calls no model. Only with setup, which also tries the
// repository's recipe and checks, does it write to the data directory.
// The only error is that of ctx.
func Examine(ctx context.Context, m *host.Machine, setup bool) (Report, error) {
	e := &exam{machine: m, trial: trial{Policy: contract.DefaultPolicy()}}
	e.loginShell(ctx)
	e.git(ctx)
	e.identity(ctx)
	e.userConfig()
	e.tools(ctx)
	e.models()
	e.sandbox(ctx)
	e.ripgrep(ctx)
	e.disk()
	usable := e.project(ctx)
	if usable {
		e.programs(ctx)
	}
	e.fleet(ctx)
	if setup {
		e.try(ctx, usable)
	}
	failed := slices.ContainsFunc(e.checks, func(c Check) bool { return c.Status == Fail })
	return Report{OK: !failed, Checks: e.checks}, ctx.Err()
}

// An exam holds the findings so far, and what later checks build on.
type exam struct {
	machine *host.Machine
	checks  []Check

	user config.User
	// trial has no Sandbox if the level that the user demands does not work.
	trial trial
}

func (e *exam) ok(name, format string, args ...any) {
	e.checks = append(e.checks, Check{Name: name, Status: OK, Message: fmt.Sprintf(format, args...)})
}

// problem records err, whose hint is the fix.
func (e *exam) problem(name string, status Status, err error) {
	f := fault.From(err)
	e.advise(name, status, f.Message, f.Hint)
}

func (e *exam) advise(name string, status Status, message, fix string) {
	e.checks = append(e.checks, Check{name, status, message, fix})
}

// skip records that a check has to wait for another, which failed.
func (e *exam) skip(name, other string) {
	e.advise(name, Warn, "not checked", "mend "+other+" first")
}
