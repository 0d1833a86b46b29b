package supervisor

import (
	"context"
	"strings"

	"remit/internal/change"
	"remit/internal/job"
	"remit/internal/protocol"
	"remit/internal/review"
	"remit/internal/runner"
	"remit/internal/store"
)

// A handout is what a turn is given besides the job itself.
type handout struct {
	protocol.Prompt
	files    []runner.PatchFile
	exhibits []runner.Exhibit
}

func (d *driver) review(ctx context.Context) (outcome, error) {
	var h handout
	var err error
	if h.Change, err = d.patch(ctx, &h, "change.patch", d.job, d.job.Base.Tree); err != nil {
		return nil, err
	}
	if reviewed := d.job.Review.LastSeen; reviewed != "" {
		delta, err := d.patch(ctx, &h, "delta.patch", d.job, reviewed)
		if err != nil {
			return nil, err
		}
		h.Delta = &delta
	}
	result, err := d.turn(ctx, job.Reviewer, h)
	if err != nil || ctx.Err() != nil {
		return nil, err
	}
	return func(tx *store.Tx, j *job.Job) error {
		if end, void := voidReview(result); void {
			j.Rest(end, tx.Now)
			return nil
		}
		round, verdict := j.Round.Number, result.Reply.Verdict
		if verdict == nil {
			j.Reviewed(*result.Reply, tx.Now)
			return nil
		}
		if err := auditVerdict(ctx, tx, j, *verdict, nil); err != nil {
			return err
		}
		j.Reviewed(*result.Reply, tx.Now)
		return d.ledger.WriteVerdict(round, j, *verdict, j.Holder(job.Reviewer))
	}, nil
}

// voidReview returns where a job rests if its reviewer's turn does not count.
func voidReview(result runner.TurnResult) (job.Ending, bool) {
	if result.Reply == nil {
		return job.Ending{State: job.NeedsReview, Detail: "the reviewer failed: " + result.Failure, Hint: result.Hint}, true
	}
	return job.Ending{State: job.NeedsReview, Detail: "the verdict was discarded, because the reviewer's workspace changed"}, result.Altered
}

func auditVerdict(ctx context.Context, tx *store.Tx, j *job.Job, v review.Verdict, trees map[job.ID]change.Tree) error {
	return audit(ctx, tx, j, store.JobVerdict, store.Detail{Verdict: v.Decision, Lease: j.LastTurn(job.Reviewer).Lease, Trees: trees})
}

// patch returns the diff from a tree to j's latest snapshot, for a prompt.
// A large one is added to the handout as a file instead.
func (d *driver) patch(ctx context.Context, h *handout, name string, j *job.Job, from change.Tree) (protocol.Patch, error) {
	var text cappedText
	if err := d.WritePatch(ctx, &text, j, from, j.Work); err != nil {
		return protocol.Patch{}, err
	}
	if !text.over {
		return protocol.Patch{Text: text.String()}, nil
	}
	file := runner.PatchFile{Name: name, Repo: j.Repo, From: from, To: j.Tree()}
	h.files = append(h.files, file)
	return protocol.Patch{File: file.Path()}, nil
}

// cappedText keeps what is written to it for as long as a prompt can hold it.
type cappedText struct {
	kept strings.Builder
	over bool
}

func (t *cappedText) String() string {
	text := strings.ToValidUTF8(t.kept.String(), "\uFFFD")
	if t.over {
		text += "\n[the rest is cut]"
	}
	return text
}

func (t *cappedText) Write(p []byte) (int, error) {
	if t.over = t.over || t.kept.Len()+len(p) > protocol.MaxInlinePatch; !t.over {
		t.kept.Write(p)
	}
	return len(p), nil
}
