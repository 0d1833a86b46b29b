package fault

import (
	"errors"
	"io/fs"
	"strings"
	"syscall"
)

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
	case diskFull(err):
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

func diskFull(err error) bool {
	// Git and SQLite report a full disk in words only.
	text := strings.ToLower(err.Error())
	for _, phrase := range []string{syscall.ENOSPC.Error(), syscall.EDQUOT.Error(), "disk is full", "out of diskspace"} {
		if strings.Contains(text, phrase) {
			return true
		}
	}
	return false
}
