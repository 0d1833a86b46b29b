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
	// Machine and Label name the machine that had the job last.
	Machine MachineID `json:"machine,omitempty"`
	Label   string    `json:"label,omitempty"`
	// StopsWithin is how long the job's processes there may outlast its supervisor.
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

// Stopped reports whether a machine that was cut off must have stopped by now.
func (r Remote) Stopped(now time.Time) bool { return !r.StopsBy.IsZero() && now.After(r.StopsBy) }

// place records that j's machine, if it has one, is about to take a step.
// Trials that follow each other count as one.
func (j *Job) place(step Step) {
	p := Placement{Step: step, Round: j.Round.Number, Machine: j.Remote.Label}
	before := j.Remote.Placements
	if j.Dispatch.Seated && (step != StepCheck || len(before) == 0 || before[len(before)-1] != p) {
		j.Remote.Placements = append(j.Remote.Placements, p)
	}
}
