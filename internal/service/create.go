package service

import (
	"context"
	"os"

	"remit/internal/contract"
	"remit/internal/engine"
	"remit/internal/host"
	"remit/internal/job"
	"remit/internal/store"
)

// create writes the ledgers of new jobs, and then calls start to store the jobs. After an error it removes the
// ledgers again.
func create(
	ctx context.Context, h *host.Host, jobs []*job.Job, briefs []job.Brief, start func(*engine.Tx) error,
) (err error) {
	h.WarnOfApplies(ctx, jobs)
	defer func() {
		if err != nil {
			for _, j := range jobs {
				_ = os.RemoveAll(string(h.Ledger(j.ID))) // No stored job refers to it.
			}
		}
	}()
	for i, j := range jobs {
		if err := h.Ledger(j.ID).WriteSpec(j, briefs[i]); err != nil {
			return err
		}
	}
	return h.Transact(ctx, jobs[0], start)
}

// startJob starts a new job under c's lease, and stores it.
func (c Caller) startJob(
	ctx context.Context, tx *engine.Tx, j *job.Job, brief job.Brief, l contract.Lease, req job.Request,
) error {
	req.Lease, req.By = l.ID, c.party(l)
	return storeNew(ctx, tx, j, brief, l, job.Start{Request: req})
}

// storeNew stores a job with its first event.
func storeNew(
	ctx context.Context, tx *engine.Tx, j *job.Job, brief job.Brief, l contract.Lease, first job.Event,
) error {
	err := tx.Act(ctx, j, first, store.Event{Kind: store.JobStarted, Actor: l.Holder, Detail: store.Detail{
		Lease: l.ID, Contract: j.Contract.Hash, Batch: j.Batch,
		Lane: j.Lane, Executor: j.Worker.Executor, Admission: j.Admission.Decision,
	}})
	if err != nil {
		return err
	}
	return tx.AddBrief(ctx, j, brief)
}
