package environ

import (
	"slices"
	"testing"
)

func TestTheLaterEntryCounts(t *testing.T) {
	env := []string{"B=old", "AB=x", "junk", "B=new=er", "EMPTY="}
	for _, c := range []struct {
		name, value string
		set         bool
	}{{"B", "new=er", true}, {"EMPTY", "", true}, {"A", "", false}, {"junk", "", false}} {
		if value, set := Lookup(env, c.name); value != c.value || set != c.set || Get(env, c.name) != c.value {
			t.Errorf("Lookup(%s) = %q, %t; want %q, %t", c.name, value, set, c.value, c.set)
		}
	}
	if got, want := List(Map(env)), []string{"AB=x", "B=new=er", "EMPTY="}; !slices.Equal(got, want) {
		t.Errorf("List(Map(env)) = %q, want %q", got, want)
	}
}
