package evidence

import (
	"cmp"
	"slices"
	"strings"

	"remit/internal/fault"
	"remit/internal/lists"
)

// A Waiver is the owner's permission to accept a snapshot despite one check, one finding, or one gate that can be
// waived whole.
type Waiver struct {
	Gate   Gate   `json:"gate,omitempty"`
	Name   string `json:"name"`
	Reason string `json:"reason"`
	// Qualified is true if the owner said what sort of thing Name is.
	Qualified bool `json:"qualified,omitempty"`
}

// Type implements [Body].
func (Waiver) Type() Type { return "waiver" }

// qualified returns a name that tells w from a waiver of another sort:
// a check may be called F1.
func (w Waiver) qualified() string {
	switch w.Gate {
	case ChecksFailed:
		return "check:" + w.Name
	case FindingsOpen:
		return "finding:" + w.Name
	default:
		return "gate:" + w.Name
	}
}

// Label returns w's name for the record.
func (w Waiver) Label() string {
	if w.Qualified {
		return w.qualified()
	}
	return w.Name
}

// answersTo reports whether name means w. Only the names of checks are case-sensitive.
func (w Waiver) answersTo(name string) bool {
	if w.Gate == ChecksFailed {
		return name == w.Name || name == w.qualified()
	}
	return strings.EqualFold(name, w.Name) || strings.EqualFold(name, w.qualified())
}

// Waivers lists what the owner has waived.
func (c Case) Waivers() (waivers []Waiver) {
	for key, w := range Each[Waiver](c.Facts) {
		if key == c.Key {
			waivers = append(waivers, w)
		}
	}
	return waivers
}

func (c Case) waived(gate Gate, name string) bool {
	return slices.ContainsFunc(c.Waivers(), func(w Waiver) bool { return w.Gate == gate && w.Name == name })
}

// unlessWaived returns r, which the owner can waive by the name of its gate,
// or nothing if they have.
func (c Case) unlessWaived(r Requirement) []Requirement {
	if c.waived(r.Gate, string(r.Gate)) {
		return nil
	}
	r.Waivable = []string{string(r.Gate)}
	return []Requirement{r}
}

// offers lists the waivers that would lift something.
func (c Case) offers() (offers []Waiver) {
	for _, r := range c.Gates() {
		for _, name := range r.Waivable {
			offers = append(offers, Waiver{Gate: r.Gate, Name: name})
		}
	}
	return offers
}

// Waiver returns the waiver that name means. A check that never ran on the
// snapshot is stale, which no waiver covers.
func (c Case) Waiver(name string) (Waiver, error) {
	offers := c.offers()
	for _, f := range c.Record().Open() {
		// It does no harm to waive one that does not block.
		if w := (Waiver{Gate: FindingsOpen, Name: string(f.ID)}); !slices.Contains(offers, w) {
			offers = append(offers, w)
		}
	}
	switch meant := lists.Filter(offers, func(w Waiver) bool { return w.answersTo(name) }); len(meant) {
	case 0:
		const none = "job %s has no failed check or open finding named %q, and no such gate to waive"
		open := cmp.Or(lists.Brief(lists.Map(offers, func(w Waiver) string { return w.Name })), "nothing")
		return Waiver{}, fault.New(fault.InvalidArgument, none, c.Job, name).
			WithHint("you can waive %s; scope, secrets and staleness cannot be waived", open)
	case 1:
		meant[0].Qualified = !strings.EqualFold(name, meant[0].Name)
		return meant[0], nil
	default:
		return Waiver{}, fault.New(fault.InvalidArgument, "%q names more than one thing in job %s", name, c.Job).
			WithHint("write %s", strings.Join(lists.Map(meant, Waiver.qualified), " or "))
	}
}

// Waivable returns the names to waive for the snapshot to be accepted.
// It is empty if anything else stands in the way.
func (c Case) Waivable() (names []string) {
	waived := c
	waived.Facts = slices.Clip(c.Facts)
	for _, w := range c.offers() {
		waived.Facts = append(waived.Facts, Fact{c.Key, w})
		name := w.Name
		if _, err := c.Waiver(name); err != nil {
			name = w.qualified()
		}
		names = append(names, name)
	}
	if len(waived.Gates()) > 0 {
		return nil
	}
	return names
}
