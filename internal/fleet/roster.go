package fleet

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/redact"
)

const (
	rosterPrefix = "machines/"
	// The roster is the list of workers in the bucket. A worker renews its entry every rosterInterval,
	// for as long as it reaches the server. Temporal's own list will not do: it keeps a dead worker
	// for minutes.
	rosterInterval = 2 * time.Second
	rosterExpiry   = 5 * rosterInterval
)

// A Machine is a worker, as it last described itself.
type Machine struct {
	ID      job.MachineID        `json:"id"`
	Label   string               `json:"label"`
	Slots   int                  `json:"slots"`
	Jobs    []job.ID             `json:"jobs"`
	Sandbox contract.Confinement `json:"sandbox"`
	SeenAt  time.Time            `json:"seen_at"`
}

// An entry is a worker's record in the roster.
type entry struct {
	Machine
	// Server is where the worker looks for work. Two machines may share the bucket but not the server.
	Server serverID `json:"server"`
}

func entryOf(id job.MachineID) key[entry] { return key[entry](rosterPrefix + string(id) + ".json") }

func fresh(t time.Time) bool { return time.Since(t) < rosterExpiry }

// roster calls visit for each worker whose entry was renewed lately, and reads no further entry once
// visit returns false. ours is true if the worker uses f's server.
func (f *Fleet) roster(ctx context.Context, visit func(m Machine, ours bool) (more bool)) error {
	server, err := f.server(ctx)
	if err != nil {
		return err
	}
	objects, err := f.bucket.list(ctx, rosterPrefix)
	if err != nil {
		return err
	}
	for _, object := range objects {
		// A file:// bucket also lists the temporary files of writes that are under way.
		if !strings.HasSuffix(object.Key, ".json") || !fresh(object.ModTime) {
			continue
		}
		e, err := key[entry](object.Key).get(ctx, f.bucket)
		if absent(err) {
			continue
		}
		if err != nil || !visit(e.Machine, e.Server == server) {
			return err
		}
	}
	return nil
}

// Machines lists the workers that are up, by label.
func (f *Fleet) Machines(ctx context.Context) ([]Machine, error) {
	machines := []Machine{}
	err := f.roster(ctx, func(m Machine, ours bool) bool {
		if ours {
			machines = append(machines, m)
		}
		return true
	})
	slices.SortFunc(machines, func(a, b Machine) int {
		return cmp.Or(cmp.Compare(a.Label, b.Label), cmp.Compare(a.ID, b.ID))
	})
	return machines, err
}

// CheckWorkers returns an error unless some worker is up. A busy worker counts.
func (f *Fleet) CheckWorkers(ctx context.Context) error {
	const none = "no worker is up in the fleet"
	var failure error = fault.New(fault.Unavailable, none).
		WithHint("start remit-fleet worker on a machine with the same [fleet] settings")
	err := f.roster(ctx, func(m Machine, ours bool) bool {
		if ours {
			failure = nil
			return false
		}
		failure = fault.New(fault.Unavailable, "%s: %s has this bucket, but another Temporal server",
			none, redact.Printable(m.Label)).WithHint("see that fleet.temporal leads to one server from both machines")
		return true
	})
	return cmp.Or(err, failure)
}

// isUp reports whether a worker has a fresh entry in the roster, and is not known to use another server.
func (f *Fleet) isUp(ctx context.Context, id job.MachineID) bool {
	e, err := entryOf(id).get(ctx, f.bucket)
	if err != nil || !fresh(e.SeenAt) {
		return false
	}
	server, err := f.server(ctx)
	return err != nil || e.Server == server
}
