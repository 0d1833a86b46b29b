package job

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"remit/internal/fault"
)

// A guarded event may have a better reason to refuse than the job's state.
type guarded interface {
	refusal(*Job, Surroundings) error
}

// Apply is the only way in which a job changes. The caller stores j, and carries
// out the effects once that is committed. After an error j is unchanged.
func (j *Job) Apply(e Event, s Surroundings) ([]Effect, error) {
	if g, ok := e.(guarded); ok {
		if err := g.refusal(j, s); err != nil {
			return nil, err
		}
	}
	t, err := j.row(e)
	if err != nil {
		return nil, err
	}
	next := *j
	next.Turns, next.Notices = slices.Clone(j.Turns), slices.Clone(j.Notices)
	next.Facts = slices.Clip(j.Facts)
	next.UpdatedAt = s.Now
	e.apply(&next, s)
	if next.State.Active() && !j.State.Active() {
		if err := next.Dispatch.unfit(&next); err != nil {
			return nil, err
		}
	}
	if next.State != j.State && !slices.Contains(t.To, next.State) {
		return nil, fmt.Errorf("%s may not take job %s from %s to %s", Name(e), j.ID, j.State, next.State)
	}
	effects := effectsOf(e, j, &next)
	*j = next
	return effects, nil
}

// row returns the first row of the table for e in j's state.
func (j *Job) row(e Event) (transition, error) {
	var verb Verb
	for _, t := range transitions {
		if reflect.TypeOf(t.Event) != reflect.TypeOf(e) {
			continue
		}
		if slices.Contains(t.From, j.State) {
			return t, nil
		}
		verb = cmp.Or(verb, t.Verb)
	}
	if verb != "" {
		return transition{}, j.Takes(verb)
	}
	return transition{}, fmt.Errorf("%s may not happen to job %s, which is %s", Name(e), j.ID, j.State)
}

// Takes returns a [fault.WrongState] error unless j's state allows v.
func (j *Job) Takes(v Verb) error {
	if slices.ContainsFunc(transitions, func(t transition) bool { return t.Verb == v && slices.Contains(t.From, j.State) }) {
		return nil
	}
	err := fault.New(fault.WrongState, "cannot %s job %s: it is %s", v, j.ID, j.State)
	switch {
	case j.State.Active() && v == VerbRevise:
		return err.WithHint(`remit wait %s, or correct it now with remit revise %[1]s "…" --interrupt`, j.ID)
	case j.State.Active():
		return err.WithHint("remit wait %s, or remit stop %s", j.ID, j.ID)
	case j.State == Ready && v == VerbApply:
		return err.WithHint("remit accept %s first", j.ID)
	case j.State == Accepted && v != VerbStop:
		return err.WithHint("an accepted change is final; build on it with remit run --base %s", j.ID)
	}
	return err.WithHint("remit show %s says what it needs", j.ID)
}
