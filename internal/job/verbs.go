package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/evidence"
	"remit/internal/fault"
	"remit/internal/review"
)

// A Request comes with each verb that sets a job going.
type Request struct {
	Lease contract.LeaseID
	By    contract.Party
	// Text is the answer, or the revision that is asked for.
	Text string
	// Extend is true if the owner lets the job go past its limits.
	Extend bool
	// Patience, if set, is how much longer the job may wait for its provider.
	Patience contract.Duration
	// Model replaces the builder's, or for [Recheck] the reviewer's.
	Model Model
	// Rebinding is set if the snapshot had to be inspected again, under the mission's current terms.
	Rebinding *Rebinding
	// Drift is how the owner's file differs from the policy that the job will run under.
	Drift contract.Drift

	Supervisor Supervisor
	// Credentials names the variables that give the job's processes a credential.
	Credentials []string
	Outlook     Outlook
}

// A Rebinding is a job's current contract, with what the host finds in the latest snapshot under that contract.
type Rebinding struct {
	Contract contract.Binding
	Work     evidence.Work
}

// Binding returns the contract that j has under the current version of its mission.
func (j *Job) Binding(m contract.Mission) (contract.Binding, error) {
	criterion, err := m.Criterion(j.Contract.Criterion.ID)
	if err != nil {
		const gone = "mission %s no longer has the criterion %s of job %s"
		return contract.Binding{}, fault.New(fault.ContractChanged, gone, m.ID, j.Contract.Criterion.ID, j.ID).
			WithHint("amend the mission to bring it back, or keep the work with remit diff %s", j.ID)
	}
	return m.Bind(criterion, j.OwnChecks), nil
}

// steer puts j under a requester's lease. The snapshot, edited by hand or not,
// is where the work goes on from.
func (j *Job) steer(r Request) {
	j.Lease, j.Written, j.Credentials = r.Lease, j.Tree(), r.Credentials
	if !slices.Contains(j.Requesters, r.By) {
		j.Requesters = append(j.Requesters, r.By)
	}
}

// dispatch hands j to a request's supervisor.
func (j *Job) dispatch(r Request, step Step, now time.Time) {
	if !j.OnFleet() { // On the fleet, the outlook comes with [Seated].
		j.expect(r.Outlook)
	}
	if j.Disposal == Uncertain {
		// The job goes on from its snapshot, in a workspace and a session that stray processes cannot touch.
		j.Process, j.Services, j.Disposal, j.Remote.StopsBy = nil, nil, "", time.Time{}
		j.HasWorkspace, j.Abandoned, j.Worker.Session = false, true, ""
	}
	r.Supervisor.Knows = slices.Concat(r.Supervisor.Knows, r.Credentials)
	j.enqueue(r.Supervisor, step, now)
}

func (e Start) apply(j *Job, s Surroundings) {
	j.Base.Abridge()
	j.CreatedAt, j.Snapshot = s.Now, j.Base.Tree
	j.steer(e.Request)
	j.warnOfDrift(e.Drift)
	if j.Worker.Executor == contract.ExecutorSelf {
		j.rest(Ending{State: Done, Detail: "the caller does this itself"}, s.Now)
		return
	}
	j.Round = Round{Number: 1, Start: j.Base.Tree}
	if !j.Admission.Decision.Launches() {
		j.rest(declined(j.Admission), s.Now)
		return
	}
	j.dispatch(e.Request, j.firstStep(), s.Now)
}

// declined returns the ending of a job that admission does not launch.
func declined(a contract.Admission) Ending {
	hints := map[contract.Decision]string{
		contract.ParentPath: "the caller has that, and does this part itself",
		contract.AskUser:    "ask the owner to grant it, with a profile in the user config, a wider scope, or \"*\" in [network] allow",
		contract.Limitation: "no setting gives a worker that; tell the user",
	}
	return Ending{
		State: Declined, Reason: Reason(a.Decision),
		Detail: fmt.Sprintf("nothing was launched: the worker would lack %v", a.Missing), Hint: hints[a.Decision],
	}
}

// resume does what is common to all verbs that run a job again.
func (j *Job) resume(v Verb, r Request) {
	if r.Extend {
		j.extend()
	}
	if r.Model != "" {
		j.Worker.replace(v, r.Model)
	}
	if r.Patience > 0 {
		j.Allowance.Patience = j.Usage.Waited + r.Patience
	}
	// The cooldown is kept only if the job still waits, or was lost and goes on with the same model.
	if !j.AwaitsProvider() && (j.State != Lost || r.Model != "") {
		j.Cooldown = Cooldown{}
	}
	if b := r.Rebinding; b != nil && b.Work.Tree == j.Tree() {
		j.Round.StartJudged = j.Round.StartJudged && b.Contract.Version == j.Contract.Version
		j.Contract = b.Contract
		j.inspected(b.Work)
	}
	j.steer(r)
	j.noteDrift(r.Drift)
}

