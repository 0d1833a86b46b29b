package store

import (
	"errors"
	"fmt"
	"testing"

	"remit/internal/contract"
	"remit/internal/job"
)

func TestALongListKeepsItsOrderAndEachJobsMission(t *testing.T) {
	const n = 5*docsPerGoroutine + 1
	ctx, s := t.Context(), openAt(t, t.TempDir())
	err := s.Update(ctx, func(tx *Tx) error {
		for version := 1; version <= n; version++ {
			m := contract.Mission{ID: contract.MissionID(fmt.Sprint("m", version)), Version: version, Status: contract.Open}
			lease := contract.Lease{ID: contract.LeaseID(fmt.Sprint("l", version)), Mission: m.ID}
			j := &job.Job{ID: job.ID(fmt.Sprint("j", version)), State: job.Ready, Lease: lease.ID}
			j.Contract.Mission = m.ID
			if err := errors.Join(tx.SaveMission(ctx, m), tx.SaveLease(ctx, lease), tx.SaveJob(ctx, j)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}

	jobs, err := s.Jobs(ctx, JobFilter{})
	if err != nil || len(jobs) != n {
		t.Fatalf("got %d jobs and %v, want %d", len(jobs), err, n)
	}
	around, err := s.Surroundings(ctx, jobs...)
	if err != nil {
		t.Fatal(err)
	}
	for i, j := range jobs {
		if want := n - i; j.ID != job.ID(fmt.Sprint("j", want)) || around[i].MissionVersion != want {
			t.Errorf("row %d is job %s, whose mission has version %d; want j%d and %[4]d", i, j.ID, around[i].MissionVersion, want)
		}
	}
}
