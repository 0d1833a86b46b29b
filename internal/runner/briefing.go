package runner

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"remit/internal/change"
	"remit/internal/lists"
	"remit/internal/opencode"
	"remit/internal/redact"
	"remit/internal/workspace"
)

// Worker returns the OpenCode worker with r's tools and account.
func (r *Runner) Worker() opencode.Worker {
	return opencode.Worker{Tools: r.Tools, Account: r.Account, Cache: r.Dirs.Cache}
}

// ProjectSettings returns a repository's OpenCode settings as they are in the tree base.
func (r *Runner) ProjectSettings(ctx context.Context, repo string, base change.Tree) (opencode.Project, error) {
	files, err := readGuidance(ctx, r.Project(repo), base, opencode.ProjectFiles)
	if err != nil {
		return nil, err
	}
	return opencode.ReadProject(files)
}

// readGuidance reads the named files from a tree, and skips those that are missing. It
// follows one symbolic link, if that stays within the tree.
func readGuidance(
	ctx context.Context, p *workspace.Project, tree change.Tree, names []change.Path,
) (all []opencode.Guidance, err error) {
	files, err := p.ReadEach(ctx, tree, names...)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		file := files[name]
		target := path.Join(path.Dir(string(name)), string(file.Data))
		if file.Link && filepath.IsLocal(target) && !path.IsAbs(string(file.Data)) {
			if file, err = p.ReadFile(ctx, tree, change.Path(target)); err != nil {
				return nil, err
			}
		}
		if file.Exists && !file.Link {
			all = append(all, opencode.Guidance{Name: string(name), Text: file.Data})
		}
	}
	return all, nil
}

// A briefing is what a turn takes from the user's settings and from the base. Nothing comes
// from the snapshot, so a builder cannot write its reviewer's instructions.
type briefing struct {
	guidance []opencode.Guidance
	// tracked lists the files of the base that are named like .env files. They are in the
	// repository, so the worker may read them.
	tracked []change.Path
	// ignored names the settings that the turn does without.
	ignored []string
}

// The limits on what a briefing adds to each request, and to OpenCode's configuration.
const (
	maxInstructionBytes = 512 << 10
	maxInstructionFiles = 100
	maxTracked          = 200
)

func (b *briefing) ignore(format string, args ...any) {
	b.ignored = append(b.ignored, fmt.Sprintf(format, args...))
}

// literalStart returns a pattern up to its first wildcard.
func literalStart(pattern string) string {
	return pattern[:strings.IndexAny(pattern+"*", `*?[{\`)]
}

// brief gathers the briefing for a turn. r redacts the instructions.
func (w jobWorkspace) brief(
	ctx context.Context, worker opencode.Worker, project opencode.Project, req TurnRequest, r redact.Redactor,
) (b briefing, err error) {
	b.ignored = worker.Ignored(project, req.Model, req.Task)
	if err := worker.CheckVariant(req.Model, req.Variant); err != nil {
		b.ignored = append(b.ignored, err.Error())
	}
	if len(req.Images) > 0 && !worker.ReadsImages(req.Model) {
		b.ignore("the images of the context, which OpenCode's settings say that %s cannot read", req.Model)
	}
	patterns := worker.Account.Instructions(project)
	// In a large repository, to list every file would take longer than all the rest.
	files, err := w.project.PathsWith(ctx, w.site.Base.Tree, append(lists.Map(patterns, literalStart), opencode.EnvFile)...)
	if err != nil {
		return b, err
	}
	for _, p := range files {
		if opencode.Guarded(p) && len(b.tracked) < maxTracked {
			b.tracked = append(b.tracked, p)
		}
	}
	names := []change.Path{"AGENTS.md", "CLAUDE.md"}
	usual := len(names)
	for _, pattern := range patterns {
		before := len(names)
		for _, p := range files {
			if doublestar.MatchUnvalidated(pattern, string(p)) {
				names = append(names, p)
			}
		}
		if len(names) == before && project.Names(pattern) {
			b.ignore("the repository's instructions %.80q, which match no file of the base", pattern)
		}
	}
	if most := usual + maxInstructionFiles; len(names) > most {
		names = names[:most]
		b.ignore("all but the first %d files of instructions", maxInstructionFiles)
	}
	own, err := readGuidance(ctx, w.project, w.site.Base.Tree, names)
	size := 0
	for _, g := range append(worker.Account.Guidance(), own...) {
		g.Text = []byte(r.String(string(g.Text)))
		switch {
		case slices.ContainsFunc(b.guidance, func(known opencode.Guidance) bool { return bytes.Equal(known.Text, g.Text) }):
		case size+len(g.Text) > maxInstructionBytes && !slices.Contains(names[:usual], change.Path(g.Name)):
			b.ignore("the instructions in %.80q, which pass the limit of %d KiB", g.Name, maxInstructionBytes>>10)
		default:
			size += len(g.Text)
			b.guidance = append(b.guidance, g)
		}
	}
	return b, err
}
