package guard

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"path/filepath"
	"time"

	"remit/internal/config"
	"remit/internal/environ"
	"remit/internal/lists"
)

// An Answer is what the hook says to one event.
type Answer struct {
	// Denial is nil if the call may run, or has run.
	Denial *Denial
	// After is the name of the event if it was sent after a call, and empty otherwise.
	After string
	// Notice tells the agent of the tracked files that changed during that call, if any did.
	Notice string
	// Cursor says that the event had the shape of Cursor's.
	Cursor bool
}

// gitTimeout bounds the wait for git. If the hook itself timed out, the client would let the call run.
const gitTimeout = 10 * time.Second

// Judge reads a client's event and answers it. It denies a call whose event it cannot read. dir is the
// absolute path of the hook's working directory.
//
// It guards the repositories that the client names as its project, or else
// those around dir and the event's directory. It runs git only for a call that
// writes in one of them, or that runs a program which might.
func Judge(ctx context.Context, input io.Reader, dir string, env []string) Answer {
	e, err := readEvent(input)
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	answer := Answer{Cursor: e.fromCursor()}
	switch {
	case e.afterTool():
		answer.After = e.Name
		if dirs, err := config.Locate(env); err == nil {
			answer.Notice = watchOf(e, dirs).end(ctx)
		}
	case err != nil:
		answer.Denial = unreadable(err)
	default:
		answer.Denial = beforeTool(ctx, e, dir, env)
	}
	return answer
}

func beforeTool(ctx context.Context, e event, dir string, env []string) *Denial {
	named := []string{environ.Get(env, "CLAUDE_PROJECT_DIR"), environ.Get(env, "CURSOR_PROJECT_DIR")}
	projects := lists.Filter(append(named, e.Roots...), filepath.IsAbs)
	call, err := e.call(join(dir, cmp.Or(e.Dir, cmp.Or(projects...), dir)))
	if err != nil {
		return unreadable(err)
	}
	if call == nil {
		return nil
	}
	dirs, err := config.Locate(env)
	if err != nil {
		return misconfigured(err)
	}
	guarded := roots(projects, dir, join(dir, e.Dir))
	rules, err := load(ctx, guarded, dirs, env)
	if err != nil {
		return misconfigured(err)
	}
	verdict := rules.Decide(*call)
	if verdict.Denial == nil && len(verdict.Unseen) > 0 && e.CallID != "" {
		repos := rules.around(append(append(guarded, call.Dir), verdict.Unseen...))
		if err := watchOf(e, dirs).begin(ctx, repos); err != nil {
			slog.Debug("the guard cannot watch this call", "error", err)
		}
	}
	return verdict.Denial
}

func unreadable(err error) *Denial {
	return deny("Ask the owner to check the hook; Remit's job_start still works.",
		"it cannot read the hook's input (%v)", err)
}

func misconfigured(err error) *Denial {
	return deny("Ask the owner to repair it.", "it cannot read its configuration (%v)", err)
}
