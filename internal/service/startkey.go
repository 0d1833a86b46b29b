package service

import (
	"context"
	"slices"

	"remit/internal/api"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/store"
)

// repeated ends a start whose key is that of an earlier job.
type repeated struct{ job *job.Job }

func (r repeated) Error() string { return "the key is that of job " + string(r.job.ID) }

// checkKey looks for an earlier job with the same key: in the same mission,
// or for a start that opens its own, in the same repository.
func (st *start) checkKey(ctx context.Context, r store.Reader) error {
	if st.job.Key == "" {
		return nil
	}
	filter := store.JobFilter{Repo: st.job.Repo, Key: st.job.Key, Limit: 1}
	if !st.ownMission() {
		filter.Mission = st.mission.ID
	}
	earlier, err := r.Jobs(ctx, filter)
	if len(earlier) > 0 {
		return repeated{earlier[0]}
	}
	return err
}

func (st *start) repeat(ctx context.Context, earlier *job.Job) (api.Job, error) {
	if err := st.host.RefuseStranger(ctx, earlier.Contract.Mission); fault.Is(err, fault.Conflict) {
		return api.Job{}, fault.New(fault.Conflict, "the key is that of job %s, but %w", earlier.ID, err).
			WithHint("use a new key")
	}
	v, err := st.viewInPlace(ctx, st.host, earlier)
	if earlier.Digest != st.job.Digest {
		const reused = "this job was started earlier with the same key and another request; nothing new was started"
		at := min(len(earlier.Notices), len(v.Warnings))
		v.Warnings = slices.Insert(v.Warnings, at, api.Warning{Code: job.WarnKeyReused, Message: reused})
	}
	return v, err
}
