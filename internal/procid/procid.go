// Package procid identifies a process in a form that can be stored. It is apart from package proc,
// which makes and uses these records, so that packages that do no I/O can hold them.
package procid

// A Record identifies a command's keeper. A later process with the same pid does not match it.
type Record struct {
	PID int `json:"pid"`
	// Start is the process's start time, in the kernel's units.
	Start uint64 `json:"start"`
	// Boot identifies the run of the machine.
	Boot string `json:"boot"`
	// Mark is a random token in the environment of the command's processes.
	Mark string `json:"mark"`
}
