package change

import (
	"slices"
	"testing"
)

func TestTreeShort(t *testing.T) {
	for tree, want := range map[Tree]string{"": "", "abc": "abc", "0123456789abcdef": "0123456789"} {
		if got := tree.Short(); got != want {
			t.Errorf("Tree(%q).Short() = %q, want %q", tree, got, want)
		}
	}
}

func TestPathsCountsBothEndsOfARename(t *testing.T) {
	got := Paths([]File{{Path: "gone", Status: Deleted}, {Path: "new", From: "old", Status: Renamed}})
	if want := []Path{"gone", "old", "new"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
