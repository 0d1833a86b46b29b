package job

import (
	"slices"
	"time"

	"remit/internal/contract"
)

func (e ProcessStarted) apply(j *Job, _ Surroundings) {
	j.Process, j.Disposal = &e.Process, ""
	j.Worker.WasOpen = j.Worker.WasOpen || j.Contract.Policy.Network.At(j.Dispatch.Sandbox) == contract.OpenNetwork
	if e.Turn != nil {
		j.Turns = append(j.Turns, *e.Turn)
		j.Usage.Turns++
	}
}

func (e ProcessEnded) apply(j *Job, _ Surroundings) {
	if e.Gone {
		j.Process = nil
	}
	j.dispose(e.Gone)
}

func (e ServiceStarted) apply(j *Job, _ Surroundings) {
	j.Services = append(slices.Clip(j.Services), e.Process)
	j.Disposal = ""
}

func (e ServicesEnded) apply(j *Job, _ Surroundings) {
	if e.Gone {
		j.Services = nil
	}
	j.dispose(e.Gone)
}

// dispose updates j's disposal after a process has ended. If the process was not seen gone, its record stays, so that
// it can be looked for later.
func (j *Job) dispose(gone bool) {
	if !gone {
		j.Disposal = Uncertain
	} else if len(j.Processes()) == 0 {
		j.Disposal, j.Remote.StopsBy = Observed, time.Time{}
	}
}

// AllEnded returns the events that say whether all of j's processes were seen gone.
func AllEnded(gone bool) []Event { return []Event{ServicesEnded{gone}, ProcessEnded{gone}} }
