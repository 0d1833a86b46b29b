package fleet

import (
	"cmp"
	"context"
	"iter"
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
	// A worker renews its entry every rosterInterval, for as long as it reaches
	// the server. Temporal itself remembers a dead poller for minutes.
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

// An entry is what a worker keeps in the bucket.
type entry struct {
	Machine
	// Server is where it looks for work. Sharing the bucket does not prove that.
	Server serverID `json:"server"`
}

func entryOf(id job.MachineID) key[entry] { return key[entry](rosterPrefix + string(id) + ".json") }

func fresh(t time.Time) bool { return time.Since(t) < rosterExpiry }

// roster yields the entries that were renewed lately, reading each only when it
// is wanted. An error ends it.
func (f *Fleet) roster(ctx context.Context) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		objects, err := f.bucket.list(ctx, rosterPrefix)
		if err != nil {
			yield(entry{}, err)
		}
		for _, object := range objects {
			// A directory also holds the drafts of what is being written.
			if !strings.HasSuffix(object.Key, ".json") || !fresh(object.ModTime) {
				continue
			}
			if e, err := key[entry](object.Key).get(ctx, f.bucket); !absent(err) && (!yield(e, err) || err != nil) {
				return
			}
		}
	}
}

// Machines lists the workers that are up, by label.
func (f *Fleet) Machines(ctx context.Context) ([]Machine, error) {
	server, err := f.server(ctx)
	if err != nil {
		return nil, err
	}
	machines := []Machine{}
	for e, err := range f.roster(ctx) {
		if err != nil {
			return nil, err
		}
		if e.Server == server {
			machines = append(machines, e.Machine)
		}
	}
	slices.SortFunc(machines, func(a, b Machine) int { return cmp.Or(cmp.Compare(a.Label, b.Label), cmp.Compare(a.ID, b.ID)) })
	return machines, nil
}

// CheckWorkers returns an error unless some worker is up, be it busy.
func (f *Fleet) CheckWorkers(ctx context.Context) error {
	server, err := f.server(ctx)
	if err != nil {
		return err
	}
	failure := fault.New(fault.Unavailable, "no worker is up in the fleet").
		WithHint("start remit-fleet worker on a machine with the same [fleet] settings")
	for e, err := range f.roster(ctx) {
		if err != nil || e.Server == server {
			return err
		}
		failure = fault.New(fault.Unavailable, "no worker is up in the fleet: %s has this bucket, but another Temporal server", redact.Printable(e.Label)).
			WithHint("see that fleet.temporal leads to one server from both machines")
	}
	return failure
}

// isUp reports whether a worker is up, as far as can be told.
func (f *Fleet) isUp(ctx context.Context, id job.MachineID) bool {
	e, err := entryOf(id).get(ctx, f.bucket)
	if err != nil || !fresh(e.SeenAt) {
		return false
	}
	server, err := f.server(ctx)
	return err != nil || e.Server == server
}
