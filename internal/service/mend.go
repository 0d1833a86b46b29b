package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"remit/internal/fault"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/land"
	"remit/internal/queue"
)

// A mending tries a landing until nothing more can be mended.
type mending struct {
	*Service
	host    *host.Host
	caller  Caller
	landing *land.Landing
	ids     []job.ID
	// refused says why a job could not be sent to its builder.
	refused map[job.ID]string
}

// try tries the landing, and with mend sends jobs that were left out to their builders until none can be
// helped. It returns the last attempt. Jobs are sent one at a time, since each must build on the one before.
func (m *mending) try(ctx context.Context, mend bool) (land.Attempt, error) {
	if mend {
		// An interrupted landing may have left a job with its builder.
		if err := m.await(ctx, ""); err != nil {
			return land.Attempt{}, err
		}
	}
	for {
		attempt, err := m.landing.Try(ctx, m.ids)
		left, to, mendable := m.next(attempt)
		if err != nil || !mend || !mendable {
			for i, left := range attempt.Left {
				attempt.Left[i].Detail += m.refused[left.ID]
			}
			return attempt, err
		}
		m.Progress(fmt.Sprintf("mending job %s: %s", left.ID, left.Detail))
		err = m.mend(ctx, left, to)
		if refusal, worded := errors.AsType[*fault.Error](err); worded && ctx.Err() == nil {
			m.refused[left.ID] = fmt.Sprintf("; it was not mended: %s; %s", refusal.Message, refusal.Hint)
		} else if err != nil {
			return attempt, err
		}
	}
}

// next returns the first job of an attempt that its builder can mend, and where it must go for that.
func (m *mending) next(a land.Attempt) (queue.Left, job.Destination, bool) {
	for _, left := range a.Left {
		to, helps := m.landing.Mending(a, left)
		// Do not move a job whose builder has no round left: it is worth more as it is.
		j := m.landing.Job(left.ID)
		if helps && j.State != job.Accepted && left.Reason != queue.NotReady && j.Spent(job.VerbRevise) != "" {
			const spent = "; it cannot be mended, since %s; after remit accept %s, --mend has a successor take it on"
			m.refused[j.ID] = fmt.Sprintf(spent, j.Spent(job.VerbRevise), j.ID)
		}
		if helps && m.refused[left.ID] == "" {
			return left, to, true
		}
	}
	return queue.Left{}, job.Destination{}, false
}

// mend moves a job, and returns once the landing's jobs rest.
func (m *mending) mend(ctx context.Context, left queue.Left, to job.Destination) error {
	st := steering{verb: job.VerbRebase, to: to, attended: true}
	id, err := m.send(ctx, m.host, m.caller, m.landing.Job(left.ID), st)
	if err != nil {
		return err
	}
	err = m.await(ctx, id)
	if ctx.Err() != nil {
		m.Progress(fmt.Sprintf("job %s goes on; repeat this command, or remit stop %[1]s", id))
	}
	return err
}

// await returns once the landing's jobs rest. It does not wait for a job that waits for its provider, unless
// that is the job sent.
func (m *mending) await(ctx context.Context, sent job.ID) error {
	told := map[job.ID]string{}
	return m.host.Store.Await(ctx, waitPace(len(m.ids)), func() (bool, error) {
		if err := m.host.Reconcile(ctx); err != nil {
			return false, err
		}
		rest := true
		for _, id := range m.ids {
			moving, err := m.moving(ctx, id, sent, told)
			if err != nil {
				return false, err
			}
			rest = rest && !moving
		}
		return rest, nil
	})
}

// moving reports whether a job or its successor goes on by itself. It tells the user when the job's status
// differs from the one in told.
func (m *mending) moving(ctx context.Context, id, sent job.ID, told map[job.ID]string) (bool, error) {
	j, err := m.host.Store.LatestOf(ctx, id)
	if err != nil {
		return false, err
	}
	status := fmt.Sprintf("%s, round %d", cmp.Or(string(j.Phase()), j.Standing()), j.Round.Number)
	if j.AwaitsProvider() {
		status += ": " + j.Explanation()
	}
	if told[j.ID] != status && (j.State.Active() || told[j.ID] != "") {
		told[j.ID] = status
		m.Progress(fmt.Sprintf("job %s: %s", j.ID, status))
	}
	if j.Moving() || !j.State.Active() || j.Batch == "" {
		return j.InLine() || j.AwaitsProvider() && j.ID == sent, nil
	}
	return m.host.Store.BatchInLine(ctx, j.Batch)
}
