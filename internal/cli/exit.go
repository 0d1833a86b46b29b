package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/display"
	"remit/internal/fault"
	"remit/internal/job"
)

// The exit statuses are part of the public interface.
const (
	exitOK          = 0
	exitFailure     = 1
	exitBadInput    = 2
	exitRefused     = 3
	exitNeedsYou    = 4
	exitOutOfTime   = 5
	exitInterrupted = 130
)

// StatusOfCode is the exit status of a command that has failed with code.
func StatusOfCode(code fault.Code) int {
	switch code {
	case fault.Internal, fault.Unavailable:
		return exitFailure
	case fault.InvalidArgument, fault.InvalidConfig, fault.TooLarge, fault.NotFound:
		return exitBadInput
	default:
		return exitRefused
	}
}

// statusOfState is the exit status of a command that has waited for a job.
func statusOfState(state job.State) int {
	switch state {
	case job.Ready, job.Accepted, job.Done:
		return exitOK
	case job.Declined:
		return exitRefused
	case job.NeedsInput, job.NeedsReview, job.Blocked:
		return exitNeedsYou
	case job.Queued, job.Running:
		return exitOutOfTime
	default:
		return exitFailure
	}
}

// fail reports the error that a command ended with, and returns its status.
func (a *app) fail(ctx context.Context, cmd *cobra.Command, args []string, err error) int {
	failure := fault.From(err)
	status := StatusOfCode(failure.Code)
	if !a.working {
		failure = fault.New(fault.InvalidArgument, "%s", strings.TrimSpace(err.Error())).WithHint("see %s --help", cmd.CommandPath())
		status = exitBadInput
		// Parsing may have stopped before it got to the flag.
		a.json = a.json || slices.Contains(args, "--json")
	} else if ctx.Err() != nil {
		failure = fault.New(fault.Unavailable, "interrupted").WithHint("remit list shows where your jobs stand")
		status = exitInterrupted
	}
	if a.json {
		_ = printJSON(a, api.Failure{Error: api.ErrorOf(failure)})
	} else {
		a.complain(api.ErrorOf(failure))
	}
	return status
}

// complain prints an error for a person, if there is one.
func (a *app) complain(e *api.Error) {
	if e != nil {
		a.stderr.Println(display.Error("remit:", e))
	}
}

// statusOfError is the exit status of a result that carries the error e, which may be nil.
func statusOfError(e *api.Error) int {
	if e == nil {
		return exitOK
	}
	return StatusOfCode(e.Code)
}
