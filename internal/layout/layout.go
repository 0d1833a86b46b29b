// Package layout names the files in Remit's data directory.
// docs/architecture.md describes them.
package layout

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"strings"

	"remit/internal/job"
)

// Data is the absolute path of the data directory.
type Data string

func (d Data) join(elem ...string) string { return filepath.Join(string(d), filepath.Join(elem...)) }

// Database is the SQLite file.
func (d Data) Database() string { return d.join("remit.db") }

// DebugLog is the debug log of the processes that cannot write theirs to a terminal.
func (d Data) DebugLog() string { return d.join("debug.log") }

// Ledger is the directory of a job's readable record.
func (d Data) Ledger(id job.ID) string { return d.join("jobs", string(id)) }

// Private is the directory of what a job needs only until it is final.
func (d Data) Private(id job.ID) string { return d.join("private", string(id)) }

// Session holds the builder's OpenCode database.
func (d Data) Session(id job.ID) string { return filepath.Join(d.Private(id), "session") }

// Scratch holds the home and the temporary files of the job's current step.
func (d Data) Scratch(id job.ID) string { return filepath.Join(d.Private(id), "scratch") }

// BaseScratch is like [Data.Scratch], for the checks that run on the base during a builder's turn.
func (d Data) BaseScratch(id job.ID) string { return filepath.Join(d.Private(id), "base") }

// JobLock is held by whoever touches the workspace of a job without a supervisor.
func (d Data) JobLock(id job.ID) string { return d.join("locks", string(id)) }

// LedgerLock is held from before an event is applied to a job until the ledger shows it. The jobs of a
// batch share one lock.
func (d Data) LedgerLock(j *job.Job) string {
	return d.join("locks", cmp.Or(string(j.Batch), string(j.ID))+".ledger")
}

// Supervisors holds each supervisor's lock file, which also receives that supervisor's diagnostics.
func (d Data) Supervisors() string { return d.join("supervisors") }

// SupervisorLock is held for as long as a supervisor lives.
func (d Data) SupervisorLock(id job.SupervisorID) string {
	return filepath.Join(d.Supervisors(), string(id))
}

// A Shell is a shell that the owner has opened in a job. Workspace is the id in the names of its
// workspace and its scratch directory: the job's own id, or a new one if the shell runs in a copy.
type Shell struct{ Job, Workspace job.ID }

// InCopy reports whether s has a workspace of its own.
func (s Shell) InCopy() bool { return s.Workspace != s.Job }

// Shells holds each shell's lock.
func (d Data) Shells() string { return d.join("shells") }

// ShellLock is held for as long as a shell, or any of its processes, lives.
func (d Data) ShellLock(s Shell) string {
	return filepath.Join(d.Shells(), string(s.Job+"."+s.Workspace))
}

// ShellOf returns the shell whose lock has the given name.
func ShellOf(lock string) Shell {
	id, workspace, _ := strings.Cut(lock, ".")
	return Shell{job.ID(id), job.ID(workspace)}
}

// Projects holds a directory for each repository.
func (d Data) Projects() string { return d.join("projects") }

// Project holds the object store, the workspaces and the homes of a repository.
func (d Data) Project(repo string) string {
	sum := sha256.Sum256([]byte(repo))
	return filepath.Join(d.Projects(), hex.EncodeToString(sum[:8]))
}

// ApplyLock is held while a change is written to a repository.
func (d Data) ApplyLock(repo string) string { return filepath.Join(d.Project(repo), "apply.lock") }

// LandLock is held from when a landing in a repository begins until its branch is written.
func (d Data) LandLock(repo string) string { return filepath.Join(d.Project(repo), "land.lock") }

// Applying holds an empty file for each job whose apply may be unfinished, so that a start need not
// search for those jobs.
func (d Data) Applying() string { return d.join("applying") }

// UseLock is shared by every process that uses a project. gc takes it exclusively.
func (d Data) UseLock(repo string) string { return filepath.Join(d.Project(repo), "use.lock") }

// NetworkLock is held by a step that may listen on a fixed port. repo is the main
// work tree, since linked ones use the same ports.
func (d Data) NetworkLock(repo string) string {
	return d.join("locks", filepath.Base(d.Project(repo))+".network")
}

// Homes holds what is kept of the temporary homes of a project's processes, such as [Data.Caches].
func (d Data) Homes(repo string) string { return filepath.Join(d.Project(repo), "homes") }

// Baselines holds the results of the checks on a project's recent bases.
func (d Data) Baselines(repo string) string { return filepath.Join(d.Homes(repo), "baselines") }

// A Side separates what a builder can write from what feeds the checks.
type Side string

// Each side has caches and workspaces of its own.
const (
	Build Side = "build"
	Check Side = "check"
	Setup Side = "setup" // caches only: recipes run in the other sides' workspaces
)

// Caches holds the shared caches of a project's processes on one side.
func (d Data) Caches(repo string, s Side) string {
	return filepath.Join(d.Homes(repo), string(s)+"-caches")
}

// Workspace names a job's workspace on side s.
func (s Side) Workspace(id job.ID) string { return string(s) + "-" + string(id) }

// Owner returns the job that a workspace belongs to, if it is on side s.
func (s Side) Owner(workspace string) (job.ID, bool) {
	id, ok := strings.CutPrefix(workspace, string(s)+"-")
	return job.ID(id), ok
}
