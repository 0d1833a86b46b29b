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

// A Clue picks commits out of a log.
type Clue struct{ options, paths []string }

// Says is for the commits whose message holds text.
func Says(text string) Clue { return Clue{options: []string{"--fixed-strings", "--grep=" + text}} }

// Brings is for the commits that bring in, or replace, the very file that another has at path.
func Brings(other ID, path change.Path) Clue {
	return Clue{options: []string{"--no-patch", "--find-object=" + string(other) + ":" + string(path)}}
}

// Touches is for the commits that have changed any of paths since a time.
func Touches(paths []change.Path, since time.Time) Clue {
	literal := lists.Map(paths, func(p change.Path) string { return ":(top,literal)" + string(p) })
	return Clue{[]string{fmt.Sprintf("--since=@%d", since.Unix())}, literal}
}

// Find returns the earliest commit from one, which may be empty or gone, up to tip that fits the
// first clue that any does. A clue about an object that r no longer has fits none.
func (r Repo) Find(ctx context.Context, from, tip ID, clues ...Clue) (ID, error) {
	log := []string{"log", "--no-show-signature", "--no-follow", "--reverse", "--format=%H", "--ignore-missing", string(tip)}
	if from != "" {
		log = append(log, "^"+string(from))
	}
	for _, clue := range clues {
		out, _ := r.output(ctx, nil, slices.Concat(log, clue.options, []string{"--"}, clue.paths)...)
		if first, _, found := strings.Cut(out, "\n"); found {
			return ID(first), nil
		}
	}
	return "", ctx.Err()
}
