package job

import (
	"time"

	"remit/internal/contract"
)

// A MachineID identifies a machine of the fleet for as long as it keeps its
// data directory. Its label is for people, and need not be unique.
type MachineID string

// Remote is what a job knows of the fleet's machines.
type Remote struct {
	// Machine and Label name the one that had the job last.
	Machine MachineID `json:"machine,omitempty"`
	Label   string    `json:"label,omitempty"`
	// StopsWithin is how long its processes may outlast the job's supervisor.
	StopsWithin contract.Duration `json:"stops_within,omitempty"`
	// StopsBy is set while the machine is out of reach, and may still be working.
	StopsBy    time.Time   `json:"stops_by,omitzero"`
	Placements []Placement `json:"placements,omitempty"`
}

// A Placement records where a step ran.
type Placement struct {
	Step    Step   `json:"step"`
	Round   int    `json:"round"`
	Machine string `json:"machine"`
}

// OnFleet reports whether j's steps run on other machines.
func (j *Job) OnFleet() bool { return j.On == contract.Fleet }

// AwaitsMachine reports whether j runs, but no machine has taken it yet.
func (j *Job) AwaitsMachine() bool { return j.State == Running && j.OnFleet() && !j.Dispatch.Seated }

// Seat records that a machine has taken j, and starts its clock. Only the one
// that had j last holds its workspace and its session.
func (j *Job) Seat(id MachineID, label string, level contract.Confinement, stopsWithin time.Duration, now time.Time) {
	if id != j.Remote.Machine {
		j.HasWorkspace, j.Worker.Session = false, ""
	}
	j.Remote = Remote{Machine: id, Label: label, StopsWithin: contract.Duration(stopsWithin), Placements: j.Remote.Placements}
	j.Dispatch.Seated, j.Dispatch.Since, j.Dispatch.Sandbox = true, now, level
	j.Worker.Sandbox = j.Worker.Sandbox.Weaker(level)
}

// Place records that j's machine, if it has one, is about to take a step.
func (j *Job) Place(step Step) {
	if j.State == Running && j.Dispatch.Seated {
		j.Remote.Placements = append(j.Remote.Placements, Placement{Step: step, Round: j.Round.Number, Machine: j.Remote.Label})
	}
}

// CutOff records that j's machine is out of reach, and will have stopped its
// processes by the given time. What they write until then is never used.
func (j *Job) CutOff(stopsBy time.Time) {
	j.Disposal, j.Remote.StopsBy, j.HasWorkspace, j.Worker.Session = Uncertain, stopsBy, false, ""
}

// Stopped reports whether a machine that was cut off must have stopped by now.
func (r Remote) Stopped(now time.Time) bool { return !r.StopsBy.IsZero() && now.After(r.StopsBy) }
