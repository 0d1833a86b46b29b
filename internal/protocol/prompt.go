package protocol

import (
	"embed"
	"fmt"
	"strings"
	"sync"
	"text/template"

	"remit/internal/change"
	"remit/internal/job"
	"remit/internal/lists"
)

//go:embed prompts/*.md
var promptFiles embed.FS

// templates is parsed on first use, since most commands write no prompt.
var templates = sync.OnceValue(func() *template.Template {
	funcs := template.FuncMap{
		"quote": Quote,
		"paths": func(paths []change.Path) string { return strings.Join(lists.Map(paths, change.Path.Display), "\n") },
	}
	return template.Must(template.New("").Funcs(funcs).ParseFS(promptFiles, "prompts/*.md"))
})

// MaxInlinePatch is the size past which a patch is handed over as a file.
const MaxInlinePatch = 64 << 10

// A Patch is a diff for a reviewer: its text, or the file that holds it.
type Patch struct {
	Text string
	File string
}

// A Prompt holds all that a worker is told for one turn.
type Prompt struct {
	Subject
	Turn job.TurnID
	// Shell is true for a reviewer who can run commands, and so attach proofs.
	Shell bool
	// Proofs has the proofs of the open findings.
	Proofs []Proof
	// Rebase is set for a builder whose work has moved since it last delivered.
	Rebase *Rebase

	// Change is the whole change, for a reviewer. Delta is what was added to
	// it since the last review, if there was one.
	Change Patch
	Delta  *Patch
	// Sides is set for a joint review, in place of Change.
	Sides []Side
}

// A Rebase tells a builder how the base has changed underneath its work, and which of its edits were dropped.
type Rebase struct {
	Underneath Patch
	Dropped    []Dropped
}

// Dropped holds edits that conflicted with a new base.
type Dropped struct {
	Conflicts []change.Path
	Patch     Patch
}

// A Side is one task of a joint review.
type Side struct {
	Subject
	// Dir is where the reviewer finds the repository with the change applied.
	Dir    string
	Change Patch
}

// A Wording is a prompt as a worker gets it. Its two parts together stand on
// their own, so that a fresh session can take over at any turn.
type Wording struct {
	// Brief goes into the worker's instructions, which OpenCode sends with every request and never
	// summarises. It is the same on every turn, or else the provider's cache of the session would miss.
	// A reviewer has only one turn, and its brief repeats what must survive a summary.
	Brief string `json:",omitempty"`
	// Input is for the standard input.
	Input string
}

// Header returns the lines that name the turn.
func (w Wording) Header() string {
	header, _, _ := strings.Cut(w.Input, "\n\n")
	return header + "\n"
}

// Sequel returns the input with which a turn goes on after a reply that was cut off.
func (w Wording) Sequel() string { return w.Header() + "\n" + sequel }

//go:embed prompts/sequel.txt
var sequel string

// For returns the prompt for agent.
func (p Prompt) For(agent job.Agent) (w Wording, err error) {
	name := string(agent)
	if len(p.Sides) > 0 {
		name = "joint"
	}
	if w.Input, err = p.render(name + ".md"); err != nil {
		return w, err
	}
	w.Brief, err = p.render(name + "'s brief")
	return w, err
}

// Spec returns what the job was asked, as Markdown for its ledger.
func (p Prompt) Spec() (string, error) { return p.render("spec.md") }

func (p Prompt) render(name string) (string, error) {
	var out strings.Builder
	if err := templates().ExecuteTemplate(&out, name, p); err != nil {
		return "", fmt.Errorf("render %s: %w", name, err)
	}
	return strings.TrimSpace(out.String()) + "\n", nil
}

// Quote returns text in a Markdown fence that nothing inside it can close.
func Quote(text string) string {
	longest, run := 2, 0
	for i := range len(text) {
		if text[i] == '`' {
			run++
		} else {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence
}
