package evidence

import (
	"slices"
	"testing"

	"remit/internal/change"
)

func TestCredentialsNameTheirOrigins(t *testing.T) {
	w := Work{Secrets: []change.Path{"both", "old", "remote"}, Origins: []Origin{
		{Path: "both", Source: "the variable A"},
		{Path: "both", Source: "the variable A", Remote: true},
		{Path: "remote", Source: "the variable A", Remote: true},
	}}
	want := []string{
		"both (a value from the variable A)", "old", "remote (a value from the variable A of the machine that built it)",
	}
	if got := w.Credentials(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
