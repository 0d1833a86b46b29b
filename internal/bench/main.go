// Bench measures Remit's overhead beside the obvious alternatives, and prints
// medians and ratios. docs/performance.md describes each measure. It runs on
// Linux, from within this module, and needs about 12 GB of temporary space.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

var measures = []struct {
	name string
	run  func(*bench) error
}{
	{"job", func(b *bench) error { return b.wholeJob(1, 0.25) }},
	{"large", func(b *bench) error { return b.wholeJob(7, 0.35) }},
	{"turn", (*bench).realTurn},
	{"store", (*bench).fullStore},
	{"wait", (*bench).waiter},
	{"many", (*bench).manyJobs},
}

func main() {
	runs := flag.Int("runs", 5, "how many times to take each timing")
	only := flag.String("only", "", "the measures to take, such as job,store (default all)")
	flag.Parse()
	if err := run(*runs, strings.FieldsFunc(*only, func(r rune) bool { return r == ',' })); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(runs int, only []string) (err error) {
	var names []string
	for _, m := range measures {
		names = append(names, m.name)
	}
	if runs < 1 || slices.ContainsFunc(only, func(name string) bool { return !slices.Contains(names, name) }) {
		return fmt.Errorf("-runs must be positive, and -only among %v", names)
	}
	b, err := newBench(runs)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.close()) }()
	fmt.Println("| Measure | Remit | Against | Ratio | Target | Met |\n|---|---|---|---|---|---|")
	for _, m := range measures {
		if len(only) == 0 || slices.Contains(only, m.name) {
			if err := m.run(b); err != nil {
				return fmt.Errorf("%s: %w", m.name, err)
			}
		}
	}
	return nil
}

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
