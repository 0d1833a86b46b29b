package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"remit/internal/change"
	"remit/internal/protocol"
	"remit/internal/review"
	"remit/internal/runner"
)

// takeProofs stores the files of each proof in a verdict, or notes in the proof why they were refused. The
// files go into a tree of their own, and never into the change.
func (d *driver) takeProofs(ctx context.Context, result runner.TurnResult) (err error) {
	if result.Reply == nil || result.Reply.Verdict == nil {
		return nil
	}
	for i := range result.Reply.Verdict.Findings {
		proof := &result.Reply.Verdict.Findings[i].Proof
		// The reviewer may only name the files. The host fills in the rest.
		*proof = review.Proof{Files: proof.Files[:min(len(proof.Files), runner.MaxAttached)]}
		if len(proof.Files) == 0 {
			continue
		}
		files, refusal := d.vetProof(proof.Files, result.Attached)
		if refusal != "" {
			proof.Status, proof.Why = review.NotReproduced, refusal
			continue
		}
		proof.On = d.job.Tree()
		if proof.Tree, err = d.Project(d.job.Repo).Write(ctx, proof.On, files); err != nil {
			return fmt.Errorf("keep a proof: %w", err)
		}
	}
	return nil
}

func (d *driver) vetProof(
	paths []change.Path, attached []runner.Attachment,
) (_ map[change.Path][]byte, refusal string) {
	files := map[change.Path][]byte{}
	for _, p := range paths {
		file := runner.Attachment{Refusal: "the reviewer had no copy to write it in"}
		if i := slices.IndexFunc(attached, func(a runner.Attachment) bool { return a.Path == p }); i >= 0 {
			file = attached[i]
		}
		if why := cmp.Or(d.job.Evidence().RefusesAsProof(p), file.Refusal); why != "" {
			return nil, fmt.Sprintf("%s was refused: %s", p.Display(), why)
		}
		files[p] = file.Data
	}
	return files, ""
}

// handProofs adds the reproduced proofs of open findings to a handout. Each is a patch against the latest
// snapshot that keeps the builder's edits, or, if the two conflict, the patch as the reviewer made it.
func (d *driver) handProofs(ctx context.Context, h *handout) error {
	j := d.job
	for _, f := range j.Review().Open() {
		if f.Proof.Status != review.Reproduced {
			continue
		}
		from := j.Tree()
		to, conflicts, err := d.Project(j.Repo).Merge(ctx, f.Proof.On, from, f.Proof.Tree)
		if err != nil {
			return err
		}
		if len(conflicts) > 0 {
			from, to = f.Proof.On, f.Proof.Tree
		}
		text, _, err := d.inlinePatch(ctx, j, from, to)
		if err != nil {
			return err
		}
		file := runner.PatchFile{Name: string(f.ID) + ".patch", Repo: j.Repo, From: from, To: to}
		h.files = append(h.files, file)
		h.Proofs = append(h.Proofs, protocol.Proof{
			Finding: f.ID, Patch: protocol.Patch{Text: text, File: file.Path()}, Conflicts: len(conflicts) > 0,
			Results: j.Evidence().ProofResults(f.ID),
		})
	}
	return nil
}
