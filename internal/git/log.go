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

// A Clue selects commits from a log.
type Clue struct{ options, paths []string }

// Says selects the commits whose message contains text.
func Says(text string) Clue { return Clue{options: []string{"--fixed-strings", "--grep=" + text}} }

// Brings selects the commits that add or remove the exact file that the commit other has at path.
func Brings(other ID, path change.Path) Clue {
	return Clue{options: []string{"--no-patch", "--find-object=" + string(other) + ":" + string(path)}}
}

// Touches selects the commits that have changed any of paths since a time.
func Touches(paths []change.Path, since time.Time) Clue {
	literal := lists.Map(paths, func(p change.Path) string { return ":(top,literal)" + string(p) })
	return Clue{[]string{fmt.Sprintf("--since=@%d", since.Unix())}, literal}
}

// Find tries each clue in turn on the commits after from and up to tip. It returns the earliest commit
// that the first successful clue selects, or "". from may be empty, or a commit that r no longer has.
// A clue about an object that r no longer has selects nothing.
func (r Repo) Find(ctx context.Context, from, tip ID, clues ...Clue) (ID, error) {
	log := []string{
		"log", "--no-show-signature", "--no-follow", "--reverse", "--format=%H", "--ignore-missing", string(tip),
	}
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
