package contract

import (
	"strconv"
	"strings"
	"time"

	"remit/internal/fault"
)

// A Duration is a length of time that is written as text, such as "90s".
type Duration time.Duration

const (
	day         = 24 * time.Hour
	maxDuration = 3650 * day
)

// ParseDuration parses a positive duration. Besides Go's units it takes days.
func ParseDuration(text string) (Duration, error) {
	compact := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	d, err := time.ParseDuration(compact)
	if days, ok := strings.CutSuffix(compact, "d"); ok {
		var n float64
		n, err = strconv.ParseFloat(days, 64)
		d = time.Duration(min(n*float64(day), float64(maxDuration+day)))
	}
	if err != nil || d <= 0 || d > maxDuration {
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