// refusal refuses a request that was prepared before the job's mission was amended.
func (r Request) refusal(j *Job, s Surroundings) error {
	version := j.Contract.Version
	if b := r.Rebinding; b != nil && b.Work.Tree == j.Tree() {
		version = b.Contract.Version
	}
	if j.State == New || j.State.Final() || version == s.MissionVersion {
		return nil
	}
	return fault.New(fault.ContractChanged, "mission %s was amended meanwhile", j.Contract.Mission).
		WithHint("look at it again, then repeat this")
}

func (e Answer) refusal(j *Job, s Surroundings) error {
	// The command that Remit suggests has an ellipsis in the answer's place.
	if text := strings.TrimSpace(e.Text); text == "" || text == "…" {
		return fault.New(fault.InvalidArgument, "the answer is empty").WithHint("remit show %s prints the question", j.ID)
	}
	return e.Request.refusal(j, s)
}

func (e Answer) apply(j *Job, s Surroundings) {
	j.resume(VerbAnswer, e.Request)
	answer := Message{Round: j.Round.Number, Question: j.Question.Text, Text: j.Question.Chosen(e.Text)}
	j.Messages = append(j.Messages, answer)
	j.dispatch(e.Request, j.firstStep(), s.Now)
}

func (e Revise) apply(j *Job, s Surroundings) {
	j.resume(VerbRevise, e.Request)
	worded := strings.TrimSpace(e.Text) != ""
	if _, futile := j.blockedByDrift(); !worded && (futile && j.reviseOpensRound() || j.Round.Unjudged) {
		j.recheck(e.Request, s.Now) // Nothing new is asked of the builder, so the checks go first.
		return
	}
	j.askFor(e.Text)
	j.dispatch(e.Request, j.firstStep(), s.Now)
}

// askFor records a request to revise, and opens a round if one is needed. The text may be empty.
func (j *Job) askFor(text string) {
	worded := strings.TrimSpace(text) != ""
	if j.reviseOpensRound() {
		approved := j.Evidence().Reviewed() && j.Review().Decision == review.Approve
		j.openRound()
		j.Round.MayDefer = approved
	}
	if worded {
		j.Messages = append(j.Messages, Message{Round: j.Round.Number, Text: text})
	}
	// Without words, it asks for whatever is unmet, if anything is.
	if j.Lane == contract.Coding && (worded || j.passedOwnGates()) {
		j.note(evidence.RevisionOf(text))
	}
}

func (j *Job) reviseOpensRound() bool {
	return j.Lane == contract.Coding && j.Round.Concluded
}

func (e Recheck) refusal(j *Job, s Surroundings) error {
	if err := j.reviewable(); err != nil {
		return err
	}
	return e.Request.refusal(j, s)
}

func (e Recheck) apply(j *Job, s Surroundings) {
	j.resume(VerbReview, e.Request)
	j.recheck(e.Request, s.Now)
}

func (j *Job) recheck(r Request, now time.Time) {
	j.note(evidence.Recheck{})
	j.Round.Idle = false
	j.dispatch(r, StepJudge, now)
}

func (j *Job) reviewable() error {
	if j.Lane != contract.Coding {
		return fault.New(fault.WrongLane, "job %s is in lane %s, and has no change to review", j.ID, j.Lane).
			WithHint("remit revise %s runs it again", j.ID)
	}
	return j.Takes(VerbReview)
}

func (e Judge) refusal(j *Job, s Surroundings) error {
	if slices.ContainsFunc(slices.Concat(j.Requesters, e.Builders), e.Reviewer.Overlaps) {
		const shared = "%s shares a holder or a connection with the requester or the builder of job %s"
		return fault.New(fault.SelfReview, shared, e.Reviewer.Holder, j.ID).
			WithHint("have another holder review it, over a connection of its own")
	}
	if err := j.reviewable(); err != nil {
		return err
	}
	if err := j.IsAt(e.Tree); err != nil {
		return err
	}
	switch {
	case e.Tree == "":
		return fault.New(fault.InvalidArgument, "the verdict names no tree").
			WithHint("give the tree that was reviewed; remit show %s prints it", j.ID)
	case j.Contract.Version != s.MissionVersion:
		const amended = "job %s was built under version %d of a mission that is now at %d"
		return fault.New(fault.StaleReview, amended, j.ID, j.Contract.Version, s.MissionVersion).
			WithHint("the requester must first run remit review %s", j.ID)
	case j.EditedByHand():
		return fault.New(fault.OwnerRequired, "the workspace of job %s was edited by hand", j.ID).
			WithHint("the owner must first run remit review %s", j.ID)
	}
	return nil
}

