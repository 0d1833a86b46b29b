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
type Code string

// Remit or the machine failed.
const (
	Internal    Code = "internal"
	Unavailable Code = "unavailable"
)

// The input was wrong.
const (
	InvalidArgument Code = "invalid_argument"
	InvalidConfig   Code = "invalid_config"
	TooLarge        Code = "too_large"
	NotFound        Code = "not_found"
)

// The input was understood, and a rule refused it.
const (
	WrongState      Code = "wrong_state"
	NotReady        Code = "not_ready"
	WrongLane       Code = "wrong_lane"
	LeaseExpired    Code = "lease_expired"
	LeaseRevoked    Code = "lease_revoked"
	LeaseRole       Code = "lease_role"
	ContractChanged Code = "contract_changed"
	MissionClosed   Code = "mission_closed"
	MissionExpired  Code = "mission_expired"
	CapacityFull    Code = "capacity_full"
	SelfReview      Code = "self_review"
	StaleReview     Code = "stale_review"
	Conflict        Code = "conflict"
	OwnerRequired   Code = "owner_required"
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

// besides lists the errors that were joined to e on the way up to err.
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

// DiskFull reports whether err comes of a full disk or quota.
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
