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

func entryOf(id job.MachineID) key[Machine] { return key[Machine](rosterPrefix + string(id) + ".json") }

func fresh(t time.Time) bool { return time.Since(t) < rosterExpiry }

// liveEntries lists the entries that were renewed lately, and reads none.
func (f *Fleet) liveEntries(ctx context.Context) ([]key[Machine], error) {
	objects, err := f.bucket.list(ctx, rosterPrefix)
	var live []key[Machine]
	for _, object := range objects {
		// A directory also holds the drafts of what is being written.
		if strings.HasSuffix(object.Key, ".json") && fresh(object.ModTime) {
			live = append(live, key[Machine](object.Key))
		}
	}
	return live, err
}

// Machines lists the workers that are up, by label.
func (f *Fleet) Machines(ctx context.Context) ([]Machine, error) {
	entries, err := f.liveEntries(ctx)
	machines := []Machine{}
	for _, entry := range entries {
		if m, err := entry.get(ctx, f.bucket); err == nil {
			machines = append(machines, m)
		} else if !absent(err) {
			return nil, err
		}
	}
	slices.SortFunc(machines, func(a, b Machine) int { return cmp.Or(cmp.Compare(a.Label, b.Label), cmp.Compare(a.ID, b.ID)) })
	return machines, err
}

// Staffed returns an error unless some worker is up, be it busy.
func (f *Fleet) Staffed(ctx context.Context) error {
	entries, err := f.liveEntries(ctx)
	if err == nil && len(entries) == 0 {
		// Without the server, none would say that it is.
		if err := f.ping(ctx); err != nil {
			return err
		}
		return fault.New(fault.Unavailable, "no worker is up in the fleet").
			WithHint("start remit-fleet worker on a machine with the same [fleet] settings")
	}
	return err
}

// isUp reports whether a worker is up.
func (f *Fleet) isUp(ctx context.Context, id job.MachineID) bool {
	m, err := entryOf(id).get(ctx, f.bucket)
	return err == nil && fresh(m.SeenAt)
}
