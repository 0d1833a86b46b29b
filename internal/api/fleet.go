package api

import (
	"time"

	"remit/internal/contract"
	"remit/internal/job"
)

// A Fleet is what remit-fleet status prints.
type Fleet struct {
	Machines []FleetMachine `json:"machines"`
}

// A FleetMachine is a worker that is up, as it last described itself.
type FleetMachine struct {
	ID      job.MachineID        `json:"id"`
	Label   string               `json:"label"`
	Slots   int                  `json:"slots"`
	Jobs    []job.ID             `json:"jobs"`
	Sandbox contract.Confinement `json:"sandbox"`
	SeenAt  time.Time            `json:"seen_at"`
}
