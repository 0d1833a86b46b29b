package contract

import (
	"testing"
	"time"

	"remit/internal/fault"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "250ms": 250 * time.Millisecond, "\t1H 30 m\n": 90 * time.Minute,
		"7d": 168 * time.Hour, "0.5d": 12 * time.Hour, "1d12h": 36 * time.Hour, "3650d": 87600 * time.Hour,
	} {
		if got, err := ParseDuration(text); err != nil || got.Std() != want {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{
		"", "0", "0s", "-1m", "10", "d", "soon", "1 5m", "1.2.3d", "nand", "infd", "0x1p1d",
		"3650d1s", "99999999999999999999d", "9999999h",
	} {
		if got, err := ParseDuration(text); !fault.Is(err, fault.InvalidArgument) {
			t.Errorf("ParseDuration(%q) = %v, %v", text, got, err)
		}
	}
}

func TestDurationAsText(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0: "0s", 10 * time.Second: "10s", 90 * time.Second: "1m30s", 10 * time.Minute: "10m", 2 * time.Hour: "2h",
		70 * time.Minute: "1h10m", time.Hour + time.Second: "1h0m1s", 1500 * time.Millisecond: "1.5s",
	} {
		text, err := Duration(d).MarshalText()
		if err != nil || string(text) != want {
			t.Errorf("%v: got %s, %v; want %s", d, text, err, want)
		}
		var back Duration
		if err := back.UnmarshalText(text); err != nil || back.Std() != d {
			t.Errorf("%s reads back as %v, %v", text, back, err)
		}
	}
}
