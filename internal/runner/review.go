package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"remit/internal/change"
	"remit/internal/layout"
	"remit/internal/review"
	"remit/internal/workspace"
)

// The limits on a proof: how many files it has, and how large each is.
const (
	MaxAttached       = 8
	maxAttachmentSize = 512 << 10
)

// An Attachment is a file that a reviewer has written, or why it is not taken.
type Attachment struct {
	Path    change.Path
	Data    []byte `json:",omitempty"`
	Refusal string `json:",omitempty"`
}

// review runs the turn of a reviewer with a shell. Its copy of the snapshot is the clean
// workspace, which has the recipe's output, and is restored before anything else runs there.
func (w jobWorkspace) review(ctx context.Context, req TurnRequest, sink Sink) (result TurnResult, err error) {
	if len(w.site.Policy.Services) > 0 {
		// They run in the clean workspace, and must be kept from OpenCode's: see stageBuilder.
		w.workspace = w.project.Workspace("review-" + string(w.site.Job))
		defer func() { err = errors.Join(err, w.workspace.Remove(), w.project.EmptyTrash()) }()
	}
	if err := w.fill(ctx, req.Tree); err != nil {
		return TurnResult{}, err
	}
	// It can still read a change that breaks the recipe, which no check has run into if there is none.
	err = w.setUp(ctx, req.Tree, false, sink)
	if _, broken := errors.AsType[*SetupError](err); err != nil && (!broken || ctx.Err() != nil) {
		return TurnResult{}, err
	}
	w.caches, w.guarded = layout.Build, true // What it runs must not feed the checks.
	result, err = w.turn(ctx, req, sink)
	if result.Reply != nil && result.Reply.Verdict != nil {
		result.Attached = w.attachments(result.Reply.Verdict.Findings)
	}
	return result, err
}

// attachments reads the files that the findings name in their proofs, and makes
// those names start from the root: OpenCode's tools teach a model absolute paths.
func (w jobWorkspace) attachments(findings []review.Finding) (attached []Attachment) {
	const most = 8 * MaxAttached
	seen, root := map[change.Path]bool{}, w.box().WorkspacePath(w.spec(forBuilder))+"/"
	for _, f := range findings {
		for i, named := range f.Proof.Files[:min(len(f.Proof.Files), MaxAttached)] {
			p := change.Path(strings.TrimPrefix(string(named), root))
			f.Proof.Files[i] = p
			if !seen[p] && len(attached) < most {
				attached, seen[p] = append(attached, w.attachment(p)), true
			}
		}
	}
	return attached
}

func (w jobWorkspace) attachment(p change.Path) Attachment {
	data, err := workspace.Files(w.workspace.Dir()).Read(string(p), maxAttachmentSize+1)
	switch known := w.Redactor(w.site.Repo, w.site.Policy).KnownOnly(); {
	case err != nil:
		return Attachment{Path: p, Refusal: "the reviewer's copy has no such file"}
	case len(data) > maxAttachmentSize:
		return Attachment{Path: p, Refusal: fmt.Sprintf("it is larger than %d KiB", maxAttachmentSize>>10)}
	case len(known.Introduces(nil, data)) > 0:
		return Attachment{Path: p, Refusal: "it holds a credential"}
	}
	return Attachment{Path: p, Data: data}
}
