package job

import (
	"slices"
	"testing"
	"time"

	"remit/internal/contract"
)

func TestFleetJobsTakeOnlyTheirProjectsSlots(t *testing.T) {
	line := []Place{
		{ID: "far", Repo: "a", Running: true, Project: 3},
		{ID: "near", Repo: "a", Machine: 1, Project: 3},
		{ID: "no slot here", Repo: "b", Machine: 1, Project: 3},
		{ID: "far too", Repo: "a", Project: 3},
		{ID: "project is full", Repo: "a", Project: 3},
	}
	if got := Admissible(line); !slices.Equal(got, []ID{"near", "far too"}) {
		t.Errorf("admitted %q", got)
	}
}

func TestWaitingForAMachineIsFree(t *testing.T) {
	j, began := &Job{On: contract.Fleet}, time.Unix(0, 0)
	j.Enqueue(Dispatch{Capacity: 4, Sandbox: contract.Unconfined}, StepBuild, began)
	j.Admit(began)
	waited := j.Elapsed(began.Add(time.Hour))
	j.Seat("id", "label", contract.Bubblewrap, time.Minute, began.Add(time.Hour))
	if ran := j.Elapsed(began.Add(time.Hour + time.Second)); waited != 0 || ran != time.Second || j.Worker.Sandbox != contract.Bubblewrap {
		t.Errorf("charged %s for waiting and %s for a second's work, at level %s", waited, ran, j.Worker.Sandbox)
	}
}
