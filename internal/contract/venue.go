package contract

import (
	"strings"

	"remit/internal/fault"
)

// A Venue says where the steps of a job run.
type Venue string

// The venues.
const (
	Local Venue = "local" // the machine that the job was started on
	Fleet Venue = "fleet" // any machine that runs remit-fleet worker
)

// ParseVenue reads a venue in any letter case. Empty text gives fallback.
func ParseVenue(text string, fallback Venue) (Venue, error) {
	switch v := Venue(strings.ToLower(text)); v {
	case "":
		return fallback, nil
	case Local, Fleet:
		return v, nil
	}
	return "", fault.New(fault.InvalidArgument, "a job cannot run on %.40q", text).WithHint("choose local or fleet")
}
