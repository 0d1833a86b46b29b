// Bench measures Remit's overhead beside the obvious alternatives, and prints
// medians and ratios. docs/performance.md describes each measure. It runs on
// Linux, from within this module, and needs about 12 GB of temporary space.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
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
