package contract

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestDriftNamesWhatDecidesTheChecks(t *testing.T) {
	frozen := func() Policy { return Policy{Checks: []Check{{Name: "test", Run: "make"}}} }
	type texts = []string
	for name, tc := range map[string]struct {
		edit func(*Policy)
		want Drift
	}{
		"a limit":       {func(p *Policy) { p.Limits.Turns = 1 }, Drift{}},
		"an empty list": {func(p *Policy) { p.Setup.Keep = Patterns{} }, Drift{}},
		"a command": {
			func(p *Policy) { p.Checks[0].Run = "make test" },
			Drift{texts{`check test runs "make test" in place of "make"`}, texts{"test"}, false},
		},
		"a directory": {
			func(p *Policy) { p.Checks[0].Dir = "web" },
			Drift{texts{"check test has other settings"}, texts{"test"}, false},
		},
		"a report": {
			func(p *Policy) { p.Checks[0].Report = Patterns{"*.xml"} },
			Drift{texts{"check test has other settings"}, nil, false},
		},
		"no reports": {func(p *Policy) { p.Checks[0].Report = Patterns{} }, Drift{}},
		"the reviewer's shell": {
			func(p *Policy) { p.Review.ReadOnly = true },
			Drift{texts{"review.run is false in place of true"}, nil, false},
		},
		"a name": {
			func(p *Policy) { p.Checks[0].Name = "all" },
			Drift{texts{"check test is gone", "check all is new"}, nil, false},
		},
		"the setup": {
			func(p *Policy) { p.Setup.Commands = []Command{"x"} }, Drift{texts{"[setup] differs"}, nil, true},
		},
		"a service": {func(p *Policy) { p.Services = []Service{{}} }, Drift{texts{"[[services]] differ"}, nil, true}},
		"the profile": {
			func(p *Policy) { p.Profile = "work" }, Drift{texts{`the profile is "work" in place of ""`}, nil, true},
		},
	} {
		now := frozen()
		tc.edit(&now)
		if diff := cmp.Diff(tc.want, frozen().DriftTo(now)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}
