package proc

import (
	"os/exec"
	"slices"
	"testing"
)

func TestDescendantsAreFollowedThroughTheirSessions(t *testing.T) {
	var (
		self   = process{pid: 10, parent: 5, session: 10, start: 100}
		worker = process{pid: 11, parent: 10, session: 10, start: 101}
		shell  = process{pid: 20, parent: 11, session: 20, start: 102}
		server = process{pid: 21, parent: 1, session: 20, start: 103}
		child  = process{pid: 22, parent: 21, session: 22, start: 104}
		// Another has got the shell's pid, begun a session, and left an orphan in it.
		stranger = process{pid: 20, parent: 1, session: 20, start: 200}
		daemon   = process{pid: 30, parent: 1, session: 20, start: 201}
	)
	for name, tt := range map[string]struct {
		looks [][]process
		want  []int
	}{
		"an orphan of our own session":     {[][]process{{{pid: 12, parent: 1, session: 10, start: 101}}}, []int{12}},
		"an orphan of a shell":             {[][]process{{worker, shell}, {worker, server, child}}, []int{11, 21, 22}},
		"one that outlasts many looks":     {[][]process{{worker, shell}, {server}, {server}, {server}}, []int{21}},
		"a shell seen before its setsid":   {[][]process{{worker, {pid: 20, parent: 11, session: 10, start: 102}}, {server}}, []int{21}},
		"a shell that was never seen":      {[][]process{{worker}, {worker, server}}, []int{11}},
		"a session that was seen to end":   {[][]process{{worker, shell}, {worker}, {worker, daemon}}, []int{11}},
		"a pid that has become another's":  {[][]process{{worker, shell}, {stranger, daemon}, {daemon}}, nil},
		"a child of an earlier such pid":   {[][]process{{{pid: 7, parent: 10, start: 99}}}, nil},
		"an orphan older than the session": {[][]process{{worker, shell}, {{pid: 8, parent: 1, session: 20, start: 101}}}, nil},
	} {
		var got []int
		seen := leaders{}
		for _, table := range tt.looks {
			got = nil
			for _, p := range seen.descendants(self, append(table, self)) {
				got = append(got, p.pid)
			}
		}
		if !slices.Equal(got, tt.want) {
			t.Errorf("%s: got %v, want %v", name, got, tt.want)
		}
	}
}

func TestWorksIn(t *testing.T) {
	cmd := exec.Command("sleep", "600")
	cmd.Dir = t.TempDir()
	if WorksIn(cmd.Dir) {
		t.Error("a fresh directory is in use")
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	if !WorksIn(cmd.Dir) {
		t.Error("the process was not seen")
	}
}
