package job_test

import (
	"slices"
	"testing"
	"time"

	"remit/internal/contract"
	"remit/internal/job"
)

func TestOnlyRunningTimeCountsAndItFollowsTheWallClock(t *testing.T) {
	now := time.Now()
	m := contract.NewMission("m", "/repo", contract.Terms{}, 0, now)
	l := m.Grant("l", contract.RoleRequester, "holder", 0, now)
	j := &job.Job{Allowance: job.Allowance{Time: contract.Duration(time.Hour)}}

	// Ten minutes running, with an hour in the queue before and at rest after.
	j.Enqueue(job.Dispatch{}, job.StepBuild, now)
	j.Admit(now.Add(time.Hour))
	j.Rest(job.Ending{State: job.Lost}, now.Add(70*time.Minute))
	j.Enqueue(job.Dispatch{}, job.StepBuild, now.Add(130*time.Minute))
	j.Admit(now.Add(130 * time.Minute))

	if end, stop := j.Interruption(m, l, now.Add(179*time.Minute)); stop {
		t.Errorf("stopped after 59 minutes: %+v", end)
	}
	// A time without a monotonic reading is what a clock gives after a sleep.
	if end, _ := j.Interruption(m, l, now.Round(0).Add(180*time.Minute)); end.Reason != job.Timeout {
		t.Errorf("after 60 minutes: %+v", end)
	}
}

func TestTheLineIsServedInOrder(t *testing.T) {
	running := func(repo string) job.Place { return job.Place{Repo: repo, Running: true, Machine: 3} }
	waiting := func(id job.ID, repo string, project int) job.Place {
		return job.Place{ID: id, Repo: repo, Machine: 3, Project: project}
	}
	tests := []struct {
		name string
		line []job.Place
		want []job.ID
	}{
		{"up to the machine's capacity", []job.Place{running("a"), waiting("1", "a", 9), waiting("2", "b", 9), waiting("3", "c", 9)}, []job.ID{"1", "2"}},
		{"a full project lets others pass", []job.Place{running("a"), waiting("1", "a", 1), waiting("2", "b", 1)}, []job.ID{"2"}},
		{"but not its own later jobs", []job.Place{running("a"), waiting("1", "a", 1), waiting("2", "a", 9)}, nil},
		{"a raised capacity frees the queue", []job.Place{running("a"), {ID: "1", Machine: 1, Project: 9}, waiting("2", "a", 9)}, []job.ID{"1", "2"}},
		{"a later job that runs counts", []job.Place{waiting("1", "a", 1), running("a")}, nil},
	}
	for _, tt := range tests {
		if got := job.Admissible(tt.line); !slices.Equal(got, tt.want) {
			t.Errorf("%s: admitted %v, want %v", tt.name, got, tt.want)
		}
	}
}
