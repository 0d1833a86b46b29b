package host

import (
	"cmp"
	"context"
	"slices"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/redact"
	"remit/internal/workspace"
)

// Inspect works out what a snapshot of j changes, and whether that is allowed. It reads only the trees: the
// host takes no worker's or runner's word for it.
func (h *Host) Inspect(ctx context.Context, j *job.Job, snapshot change.Snapshot) (evidence.Work, error) {
	in := inspection{
		job: j, project: h.Project(j.Repo), redactor: h.Redactor(j),
		work:  evidence.Work{Snapshot: snapshot, Unvetted: h.Runner.CheckCredentials(j) != nil},
		links: map[change.Path]workspace.Content{},
	}
	if snapshot.Tree != j.Base.Tree {
		if err := in.run(ctx); err != nil {
			return evidence.Work{}, err
		}
	}
	if err := in.judgeSuspects(ctx); err != nil {
		return evidence.Work{}, err
	}
	in.redactNames()
	return in.work, nil
}

type inspection struct {
	job      *job.Job
	project  *workspace.Project
	redactor redact.Redactor
	work     evidence.Work
	// links caches the snapshot's files while links are being followed.
	links map[change.Path]workspace.Content
	// buildFiles is the text of the base's Makefile and the like, once read.
	buildFiles []byte
	suspects   []suspect
}

func (in *inspection) run(ctx context.Context) (err error) {
	base, scope := in.job.Base.Tree, in.job.Scope()
	if in.work.Changes, err = in.project.Changes(ctx, base, in.work.Tree); err != nil {
		return err
	}
	return in.project.Compare(ctx, base, in.work.Tree, func(path change.Path, before, after workspace.Content) error {
		escapes, err := in.escapes(ctx, path, after)
		if err != nil {
			return err
		}
		if escapes || !scope.Permits(path) {
			in.work.OutOfScope = append(in.work.OutOfScope, path)
		}
		leaks := in.redactor.Introduces(before.Data, after.Data)
		if !before.Exists {
			in.suspect(path, in.redactor.KnownOnly().Introduces(nil, []byte(path)))
		}
		former := before
		if !before.Exists {
			// Content that a renamed file had under its old name is not new.
			if former, err = in.renamedFrom(ctx, path); err != nil {
				return err
			}
		}
		if len(leaks) > 0 && !before.Exists {
			leaks = in.redactor.Introduces(former.Data, after.Data)
		}
		in.suspect(path, leaks)
		in.suspectRemote(path, after)
		return in.readTests(ctx, path, edit{before, former, after})
	})
}

func (in *inspection) renamedFrom(ctx context.Context, path change.Path) (workspace.Content, error) {
	i := slices.IndexFunc(in.work.Changes, func(f change.File) bool { return f.Path == path && f.Status == change.Renamed })
	if i < 0 {
		return workspace.Content{}, nil
	}
	return in.project.ReadFile(ctx, in.job.Base.Tree, in.work.Changes[i].From)
}

func (in *inspection) escapes(ctx context.Context, path change.Path, c workspace.Content) (escapes bool, err error) {
	if !c.Link {
		return false, nil
	}
	in.links[path] = c
	escapes = contract.Escapes(path, func(p change.Path) (string, bool) {
		file, known := in.links[p]
		if !known {
			var readErr error
			file, readErr = in.project.ReadFile(ctx, in.work.Tree, p)
			in.links[p] = file
			err = cmp.Or(err, readErr)
		}
		return string(file.Data), file.Link
	})
	return escapes, err
}

// redactNames keeps a credential in a file's name out of the store.
func (in *inspection) redactNames() {
	known, w := in.redactor.KnownOnly(), &in.work
	hide := func(p *change.Path) { *p = change.Path(known.String(string(*p))) }
	for _, files := range [][]change.File{w.Changes, w.Moved} {
		for i := range files {
			hide(&files[i].Path)
		}
	}
	for i := range w.Origins {
		hide(&w.Origins[i].Path)
	}
	for i := range w.Suppressions {
		hide(&w.Suppressions[i].Path)
	}
	for _, paths := range [][]change.Path{
		w.OutOfScope, w.Secrets, w.GrownTests, w.Runners, w.Withheld, w.Skipped, w.Ignored, w.IgnoredBy, w.Leaks,
	} {
		for i := range paths {
			hide(&paths[i])
		}
	}
}
