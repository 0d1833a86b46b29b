package evidence

// RevisionOpen is unmet from a request to revise until the builder delivers.
// The owner can waive it by this name.
const RevisionOpen Gate = "revision_open"

var revisionKind = kind{facts: []Body{Revision{}, Delivery{}}, unmet: unmetRevision}

// A Revision is a requester's word that a snapshot is not what they want.
// It stays open under any later key, since an edit or a rebase does not meet it.
type Revision struct {
	// Unworded is true if they asked for a round, and for nothing in particular.
	Unworded bool `json:"unworded,omitempty"`
}

// Type implements [Body].
func (Revision) Type() Type { return "revision" }

// A Delivery says that the builder finished a round with this snapshot.
type Delivery struct{}

// Type implements [Body].
func (Delivery) Type() Type { return "delivery" }

func unmetRevision(c Case) []Requirement {
	_, delivery := last[Delivery](c.Facts, nil)
	c.Facts = c.Facts[delivery+1:]
	_, worded := last(c.Facts, func(_ Key, r Revision) bool { return !r.Unworded })
	// Asking for a review instead withdraws a request without words.
	_, recent := last[Revision](c.sinceRecheck(), nil)
	if worded < 0 && recent < 0 {
		return nil
	}
	const why = "a revision was asked for, and the builder has not delivered it"
	return c.unlessWaived(Requirement{Gate: RevisionOpen, Why: why, Remedy: Decide})
}
