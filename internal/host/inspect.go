package host

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"path"
	"slices"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/job"
	"remit/internal/redact"
	"remit/internal/workspace"
)

// Inspect works out, from the trees alone, what a snapshot of j changes and
// whether it may: the host takes no worker's or runner's word for it.
func (h *Host) Inspect(ctx context.Context, j *job.Job, snapshot change.Snapshot) (evidence.Work, error) {
	in := inspection{
		job: j, project: h.Project(j.Repo), redactor: h.Redactor(j),
		work: evidence.Work{Snapshot: snapshot, Unvetted: h.Runner.Recognises(j) != nil}, links: map[change.Path]workspace.Content{},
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
		if runs, err := in.runsChecks(ctx, path, before, after); err != nil {
			return err
		} else if runs {
			in.work.Runners = append(in.work.Runners, path)
		}
		leaks := in.redactor.Introduces(before.Data, after.Data)
		if !before.Exists {
			in.suspect(path, in.redactor.KnownOnly().Introduces(nil, []byte(path)))
		}
		if !before.Exists && (path.IsTest() || len(leaks) > 0) {
			// What a file brings along from its old name is not new.
			if before, err = in.renamedFrom(ctx, path); err != nil {
				return err
			}
			leaks = in.redactor.Introduces(before.Data, after.Data)
		}
		in.suspect(path, leaks)
		in.suspectRemote(path, after)
		if path.IsTest() && after.Exists && (!before.Exists || lines(after) > lines(before)) {
			in.work.GrownTests = append(in.work.GrownTests, path)
		}
		return nil
	})
}

func lines(c workspace.Content) int { return bytes.Count(c.Data, []byte("\n")) }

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
			in.links[p], err = file, cmp.Or(err, readErr)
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
	for _, paths := range [][]change.Path{
		w.OutOfScope, w.Secrets, w.GrownTests, w.Withheld, w.Skipped, w.Ignored, w.IgnoredBy, w.Leaks,
	} {
		for i := range paths {
			hide(&paths[i])
		}
	}
}

// runsChecks reports whether an existing file that the change edits or deletes
// steers the checks, where only contents can tell: a package.json whose test
// settings differ, or a script that the base's build files call.
func (in *inspection) runsChecks(ctx context.Context, p change.Path, before, after workspace.Content) (bool, error) {
	if !before.Exists || len(in.job.Contract.Checks) == 0 {
		return false, nil
	}
	if path.Base(string(p)) == "package.json" {
		return !sameTestSettings(before.Data, after.Data), nil
	}
	if !p.IsToolScript() {
		return false, nil
	}
	if in.buildFiles == nil {
		in.buildFiles = []byte{}
		for _, name := range []change.Path{"Makefile", "makefile", "GNUmakefile", "justfile", "package.json"} {
			file, err := in.project.ReadFile(ctx, in.job.Base.Tree, name)
			if err != nil {
				return false, err
			}
			in.buildFiles = append(in.buildFiles, file.Data...)
		}
	}
	return bytes.Contains(in.buildFiles, []byte(p)), nil
}

func sameTestSettings(before, after []byte) bool {
	var was, is map[string]json.RawMessage
	if json.Unmarshal(before, &was) != nil || json.Unmarshal(after, &is) != nil {
		return false
	}
	return !slices.ContainsFunc([]string{"scripts", "jest", "mocha", "ava", "eslintConfig", "workspaces"}, func(key string) bool {
		return !slices.EqualFunc(bytes.Fields(was[key]), bytes.Fields(is[key]), bytes.Equal)
	})
}
