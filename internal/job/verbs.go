package job

import (
	"slices"
	"strings"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/review"
)

// Stop asks a running job to stop, which its supervisor then does. Any other
// job that waits stops at once. Stopping a job that has ended is harmless.
func (j *Job) Stop(now time.Time) error {
	if j.State.Interrupted() {
		return nil
	}
	if err := j.Takes(VerbStop); err != nil {
		return err
	}
	if j.State != Running {
		j.Rest(Ending{State: Stopped, Reason: Requested}, now)
		return nil
	}
	j.Dispatch.StopRequested = true
	if j.Process != nil {
		j.Disposal = DisposalRequested
	}
	return nil
}

// Observe records a look at the workspace of a resting job. An edit voids the
// evidence, which is keyed by the tree; undoing the edit brings it back.
func (j *Job) Observe(w Work, now time.Time) {
	if w.Tree == j.Tree() {
		j.Work.Withheld = w.Withheld
		return
	}
	j.Work = w
	unmet := j.Unmet(Surroundings{MissionVersion: j.Contract.Version})
	switch {
	case j.State == Ready && len(unmet) > 0:
		j.Rest(Ending{State: NeedsReview, Detail: "its workspace was edited after the review"}, now)
	case j.State == NeedsReview && len(unmet) == 0:
		j.Rest(Ending{State: Ready}, now)
	}
}

// Steer puts j under a requester's lease, before a verb that runs it again.
// The snapshot, edited by hand or not, is where the work goes on from.
func (j *Job) Steer(lease contract.LeaseID, by contract.Party) {
	j.Lease, j.Written = lease, j.Tree()
	if !slices.Contains(j.Requesters, by) {
		j.Requesters = append(j.Requesters, by)
	}
}

// Rebind puts j under the current version of its mission.
// If that is a new one, all evidence is void; open findings stay.
func (j *Job) Rebind(m contract.Mission) error {
	if m.Version == j.Contract.Version {
		return nil
	}
	criterion, err := m.Criterion(j.Contract.Criterion.ID)
	if err != nil {
		return fault.New(fault.ContractChanged, "mission %s no longer has the criterion %s of job %s", m.ID, j.Contract.Criterion.ID, j.ID).
			WithHint("amend the mission to bring it back, or keep the work with remit diff %s", j.ID)
	}
	j.Contract = m.Bind(criterion, j.OwnChecks)
	j.Evidence, j.Review.Tree, j.Round.StartJudged = Evidence{}, "", false
	return nil
}

// TakeAnswer records the answer to the open question, and returns the step
// to go on with. The answer changes no scope, limit or permission.
func (j *Job) TakeAnswer(text string) (Step, error) {
	if err := j.Takes(VerbAnswer); err != nil {
		return StepNone, err
	}
	if strings.TrimSpace(text) == "" {
		return StepNone, fault.New(fault.InvalidArgument, "the answer is empty").
			WithHint("remit show %s prints the question", j.ID)
	}
	j.Messages = append(j.Messages, Message{Round: j.Round.Number, Question: j.Question.Text, Text: text})
	j.Question = nil
	return j.FirstStep(), nil
}

// Revise asks for one more round, or resumes the round that was interrupted,
// and returns the step to go on with.
func (j *Job) Revise(text string) (Step, error) {
	if err := j.Takes(VerbRevise); err != nil {
		return StepNone, err
	}
	if j.reviseOpensRound() {
		approved := j.Review.Tree == j.Tree() && j.Review.Decision == review.Approve
		j.openRound()
		j.Round.MayDefer = approved
	}
	if strings.TrimSpace(text) != "" {
		j.Messages = append(j.Messages, Message{Round: j.Round.Number, Text: text})
	}
	return j.FirstStep(), nil
}

func (j *Job) reviseOpensRound() bool {
	return j.Lane == contract.Coding && j.Round.Concluded
}

// Recheck asks for the snapshot to be checked and reviewed again,
// and returns the step to go on with.
func (j *Job) Recheck() (Step, error) {
	if err := j.reviewable(); err != nil {
		return StepNone, err
	}
	j.Evidence, j.Review.Tree = Evidence{}, ""
	return stepJudge, nil
}

func (j *Job) reviewable() error {
	if j.Lane != contract.Coding {
		return fault.New(fault.WrongLane, "job %s is in lane %s, and has no change to review", j.ID, j.Lane).
			WithHint("remit revise %s runs it again", j.ID)
	}
	return j.Takes(VerbReview)
}

// An OutsideVerdict is a verdict from the holder of a reviewer's lease.
type OutsideVerdict struct {
	review.Verdict
	Tree     change.Tree
	Reviewer contract.Party
	// Builders are the holders of builder's leases in the mission.
	Builders []contract.Party
}

// TakeVerdict records an outside verdict. It returns the step to go on with,
// which is [StepNone] unless the builder has something to mend.
func (j *Job) TakeVerdict(v OutsideVerdict, s Surroundings, now time.Time) (Step, error) {
	if slices.ContainsFunc(slices.Concat(j.Requesters, v.Builders), v.Reviewer.Overlaps) {
		return StepNone, fault.New(fault.SelfReview, "%s shares a holder or a connection with the requester or the builder of job %s", v.Reviewer.Holder, j.ID).
			WithHint("have another holder review it, over a connection of its own")
	}
	if err := j.reviewable(); err != nil {
		return StepNone, err
	}
	if v.Tree == "" {
		return StepNone, fault.New(fault.InvalidArgument, "the verdict names no tree").
			WithHint("give the tree that was reviewed; remit show %s prints it", j.ID)
	}
	if err := j.names(v.Tree); err != nil {
		return StepNone, err
	}
	if j.Contract.Version != s.MissionVersion {
		return StepNone, fault.New(fault.StaleReview, "job %s was built under version %d of a mission that is now at %d", j.ID, j.Contract.Version, s.MissionVersion).
			WithHint("the requester must first run remit review %s", j.ID)
	}
	if j.EditedByHand() {
		return StepNone, fault.New(fault.OwnerRequired, "the workspace of job %s was edited by hand", j.ID).
			WithHint("the owner must first run remit review %s", j.ID)
	}
	awaited := j.AwaitsOutsideVerdict()
	j.enter(v.Verdict, review.Origin{
		Source: review.Outside, Holder: v.Reviewer.Holder, Tree: j.Tree(), Round: j.Round.Number,
		Deciding: j.Contract.Policy.Review.By == contract.ByOutside,
	})
	end, settled := j.conclusion()
	switch {
	case !awaited && j.State != Ready:
		if j.State == Blocked && len(j.Unmet(s)) == 0 {
			j.Rest(Ending{State: Ready}, now)
		}
	case settled:
		j.Rest(end, now)
	case j.Round.Number >= j.Allowance.Rounds:
		j.Rest(j.atRoundCap(), now)
	default:
		j.openRound()
		return StepBuild, nil
	}
	return StepNone, nil
}

// Discard drops a resting job's work. Discarding twice is harmless.
func (j *Job) Discard(now time.Time) error {
	if j.State == Discarded {
		return nil
	}
	if err := j.Takes(VerbDiscard); err != nil {
		return err
	}
	j.HasWorkspace, j.Applying = false, nil
	j.Rest(Ending{State: Discarded}, now)
	return nil
}
