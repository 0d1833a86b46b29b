package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// A quantity is a time, an amount of memory or a share of a core.
type quantity interface {
	~int64 | ~float64
	fmt.Stringer
}

type span time.Duration

func (s span) String() string {
	if d := time.Duration(s); d < time.Second {
		return fmt.Sprintf("%.1f ms", float64(d)/float64(time.Millisecond))
	}
	return fmt.Sprintf("%.2f s", time.Duration(s).Seconds())
}

func millis(n int) span { return span(time.Duration(n) * time.Millisecond) }

type memory int64

func (m memory) String() string { return fmt.Sprintf("%.0f MB", float64(m)/1e6) }

type percent float64

func (p percent) String() string { return fmt.Sprintf("%.2f%%", float64(p)) }

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

// printRatio prints a measure whose target is a multiple of a baseline.
// A target of 0 is none.
func printRatio[T quantity](name string, got, baseline T, against string, target float64) {
	ratio, goal, met := float64(got)/float64(baseline), "", ""
	if target > 0 {
		goal, met = fmt.Sprintf("%g ×", target), yes(ratio <= target)
	}
	fmt.Printf("| %s | %s | %s, %s | %.2f | %s | %s |\n", name, got, baseline, against, ratio, goal, met)
}

// printLimit prints a measure whose target is a fixed limit.
func printLimit[T quantity](name string, got, limit T, against string) {
	fmt.Printf("| %s | %s | %s | | %s | %s |\n", name, got, against, limit, yes(got <= limit))
}

func yes(met bool) string {
	if met {
		return "yes"
	}
	return "**no**"
}
