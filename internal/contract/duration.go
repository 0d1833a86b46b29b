package contract

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"remit/internal/fault"
	"remit/internal/lazy"
)

// A Duration is a length of time that is written as text, such as "90s".
type Duration time.Duration

const (
	day         = 24 * time.Hour
	maxDuration = 3650 * day
)

// durationText splits a duration into its days and the rest.
// Spaces may stand anywhere but within a number.
var durationText = lazy.Regexp(`^(?:([\d.]+) *d *)?((?:[\d.]+ *\pL+ *)*)$`)

// ParseDuration parses a positive duration. Besides Go's units it takes days.
func ParseDuration(text string) (Duration, error) {
	var d time.Duration
	parts := durationText().FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts != nil {
		days, daysErr := strconv.ParseFloat(cmp.Or(parts[1], "0"), 64)
		rest, restErr := time.ParseDuration(cmp.Or(strings.ReplaceAll(parts[2], " ", ""), "0"))
		if daysErr == nil && restErr == nil && days*float64(day)+float64(rest) <= float64(maxDuration) {
			d = time.Duration(days*float64(day)) + rest
		}
	}
	if d <= 0 {
		return 0, fault.New(fault.InvalidArgument, "%q is not a duration above zero and within ten years", text).
			WithHint(`write a number and a unit, such as "90s", "45m", "2h" or "7d"`)
	}
	return Duration(d), nil
}

// Std returns d as the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// String returns d without trailing zero units: "45m", not "45m0s".
func (d Duration) String() string {
	s := d.Std().String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

// MarshalText returns [Duration.String].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reverses [Duration.MarshalText]. Unlike [ParseDuration] it
// takes zero, so it is for stored values and not for a user's input.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}