func (e Judge) origin(j *Job) review.Origin {
	deciding := j.Contract.Policy.Review.By == contract.ByOutside
	return review.Origin{Source: review.Outside, Holder: e.Reviewer.Holder, Round: j.Round.Number, Deciding: deciding}
}

func (e Judge) apply(j *Job, s Surroundings) {
	// A job that is stuck on something else does not go on because of a verdict.
	goesOn := j.State == Ready || j.AwaitsOutsideVerdict()
	j.noteDrift(e.Drift)
	j.note(j.Evidence().Weigh(e.Verdict, e.origin(j)))
	switch p := j.decide(s); {
	case goesOn && p.round:
		j.openRound()
		j.enqueue(e.Supervisor, StepBuild, s.Now)
	case goesOn && p.wait == ForUnion:
		j.enqueue(e.Supervisor, StepJudge, s.Now)
	case goesOn && p.rest.State != "":
		j.rest(p.rest, s.Now)
	case j.Reason == RoundCap:
		j.rest(j.atRoundCap(), s.Now) // What is open has changed.
	}
	j.reconsider(s)
}

func (Stop) apply(j *Job, s Surroundings) {
	switch {
	case j.State == Running:
		j.Dispatch.StopRequested = true
		if len(j.Processes()) > 0 {
			j.Disposal = DisposalRequested
		}
	case !j.State.Interrupted():
		j.rest(Ending{State: Stopped, Reason: Requested}, s.Now)
	}
}

// minTreePrefix is the shortest abbreviation of a tree id that names it.
const minTreePrefix = 7

// IsAt returns an error unless tree is empty or names the latest snapshot.
func (j *Job) IsAt(tree change.Tree) error {
	if tree == "" || len(tree) >= minTreePrefix && strings.HasPrefix(string(j.Tree()), strings.ToLower(string(tree))) {
		return nil
	}
	err := fault.New(fault.StaleReview, "job %s is at tree %s, not %s", j.ID, j.Tree(), tree).
		WithHint("look at it again with remit diff %s, then name its current tree", j.ID)
	err.Unmet = []string{string(evidence.StaleReview)}
	return err
}

// refusal names the unmet gates, which say more than the state does.
func (e Accept) refusal(j *Job, s Surroundings) error {
	if err := j.IsAt(e.Tree); err != nil {
		return err
	}
	waived := *j
	waived.Facts = slices.Clip(j.Facts)
	if err := e.waive(&waived); err != nil {
		return err
	}
	unmet := waived.Unmet(s)
	if len(unmet) == 0 {
		return nil
	}
	var gates, causes []string
	if !slices.Contains(judged, j.State) {
		causes = append(causes, "it is "+j.Standing())
	}
	for _, r := range unmet {
		gates = append(gates, string(r.Gate))
		causes = append(causes, r.Why+" ["+string(r.Gate)+"]")
	}
	err := fault.New(fault.NotReady, "job %s is not ready: %s", j.ID, strings.Join(causes, "; ")).
		WithHint("%s", cmp.Or(waived.silencedHint(), j.Advice(unmet).Command))
	err.Unmet = gates
	return err
}

func (e Accept) waive(j *Job) error {
	unwaived := j.Evidence()
	for _, name := range e.Waive {
		w, err := unwaived.Waiver(name)
		if err != nil {
			return err
		}
		w.Reason = e.Reason
		j.note(w)
	}
	return nil
}

func (e Accept) apply(j *Job, s Surroundings) {
	j.rest(Ending{State: Accepted}, s.Now)
	_ = e.waive(j) // [Accept.refusal] has already checked the waivers.
}

func (e BeginApply) apply(j *Job, _ Surroundings) { j.Applying = &e.Journal }

func (e FinishApply) apply(j *Job, s Surroundings) {
	j.notice(WarnUntestedMerge, "")
	if e.Untested {
		j.notice(WarnUntestedMerge, "the apply left the work tree as no check has seen it, so test the result; "+
			"remit rebase and remit land test a change where it is going")
	}
	j.Applied, j.AppliedAt, j.Merged = j.Applying.Tree, s.Now, j.Applying.Merged
	j.Applying = nil
}

func (e UndoApply) apply(j *Job, _ Surroundings) { j.Applying = e.Earlier }

func (Discard) apply(j *Job, s Surroundings) {
	j.HasWorkspace, j.Applying = false, nil
	j.rest(Ending{State: Discarded}, s.Now)
}
