package evidence

import (
	"fmt"
	"strconv"
	"strings"
)

// RevisionOpen means that someone asked for a revision, and the builder has not delivered it.
// Way out: Run `remit revise JOB`. If you have made the change by hand, waive the gate.
// Waiver: By the gate's name.
const RevisionOpen Gate = "revision_open"

var revisionKind = kind{facts: []Body{Revision{}, Delivery{}}, unmet: unmetRevision}

// A Revision is a requester's word that a snapshot is not what they want.
// It stays open under any later key, since an edit or a rebase does not meet it.
type Revision struct {
	// Gist is the start of the request. It is empty if the requester only asked for another round.
	Gist string `json:"gist,omitempty"`
}

// RevisionOf returns the revision that text asks for.
func RevisionOf(text string) Revision {
	return Revision{fmt.Sprintf("%.200s", strings.TrimSpace(text))}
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
	asked, worded := last(c.Facts, func(_ Key, r Revision) bool { return r.Gist != "" })
	// Asking for a review instead withdraws a request without words.
	_, recent := last[Revision](c.sinceRecheck(), nil)
	if worded < 0 && recent < 0 {
		return nil
	}
	why := "a revision was asked for, and the builder has not delivered it"
	if worded >= 0 {
		why += ": " + strconv.Quote(asked.Gist)
	}
	return c.unlessWaived(Requirement{Gate: RevisionOpen, Why: why, Remedy: Decide})
}
