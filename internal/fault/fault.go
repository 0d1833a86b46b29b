// Package fault defines the errors that Remit shows to its users: a stable
// code for programs, and for people a cause and a way out.
package fault

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"
)

// A Code classifies an error. Codes are part of the public interface.
// Their comments are the text of docs/codes.md.
type Code string

// Remit or the machine failed.
const (
	// Internal means that something failed in a way that Remit does not expect.
	// Way out: Try again. If it happens again, report the message and the output of `remit version`.
	Internal Code = "internal"
	// Unavailable means that the machine lacks something, such as git, npm, OpenCode, a required sandbox or disk
	// space. Remit also gives this code if [an agent's sandbox](troubleshooting.md) is in its way, if
	// [its data is damaged](crashes.md), or if the command was interrupted.
	// Way out: Run `remit doctor`, which names the problem and its fix.
	Unavailable Code = "unavailable"
)

// The input was wrong.
const (
	// InvalidArgument means that a flag, an argument or a value is wrong.
	// Way out: See `remit help COMMAND`. Put quotes around text and globs.
	InvalidArgument Code = "invalid_argument"
	// InvalidConfig means that a config or batch file has a mistake. It may also name an OpenCode or a Ponytail that
	// Remit cannot use, or [a variable that is not set](providers.md).
	// Way out: Fix the place that the message names. [Configuration](configuration.md) lists the keys.
	InvalidConfig Code = "invalid_config"
	// TooLarge means that a task, a file, a list or a change is over its size limit. The message gives the limit.
	// Way out: Split it up, or have git ignore the generated files.
	TooLarge Code = "too_large"
	// NotFound means that there is no such job, batch, mission, lease or file.
	// Way out: Look it up with `remit list --all` or `remit mission list`. The name `last` only finds jobs of the
	// current repository.
	NotFound Code = "not_found"
)

// The input was understood, and a rule refused it.
const (
	// WrongState means that the job's [state](concepts.md) does not allow this command.
	// Way out: Run `remit show JOB`, which says what the job needs.
	WrongState Code = "wrong_state"
	// NotReady means that the job has not met every [gate](#gates). The error's `unmet` names those that are left.
	// Way out: Run `remit revise JOB` or `remit review JOB`, as the hint says. The owner can waive some gates.
	NotReady Code = "not_ready"
	// WrongLane means that the task asks for code, but runs in lane `other` or is left to the caller. Remit also
	// gives this code if you ask to review or rebase a job in that lane.
	// Way out: Use lane `coding`, or word the task as a question.
	WrongLane Code = "wrong_lane"
	// LeaseExpired means that the lease has run out.
	// Way out: Get another with `remit lease grant`, or leave out `--lease`.
	// For a stopped job: Run `remit revise JOB`, which resumes the job under a fresh lease.
	LeaseExpired Code = "lease_expired"
	// LeaseRevoked means that someone has revoked the lease.
	// Way out: Find out why with `remit audit`, and then get another lease.
	// For a stopped job: If the job should go on, run `remit revise JOB`.
	LeaseRevoked Code = "lease_revoked"
	// LeaseRole means that the lease is for another role, mission or criterion.
	// Way out: Get a lease that fits. To record a verdict, you need one with `--role reviewer`.
	LeaseRole Code = "lease_role"
	// ContractChanged means that the mission was amended. That revokes its leases, and may remove a job's criterion.
	// Way out: Read the new terms with `remit mission show`, and use a lease on the new version.
	// For a stopped job: Run `remit revise JOB` or `remit review JOB`, which goes on under the new terms.
	ContractChanged Code = "contract_changed"
	// MissionClosed means that the mission was closed.
	// Way out: Open another mission. `remit diff JOB` still prints a job's work.
	// For a stopped job: `remit diff JOB` still prints what the job wrote.
	MissionClosed Code = "mission_closed"
	// MissionExpired means that the mission has run out.
	// Way out: Run `remit mission renew MISSION`, which keeps the evidence of its jobs.
	// For a stopped job: Run `remit mission renew MISSION`, and then `remit revise JOB`.
	MissionExpired Code = "mission_expired"
	// CapacityFull means that no slot is free, and the job was told not to wait for one.
	// Way out: Leave out `--no-queue`, try again later, or raise `parallel`.
	CapacityFull Code = "capacity_full"
	// SelfReview means that the reviewer has the same holder name or MCP connection as the requester or the builder.
	// Way out: Have someone else review the job, over a connection of their own.
	SelfReview Code = "self_review"
	// StaleReview means that the tree that you named is no longer the job's snapshot, or the job's mission has been
	// amended.
	// Way out: Read `remit diff JOB` again, and name the current tree. After an amendment, run `remit review JOB`
	// first.
	StaleReview Code = "stale_review"
	// Conflict means that something is not as Remit needs it. Either `apply` met your own edits, `verify` did not
	// find the change, a file or a branch is in the way, `remit shell` is using the workspace,
	// [another repository](repositories.md) now has the path of the job's repository, or the audit chain is broken.
	// Way out: Follow the hint. After `apply`, nothing was written: set your edits aside and apply again. For a
	// broken chain, restore a backup.
	Conflict Code = "conflict"
	// OwnerRequired means that only the owner may do this, or the owner has not opened this repository to MCP
	// clients.
	// Way out: Run the command yourself on a terminal and confirm it, or pass `--owner`. An agent has to ask you.
	// For MCP, add the repository to `repos` in the user config.
	OwnerRequired Code = "owner_required"
)

