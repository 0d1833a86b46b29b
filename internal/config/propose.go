package config

import (
	"context"
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"text/template"

	"remit/internal/fault"
	"remit/internal/git"
	"remit/internal/lists"
)

// A Proposal is a [ProjectFile] for the owner to confirm. It converts to an api.Proposal.
type Proposal struct {
	Path, Content   string
	Detected        []string
	Exists, Written bool
}

//go:embed proposal.toml.tmpl
var proposalTemplate string

// Propose drafts a policy for the projects in a repository. It names only
// scripts, targets and lockfiles that a job's workspace would have, and runs
// none of them. [LoadPolicy] takes every proposal.
func Propose(ctx context.Context, repoRoot string) (Proposal, error) {
	listed, err := git.User(repoRoot).List(ctx)
	if err != nil {
		return Proposal{}, fault.From(err)
	}
	d := survey(ctx, repoRoot, lists.Map(listed, func(file git.Listed) string { return string(file.Path) }))
	funcs := template.FuncMap{
		"version": func() int { return formatVersion }, "quote": strconv.Quote, "list": tomlList, "join": strings.Join,
	}
	var content strings.Builder
	if err := template.Must(template.New("").Funcs(funcs).Parse(proposalTemplate)).Execute(&content, d); err != nil {
		return Proposal{}, fault.From(err)
	}
	p := Proposal{
		Path: filepath.Join(repoRoot, ProjectFile), Content: content.String(),
		Detected: append([]string{}, d.detected...),
	}
	_, err = os.Lstat(p.Path)
	p.Exists = err == nil
	return p, nil
}

// Write creates the file. It never replaces one.
func (p *Proposal) Write() error {
	f, err := os.OpenFile(p.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fault.New(fault.Conflict, "%s exists already", p.Path).
			WithHint("edit it, or move it away first; remit init prints the proposal")
	}
	if err != nil {
		return fault.From(err)
	}
	_, err = f.WriteString(p.Content)
	if err = errors.Join(err, f.Close()); err != nil {
		return fault.From(errors.Join(err, os.Remove(p.Path)))
	}
	p.Written = true
	return nil
}

// tomlList writes a list of texts. Go quotes as TOML does, provided that a text
// is UTF-8 and holds no control character.
func tomlList(texts []string) string {
	return "[" + strings.Join(lists.Map(texts, strconv.Quote), ", ") + "]"
}
