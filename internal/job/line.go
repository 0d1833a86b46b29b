package job

import "cmp"

// A Place is an active job's claim on a slot.
type Place struct {
	ID      ID
	Repo    string
	Running bool
	// Machine and Project are the capacities that the job must respect.
	// With a Machine of 0 it takes no slot of this machine.
	Machine, Project int
}

// Place returns j's claim on a slot.
func (j *Job) Place() Place {
	p := Place{ID: j.ID, Repo: j.Repo, Running: j.State == Running, Project: j.Contract.Policy.Limits.Parallel}
	if !j.OnFleet() {
		p.Machine = j.Dispatch.Capacity
	}
	return p
}

// Startable returns the waiting jobs of line that may start now. The line is
// served in order, except that a full project does not hold up the others.
// The machine's capacity is the one that the newest job in the line gives.
func Startable(line []Place) []ID {
	total, capacity, inRepo := 0, 0, map[string]int{}
	count := func(p Place) {
		total += min(p.Machine, 1)
		inRepo[p.Repo]++
	}
	for _, p := range line {
		capacity = cmp.Or(p.Machine, capacity)
		if p.Running {
			count(p)
		}
	}
	var startable []ID
	full := map[string]bool{}
	for _, p := range line {
		if p.Running {
			continue
		}
		if p.Machine > 0 && total >= capacity {
			continue
		}
		full[p.Repo] = full[p.Repo] || inRepo[p.Repo] >= p.Project
		if !full[p.Repo] {
			startable = append(startable, p.ID)
			count(p)
		}
	}
	return startable
}

func (SlotGiven) apply(j *Job, s Surroundings) { j.State, j.Dispatch.Since = Running, s.Now }
