package protocol

import (
	"embed"
	"fmt"
	"strings"
	"sync"
	"text/template"

	"remit/internal/job"
)

//go:embed prompts/*.md
var promptFiles embed.FS

// templates is parsed on first use, since most commands write no prompt.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{"quote": Quote}).ParseFS(promptFiles, "prompts/*.md"))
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

	// Change is the whole change, for a reviewer. Delta is what was added to
	// it since the last review, if there was one.
	Change Patch
	Delta  *Patch
	// Sides is set for a joint review, in place of Change.
	Sides []Side
}

// A Side is one task of a joint review.
type Side struct {
	Subject
	// Dir is where the reviewer finds the repository with the change applied.
	Dir    string
	Change Patch
}

// For returns the prompt for agent. Each prompt stands on its own, so that a
// fresh session can take over at any turn.
func (p Prompt) For(agent job.Agent) (string, error) {
	if len(p.Sides) > 0 {
		return p.render("joint.md")
	}
	return p.render(string(agent) + ".md")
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
		if run++; text[i] != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence
}
