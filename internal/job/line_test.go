package job

import (
	"slices"
	"testing"
)

func TestTheLineIsServedInOrder(t *testing.T) {
	running := func(repo string) Place { return Place{Repo: repo, Running: true, Machine: 3} }
	waiting := func(id ID, repo string, project int) Place {
		return Place{ID: id, Repo: repo, Machine: 3, Project: project}
	}
	tests := []struct {
		name string
		line []Place
		want []ID
	}{
		{"up to the machine's capacity", []Place{running("a"), waiting("1", "a", 9), waiting("2", "b", 9), waiting("3", "c", 9)}, []ID{"1", "2"}},
		{"a full project lets others pass", []Place{running("a"), waiting("1", "a", 1), waiting("2", "b", 1)}, []ID{"2"}},
		{"but not its own later jobs", []Place{running("a"), waiting("1", "a", 1), waiting("2", "a", 9)}, nil},
		{"a raised capacity frees the queue", []Place{running("a"), {ID: "1", Machine: 1, Project: 9}, waiting("2", "a", 9)}, []ID{"1", "2"}},
		{"a later job that runs counts", []Place{waiting("1", "a", 1), running("a")}, nil},
	}
	for _, tt := range tests {
		if got := Startable(tt.line); !slices.Equal(got, tt.want) {
			t.Errorf("%s: admitted %v, want %v", tt.name, got, tt.want)
		}
	}
}

func TestFleetJobsTakeOnlyTheirProjectsSlots(t *testing.T) {
	line := []Place{
		{ID: "far", Repo: "a", Running: true, Project: 3},
		{ID: "near", Repo: "a", Machine: 1, Project: 3},
		{ID: "no slot here", Repo: "b", Machine: 1, Project: 3},
		{ID: "far too", Repo: "a", Project: 3},
		{ID: "project is full", Repo: "a", Project: 3},
	}
	if got := Startable(line); !slices.Equal(got, []ID{"near", "far too"}) {
		t.Errorf("admitted %q", got)
	}
}
