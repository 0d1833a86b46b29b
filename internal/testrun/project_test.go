package testrun

import (
	"bytes"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/suite"
)

// A sample is a tiny project on disk, with the variables that its commands get.
type sample struct {
	dir  string
	vars map[string]string
}

// sampleOf writes out the files of a txtar archive.
func sampleOf(t *testing.T, archive string) sample {
	t.Helper()
	dir := spacedDir(t)
	if err := txtar.Write(txtar.Parse([]byte(archive)), dir); err != nil {
		t.Fatal(err)
	}
	return sample{dir, map[string]string{"PATH": os.Getenv("PATH"), "HOME": t.TempDir()}}
}

// sampleFrom writes out an archive in testdata.
func sampleFrom(t *testing.T, name string) sample {
	t.Helper()
	archive, err := os.ReadFile(filepath.Join("testdata", name+".txtar"))
	if err != nil {
		t.Fatal(err)
	}
	return sampleOf(t, string(archive))
}

// spacedDir returns a new directory, by a real path that holds a space.
func spacedDir(t *testing.T) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err == nil {
		dir = filepath.Join(dir, "a b")
		err = os.Mkdir(dir, 0o700)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// An ending is what a command printed, and how it exited.
type ending struct {
	Output string
	Status int
}

// shell runs a check, through a recorder unless that is nil.
func (s sample) shell(t *testing.T, check contract.Check, r *Recorder) ending {
	t.Helper()
	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "sh", "-c", string(check.Run))
	cmd.Dir, cmd.Stdout = filepath.Join(s.dir, string(check.Dir)), &output
	vars := maps.Clone(s.vars)
	if r != nil {
		r.Amend(vars)
		cmd.Stdout = io.MultiWriter(&output, r)
	}
	cmd.Stderr = cmd.Stdout
	for name, value := range vars {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return ending{output.String(), cmd.ProcessState.ExitCode()}
}

func (s sample) recorder(t *testing.T, check contract.Check, focus ...change.Path) *Recorder {
	t.Helper()
	r, err := Open(Request{Dir: spacedDir(t), Workspace: s.dir, Inside: s.dir, Check: check, Focus: focus})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// A runCase is a command, and what it should report.
type runCase struct {
	name   string
	run    contract.Command
	dir    change.Path
	focus  []change.Path
	status int
	want   []string
	// unchanged has the command run untouched too, to see that it prints the same.
	unchanged bool
}

// check runs each case. Steady takes out of an output what differs between any two runs.
func (s sample) check(t *testing.T, steady func(string) string, cases []runCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			check := contract.Check{Run: c.run, Dir: c.dir}
			r := s.recorder(t, check, c.focus...)
			got := s.shell(t, check, r)
			if got.Status != c.status {
				t.Errorf("exit status %d, want %d", got.Status, c.status)
			}
			wantResults(t, r.Report(), c.want)
			if c.unchanged {
				want := s.shell(t, check, nil)
				if diff := cmp.Diff(steady(want.Output), steady(got.Output)); diff != "" || want.Status != got.Status {
					t.Errorf("untouched, it exits %d. Output (-untouched +recorded):\n%s", want.Status, diff)
				}
			}
			if t.Failed() {
				t.Log(got.Output)
			}
		})
	}
}

// wantResults compares a report, in any order, with lines of the form "OUTCOME TEST [<PARENT] [@FILE]".
func wantResults(t *testing.T, report suite.Report, want []string) {
	t.Helper()
	var got []string
	for _, r := range report {
		line := string(r.Outcome) + " " + r.String()
		if r.Parent != "" {
			line += " <" + r.Parent
		}
		if r.File != "" {
			line += " @" + string(r.File)
		}
		got = append(got, line)
	}
	slices.Sort(got)
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), got); diff != "" {
		t.Errorf("results (-want +got):\n%s", diff)
	}
}

// wellFormed checks what holds of any report, whatever it was read from.
func wellFormed(t *testing.T, report suite.Report) {
	t.Helper()
	for _, r := range report {
		known := slices.Contains([]suite.Outcome{suite.Passed, suite.Failed, suite.Skipped}, r.Outcome)
		if !known || !strings.HasPrefix(r.Name, r.Parent) || r.File != "" && !filepath.IsLocal(string(r.File)) {
			t.Errorf("malformed result %#v", r)
		}
	}
}

func checkOf(run contract.Command) contract.Check { return contract.Check{Run: run} }
