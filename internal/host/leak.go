package host

import (
	"context"
	"slices"

	"remit/internal/change"
	"remit/internal/evidence"
	"remit/internal/git"
	"remit/internal/lists"
	"remit/internal/redact"
	"remit/internal/runner"
	"remit/internal/workspace"
)

// A suspect is a credential that the change adds to a file. It blocks the change, unless the base's commit
// holds it already.
type suspect struct {
	evidence.Origin
	// parts is the text that the commit must hold. It is empty if this machine does not know the value.
	parts []string
}

// suspect notes the leaks in a file that the owner has not allowed.
func (in *inspection) suspect(path change.Path, leaks []redact.Leak) {
	for _, l := range leaks {
		origin := evidence.Origin{Path: path, Source: l.Source, Shape: !l.Known}
		if l.Known || !in.job.Contract.Policy.AllowSecrets.Covers(path) {
			in.suspects = append(in.suspects, suspect{origin, l.Parts()})
		}
	}
}

// suspectRemote notes the credentials that another machine saw in a file. That machine cannot look into the
// base's commit, so it reports their positions for this one to judge.
func (in *inspection) suspectRemote(path change.Path, file workspace.Content) {
	const maxSource = 200
	if !slices.Contains(in.work.Leaks, path) {
		return
	}
	sightings := lists.Filter(in.work.Sightings, func(s change.Sighting) bool { return s.Path == path })
	for _, s := range sightings {
		source := []rune(runner.Clean(in.redactor)(s.Source))
		source = source[:min(len(source), maxSource)]
		found := suspect{Origin: evidence.Origin{Path: path, Source: string(source), Remote: true}}
		if 0 <= s.Start && s.Start < s.End && s.End <= len(file.Data) {
			found.parts = []string{string(file.Data[s.Start:s.End])}
		}
		in.suspects = append(in.suspects, found)
	}
	if len(sightings) > 0 {
		return
	}
	// It was found in an earlier snapshot.
	earlier := lists.Filter(in.job.Work().Origins, func(o evidence.Origin) bool { return o.Path == path && o.Remote })
	if len(earlier) == 0 {
		earlier = []evidence.Origin{{Path: path, Remote: true}}
	}
	for _, origin := range earlier {
		in.suspects = append(in.suspects, suspect{Origin: origin})
	}
}

// judgeSuspects records the suspects that are not in the base's commit already. It relies on their being
// sorted by path.
func (in *inspection) judgeSuspects(ctx context.Context) error {
	committed, w := in.committed(ctx), &in.work
	w.Leaks, w.Sightings = nil, nil
	recorded := map[evidence.Origin]bool{}
	for _, s := range in.suspects {
		if recorded[s.Origin] || len(s.parts) > 0 && lists.All(s.parts, committed) {
			continue
		}
		recorded[s.Origin] = true
		w.Origins, w.Secrets = append(w.Origins, s.Origin), append(w.Secrets, s.Path)
		if s.Remote {
			w.Leaks = append(w.Leaks, s.Path)
		}
	}
	w.Secrets, w.Leaks = slices.Compact(w.Secrets), slices.Compact(w.Leaks)
	return ctx.Err()
}

// committed returns a function that reports whether the base's commit holds a part of a suspect. The base's
// tree would not do, since it has the owner's uncommitted files too.
func (in *inspection) committed(ctx context.Context) func(part string) bool {
	const mostParts = 1000 // Git reads the commit's files once for each.
	var parts, held []string
	for _, s := range in.suspects {
		parts = append(parts, s.parts...)
	}
	slices.Sort(parts)
	parts = slices.Compact(parts)
	if commit := git.ID(in.job.Base.Commit); commit != "" {
		// A commit that can no longer be read clears nothing.
		held, _ = git.User(in.job.Repo).Holding(ctx, commit, parts[:min(len(parts), mostParts)])
	}
	return func(part string) bool { return slices.Contains(held, part) }
}
