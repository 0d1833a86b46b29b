package contract

import (
	"fmt"
	"reflect"
	"slices"
)

// A Drift is how the owner's file now differs from a frozen policy. It covers only the settings that decide how checks
// come out, and who may run them. The zero value is no difference.
type Drift struct {
	// Differences describes each difference in words.
	Differences []string
	// Replaced names the frozen checks that the file no longer runs as they are.
	Replaced []string
	// Environment is true if the setup, the services, the network or the profile differ.
	Environment bool
}

// DriftTo compares the frozen policy p with the one that the file has now.
func (p Policy) DriftTo(now Policy) (d Drift) {
	say := func(format string, args ...any) { d.Differences = append(d.Differences, fmt.Sprintf(format, args...)) }
	for _, old := range p.Checks {
		if !slices.ContainsFunc(now.Checks, old.runsLike) {
			d.Replaced = append(d.Replaced, old.Name)
		}
		switch i := slices.IndexFunc(now.Checks, old.namedLike); {
		case i < 0:
			say("check %s is gone", old.Name)
		case now.Checks[i].Run != old.Run:
			say("check %s runs %.200q in place of %.200q", old.Name, now.Checks[i].Run, old.Run)
		case !now.Checks[i].Equal(old):
			say("check %s has other settings", old.Name)
		}
	}
	for _, check := range now.Checks {
		if !slices.ContainsFunc(p.Checks, check.namedLike) {
			say("check %s is new", check.Name)
		}
	}
	aboutChecks := len(d.Differences)
	if !p.Setup.equal(now.Setup) {
		say("[setup] differs")
	}
	if !slices.Equal(p.Services, now.Services) {
		say("[[services]] differ")
	}
	if p.Network.Private != now.Network.Private || !slices.Equal(p.Network.Allow, now.Network.Allow) {
		say("[network] differs")
	}
	if p.Profile != now.Profile {
		say("the profile is %q in place of %q", now.Profile, p.Profile)
	}
	d.Environment = len(d.Differences) > aboutChecks
	if p.Review.ReadOnly != now.Review.ReadOnly {
		say("review.run is %t in place of %t", !now.Review.ReadOnly, !p.Review.ReadOnly)
	}
	return d
}

func (c Check) namedLike(other Check) bool { return c.Name == other.Name }

// runsLike reports whether c and other agree in every setting that can change their outcome.
func (c Check) runsLike(other Check) bool {
	c.Name, c.Concurrent, c.Report = other.Name, other.Concurrent, other.Report
	return c.Equal(other)
}

// Equal reports whether c and other agree in every setting.
func (c Check) Equal(other Check) bool {
	sameReports := slices.Equal(c.Report, other.Report)
	c.Report = other.Report // Or else an empty list would differ from none.
	return sameReports && reflect.DeepEqual(c, other)
}

func (r Recipe) equal(other Recipe) bool {
	return slices.Equal(r.Commands, other.Commands) && r.Check == other.Check && r.Timeout == other.Timeout &&
		slices.Equal(r.Lockfiles, other.Lockfiles) && slices.Equal(r.Inputs, other.Inputs) &&
		slices.Equal(r.Keep, other.Keep)
}
