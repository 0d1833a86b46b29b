package supervisor

import (
	"context"
	"time"

	"remit/internal/job"
	"remit/internal/store"
)

// interrupted is the error with which a job is stopped from outside.
type interrupted job.Ending

func (e interrupted) Error() string { return "the job is " + string(e.State) }

// interruption returns an [interrupted] if an active job must stop at once. Any other error means that the
// store could not be read.
func interruption(ctx context.Context, r store.Reader, j *job.Job) error {
	m, l, err := r.Contract(ctx, j.Lease)
	if err != nil {
		return err
	}
	around := job.Surroundings{Now: time.Now(), Lapse: m.Honours(l, time.Now())}
	if around.Lapse == nil && j.Process != nil && len(j.Turns) > 0 {
		// The worker's own lease is not timed, but it can be revoked.
		worker, err := r.Lease(ctx, j.Turns[len(j.Turns)-1].Lease)
		if err != nil {
			return err
		}
		if worker.RevokedAt.After(j.Dispatch.Since) {
			around.Lapse = worker.Unrevoked(m)
		}
	}
	if end, stop := j.Interruption(around); stop {
		return interrupted(end)
	}
	if j.Dispatch.Corrected {
		return errCorrected
	}
	return nil
}

// errCorrected ends the current step of a job that its requester has just revised.
var errCorrected = interrupted{State: job.Queued}
