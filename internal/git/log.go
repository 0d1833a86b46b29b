package git

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"remit/internal/change"
	"remit/internal/lists"
)

// A Filter selects commits from a log.
type Filter struct{ options, paths []string }

// ByMessage selects the commits whose message contains text.
func ByMessage(text string) Filter {
	return Filter{options: []string{"--fixed-strings", "--grep=" + text}}
}

// ByFile selects the commits that add or remove the exact file that the commit other has at path.
func ByFile(other ID, path change.Path) Filter {
	return Filter{options: []string{"--no-patch", "--find-object=" + string(other) + ":" + string(path)}}
}

// ByPaths selects the commits that have changed any of paths since a time.
func ByPaths(paths []change.Path, since time.Time) Filter {
	literal := lists.Map(paths, func(p change.Path) string { return ":(top,literal)" + string(p) })
	return Filter{[]string{fmt.Sprintf("--since=@%d", since.Unix())}, literal}
}

// Find tries each filter in turn on the commits after from and up to tip. It returns the earliest commit
// that the first successful filter selects, or "". from may be empty, or a commit that r no longer has.
// A filter about an object that r no longer has selects nothing.
func (r Repo) Find(ctx context.Context, from, tip ID, filters ...Filter) (ID, error) {
	log := []string{
		"log", "--no-show-signature", "--no-follow", "--reverse", "--format=%H", "--ignore-missing", string(tip),
	}
	if from != "" {
		log = append(log, "^"+string(from))
	}
	for _, filter := range filters {
		out, _ := r.output(ctx, nil, slices.Concat(log, filter.options, []string{"--"}, filter.paths)...)
		if first, _, found := strings.Cut(out, "\n"); found {
			return ID(first), nil
		}
	}
	return "", ctx.Err()
}
