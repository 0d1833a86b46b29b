package supervisor

import (
	"context"
	"strings"

	"remit/internal/change"
	"remit/internal/job"
	"remit/internal/protocol"
	"remit/internal/runner"
)

// A handout is what a turn is given besides the job itself.
type handout struct {
	protocol.Prompt
	files    []runner.PatchFile
	exhibits []runner.Exhibit
}

func (d *driver) review(ctx context.Context) error {
	var h handout
	var err error
	if h.Change, err = d.patch(ctx, &h, "change.patch", d.job, d.job.Base.Tree); err != nil {
		return err
	}
	if reviewed := d.job.Review().LastSeen; reviewed != "" {
		delta, err := d.patch(ctx, &h, "delta.patch", d.job, reviewed)
		if err != nil {
			return err
		}
		h.Delta = &delta
	}
	result, err := d.turn(ctx, job.Reviewer, h)
	if err != nil || ctx.Err() != nil {
		return err
	}
	if why, void := unreviewed(result); void {
		d.saw(why)
	} else {
		d.saw(job.Reviewed{Reply: *result.Reply})
	}
	return nil
}

// reviewJointly has one reviewer judge all sides of the job's batch at once.
func (d *driver) reviewJointly(ctx context.Context) error {
	sides, err := d.Store.Sides(ctx, d.job.Batch)
	if err != nil {
		return err
	}
	var h handout
	for _, j := range sides {
		brief, err := d.Store.Brief(ctx, j.ID)
		if err != nil {
			return err
		}
		side := protocol.Side{Subject: protocol.SubjectOf(j, brief), Dir: "."}
		if side.Change, err = d.patch(ctx, &h, string(j.ID)+".patch", j, j.Base.Tree); err != nil {
			return err
		}
		if j.ID != d.job.ID {
			exhibit := runner.Exhibit{Name: string(j.ID), Repo: j.Repo, Tree: j.Tree()}
			h.exhibits, side.Dir = append(h.exhibits, exhibit), d.steps.ExhibitDir(d.job.ID, exhibit)
		}
		h.Sides = append(h.Sides, side)
	}
	seen := sides.Trees()
	result, err := d.turn(ctx, job.Reviewer, h)
	if err != nil || ctx.Err() != nil {
		return err
	}
	d.moves = func(sides job.Sides, leader *job.Job) []job.Move {
		if why, void := unreviewed(result); void {
			return sides.Unreviewed(why)
		}
		return sides.Judged(leader, *result.Reply, seen)
	}
	return nil
}

// unreviewed says why a reviewer's turn does not count, if it does not.
func unreviewed(result runner.TurnResult) (job.Unreviewed, bool) {
	if result.Reply == nil {
		detail := "the reviewer failed: " + result.Failure
		return job.Unreviewed{Reason: job.WorkerFailed, Detail: detail, Hint: result.Hint}, true
	}
	return job.Unreviewed{Detail: "the verdict was discarded, because the reviewer's workspace changed"}, result.Altered
}

// patch returns the diff from a tree to j's latest snapshot, for a prompt.
// A large one is added to the handout as a file instead.
func (d *driver) patch(ctx context.Context, h *handout, name string, j *job.Job, from change.Tree) (protocol.Patch, error) {
	var text cappedText
	if err := d.WritePatch(ctx, &text, j, from, j.Work()); err != nil {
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
	t.over = t.over || t.kept.Len()+len(p) > protocol.MaxInlinePatch
	if !t.over {
		t.kept.Write(p)
	}
	return len(p), nil
}