// An Error is a failure worded for the user.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Hint    string `json:"hint"`
	// Unmet names the conditions that a refused request did not meet.
	Unmet []string `json:"unmet,omitempty"`

	cause error
}

// New returns an error whose message names the cause.
// As in [fmt.Errorf], %w wraps an operand.
func New(code Code, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: err.Error(), cause: err}
}

// WithHint sets the way out, and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.cause }

// Is reports whether the outermost [Error] in err has the given code.
func Is(err error, code Code) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == code
}

// From returns the [Error] that err wraps. Any other error is [Internal],
// unless the state of the disk explains it. The error must not be nil.
//
// Of joined errors, the first [Error] gives the code and the hint, and the
// message has them all.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		whole := *e
		for _, other := range besides(err, e) {
			if !strings.Contains(whole.Message, other.Error()) {
				whole.Message += "; also: " + other.Error()
			}
		}
		if whole.Message == e.Message {
			return e
		}
		whole.cause = err
		return &whole
	}
	switch {
	case DiskFull(err):
		return New(Unavailable, "the disk is full: %w", err).
			WithHint("free some space (remit gc frees Remit's own), then try again")
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return New(Unavailable, "%w", err).
			WithHint("check that path's owner and permissions; REMIT_HOME moves Remit's own files")
	}
	return New(Internal, "%w", err).
		WithHint("run remit doctor; if it finds nothing, please report this")
}

// besides lists the errors within err that were joined to e, or to an error that wraps e.
func besides(err error, e *Error) (others []error) {
	for ; err != nil && err != error(e); err = errors.Unwrap(err) { //nolint:errorlint // It walks the chain itself.
		joined, ok := err.(interface{ Unwrap() []error })
		if !ok {
			continue
		}
		for _, branch := range joined.Unwrap() {
			if errors.Is(branch, e) {
				others = append(others, besides(branch, e)...)
			} else {
				others = append(others, branch)
			}
		}
	}
	return others
}

// DiskFull reports whether err was caused by a full disk or quota.
func DiskFull(err error) bool {
	if err == nil {
		return false
	}
	// Git and SQLite report a full disk in words only.
	text := strings.ToLower(err.Error())
	for _, phrase := range []string{syscall.ENOSPC.Error(), syscall.EDQUOT.Error(), "disk is full", "out of diskspace"} {
		if strings.Contains(text, phrase) {
			return true
		}
	}
	return false
}
