// Package procid identifies a process in a form that can be stored. It does no
// I/O, so the rules may hold what package proc makes and acts on.
package procid

// A Record identifies a command's keeper for good: a reused pid does not match it.
type Record struct {
	PID int `json:"pid"`
	// Start is the process's start time, in the kernel's units.
	Start uint64 `json:"start"`
	// Boot identifies the run of the machine.
	Boot string `json:"boot"`
	// Mark is a random token in the environment of the command's processes.
	Mark string `json:"mark"`
}
