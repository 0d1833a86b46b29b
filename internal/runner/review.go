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

// An Attachment is a file that a reviewer has written. If the file is not accepted, Refusal says why.
type Attachment struct {
	Path    change.Path
	Data    []byte `json:",omitempty"`
	Refusal string `json:",omitempty"`
}

// review runs the turn of a reviewer with a shell. Its copy of the snapshot is the clean
// workspace, which has the recipe's output, and is restored before anything else runs there.
func (w jobWorkspace) review(ctx context.Context, req TurnRequest, sink Sink) (result TurnResult, err error) {
	if len(w.site.Policy.Services) > 0 {
		// The services run in the clean workspace, so OpenCode needs another: see stageBuilder.
		w.workspace = w.project.Workspace("review-" + string(w.site.Job))
		defer func() { err = errors.Join(err, w.workspace.Remove(), w.project.EmptyTrash()) }()
	}
	if err := w.fill(ctx, req.Tree); err != nil {
		return TurnResult{}, err
	}
	// A reviewer can still read a change that breaks the recipe. If the job has no checks, the
	// failure first shows here.
	if err := w.setUp(ctx, req.Tree, false, sink); err != nil && setupFailure(ctx, err) == nil {
		return TurnResult{}, err
	}
	w.caches = layout.Build // What the reviewer runs must not write to the caches of the checks.
	w.guarded = true
	result, err = w.turn(ctx, req, sink)
	if result.Reply != nil && result.Reply.Verdict != nil {
		result.Attached = w.attachments(result.Reply.Verdict.Findings)
	}
	return result, err
}

// attachments reads the files that the findings name in their proofs. It also makes those names relative
// to the root, in place, because OpenCode's tools lead a model to write absolute paths.
func (w jobWorkspace) attachments(findings []review.Finding) (attached []Attachment) {
	const most = 8 * MaxAttached
	seen := map[change.Path]bool{}
	root := w.box().WorkspacePath(w.spec(forBuilder)) + "/"
	for _, f := range findings {
		for i, named := range f.Proof.Files[:min(len(f.Proof.Files), MaxAttached)] {
			p := change.Path(strings.TrimPrefix(string(named), root))
			f.Proof.Files[i] = p
			if !seen[p] && len(attached) < most {
				attached = append(attached, w.attachment(p))
				seen[p] = true
			}
		}
	}
	return attached
}

func (w jobWorkspace) attachment(p change.Path) Attachment {
	data, err := workspace.Files(w.workspace.Dir()).Read(string(p), maxAttachmentSize+1)
	known := w.newRedactor().KnownOnly()
	switch {
	case err != nil:
		return Attachment{Path: p, Refusal: "the reviewer's copy has no such file"}
	case len(data) > maxAttachmentSize:
		return Attachment{Path: p, Refusal: fmt.Sprintf("it is larger than %d KiB", maxAttachmentSize>>10)}
	case len(known.Introduces(nil, data)) > 0:
		return Attachment{Path: p, Refusal: "it holds a credential"}
	}
	return Attachment{Path: p, Data: data}
}
