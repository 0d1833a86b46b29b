package watch

import (
	"context"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/display"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/redact"
	"remit/internal/service"
	"remit/internal/store"
)

// An offer is a key that acts on a job.
type offer struct {
	key  string
	verb job.Verb
	// suits reports whether the key is worth showing for a job.
	suits func(api.Job) bool
	// open returns the dialog that asks before the action. It acts on the job as given, which is what the user
	// saw on the screen.
	open func(*service.Service, api.Job) *dialog
}

var offers = []offer{
	{"enter", job.VerbAnswer, func(j api.Job) bool { return j.State == job.NeedsInput && j.Question != nil }, answerDialog},
	{"a", job.VerbAccept, func(j api.Job) bool { return j.State == job.Ready }, acceptDialog},
	{"p", job.VerbApply, func(j api.Job) bool { return j.State == job.Accepted && j.AppliedAt == nil }, applyDialog},
	{"r", job.VerbRebase, func(j api.Job) bool { return j.Landable() && j.AppliedAt == nil }, rebaseDialog},
	{"l", job.VerbLand, api.Job.Landable, landDialog},
	{"s", job.VerbStop, func(j api.Job) bool {
		return j.State.Active() || j.State == job.NeedsInput || j.State == job.NeedsReview || j.State == job.Blocked
	}, stopDialog},
	{"e", job.VerbRevise, func(j api.Job) bool { return j.State.Active() || takes(j, job.VerbRevise) }, reviseDialog},
	{"v", job.VerbReview, func(j api.Job) bool { return j.Lane == contract.Coding && takes(j, job.VerbReview) }, reviewDialog},
	{"d", job.VerbDiscard, func(j api.Job) bool { return takes(j, job.VerbDiscard) }, discardDialog},
}

// takes reports whether a job in j's state takes a verb.
func takes(j api.Job, v job.Verb) bool { return (&job.Job{State: j.State}).Takes(v) == nil }

// advances reports whether o stands for a job's next step. Stop, revise, review and discard suit so many
// states that they do not show what a job needs.
func (o offer) advances() bool {
	return !slices.Contains([]job.Verb{job.VerbStop, job.VerbRevise, job.VerbReview, job.VerbDiscard}, o.verb)
}

// label names j as the list does, and by its id.
func label(j api.Job) string { return display.TaskLabel(j.ID, j.TaskID) }

// A dialog asks the user before a call of the service. With an input it asks for a line of text, and otherwise
// for a yes.
type dialog struct {
	question string
	input    *input
	// doing is shown while the call runs.
	doing string
	// do returns the job as it then is, and says what was done.
	do     func(context.Context, service.Caller) (api.Job, string, error)
	caller service.Caller
}

// acted is the outcome of a dialog's call.
type acted struct {
	dialog *dialog
	job    api.Job
	done   string
	err    error
}

func answerDialog(s *service.Service, j api.Job) *dialog {
	q, in := *j.Question, &input{}
	lines := append([]string{display.Caution.Render("The worker asks:") + " " + redact.Printable(q.Text)}, display.Options(q)...)
	prompt := "Type your answer:"
	if len(q.Options) > 0 {
		prompt = "Type an option's number, or your own answer:"
	}
	do := func(ctx context.Context, c service.Caller) (api.Job, string, error) {
		if now, err := s.Show(ctx, string(j.ID)); err == nil && now.Question != nil && now.Question.Text != q.Text {
			const cause = "job %s has been answered meanwhile, and asks something else"
			return now, "", fault.New(fault.WrongState, cause, j.ID).WithHint("read its new question")
		}
		answered, err := s.Answer(ctx, c, string(j.ID), in.String())
		return answered, fmt.Sprintf("Answered job %s.", j.ID), err
	}
	return &dialog{question: strings.Join(lines, "\n  ") + "\n" + prompt, input: in, doing: "Answering…", do: do}
}

func acceptDialog(s *service.Service, j api.Job) *dialog {
	what := fmt.Sprintf("%s at tree %s", label(j), j.Tree.Short())
	do := func(ctx context.Context, c service.Caller) (api.Job, string, error) {
		accepted, err := s.Accept(ctx, c, string(j.ID), service.AcceptRequest{Tree: *j.Tree})
		return accepted, fmt.Sprintf("Accepted %s.", what), err
	}
	question := fmt.Sprintf("Accept %s, with %s? That is final.", what, display.Count(len(j.Changes), "file"))
	return &dialog{question: question, doing: "Accepting…", do: do}
}

func applyDialog(s *service.Service, j api.Job) *dialog {
	do := func(ctx context.Context, c service.Caller) (api.Job, string, error) {
		applied, err := s.Apply(ctx, c, string(j.ID), false)
		if slices.Contains(applied.WarningCodes(), job.WarnUntestedMerge) {
			return applied, fmt.Sprintf("Applied job %s. No check has seen the result, so test it.", j.ID), err
		}
		return applied, fmt.Sprintf("Applied job %s. Nothing is staged or committed.", j.ID), err
	}
	question := fmt.Sprintf("Apply %s to %s?", label(j), display.Plain(j.Repo))
	return &dialog{question: question, doing: "Applying…", do: do}
}

func rebaseDialog(s *service.Service, j api.Job) *dialog {
	do := func(ctx context.Context, c service.Caller) (api.Job, string, error) {
		moved, err := s.Rebase(ctx, c, string(j.ID), service.RebaseRequest{Tree: *j.Tree})
		switch {
		case moved.ID != j.ID:
			return moved, fmt.Sprintf("Job %s takes the change of job %s onto the work tree.", moved.ID, j.ID), err
		case !moved.UpdatedAt.After(j.UpdatedAt):
			return moved, fmt.Sprintf("Job %s is on the work tree already.", j.ID), err
		}
		return moved, fmt.Sprintf("Job %s is moving onto the work tree.", j.ID), err
	}
	question := fmt.Sprintf("Rebase %s onto the work tree of %s, and check it there?", label(j), display.Plain(j.Repo))
	return &dialog{question: question, doing: "Rebasing…", do: do}
}

func landDialog(s *service.Service, j api.Job) *dialog {
	what, ref := "job "+string(j.ID), string(j.ID)
	if j.Batch != nil {
		what, ref = "all of batch "+string(*j.Batch), string(*j.Batch)
	}
	do := func(ctx context.Context, c service.Caller) (api.Job, string, error) {
		l, err := s.Land(ctx, c, service.LandRequest{Refs: []string{ref}, Repo: j.Repo})
		lines := []string{display.LandingHeadline(l)}
		lines = append(lines, display.Landing(0, api.Landing{Left: l.Left, Warnings: l.Warnings})...)
		if l.Next != nil {
			lines = append(lines, "Next: "+l.Next.Command)
		}
		return j, strings.Join(lines, "\n"), err
	}
	const land = "As the owner, land %s? It is tested on HEAD of %s, accepted, and committed on the branch remit/%s."
	return &dialog{
		question: fmt.Sprintf(land, what, display.Plain(j.Repo), ref), doing: "Testing and landing…", do: do,
		caller: service.Caller{Owner: store.ByTerminal},
	}
}

func stopDialog(s *service.Service, j api.Job) *dialog {
	do := func(ctx context.Context, c service.Caller) (api.Job, string, error) {
		stopped, err := s.Stop(ctx, c, string(j.ID))
		return stopped, fmt.Sprintf("Job %s is %s.", j.ID, display.Status(stopped)), err
	}
	return &dialog{question: fmt.Sprintf("Stop %s? Its work is kept.", label(j)), doing: "Stopping…", do: do}
}

func reviseDialog(s *service.Service, j api.Job) *dialog {
	in, revise := &input{optional: j.State.Interrupted()}, s.Revise
	question := fmt.Sprintf("Revise %s. What should change?", label(j))
	if j.State.Active() {
		revise = s.Interrupt
		question = fmt.Sprintf("Interrupt %s, and keep its work. What should it do instead?", label(j))
	} else if in.optional {
		question = fmt.Sprintf("Resume %s. Type what should change, if anything:", label(j))
	}
	do := func(ctx context.Context, c service.Caller) (api.Job, string, error) {
		revised, err := revise(ctx, c, string(j.ID), in.String(), service.Overrides{})
		return revised, fmt.Sprintf("Job %s goes on.", j.ID), err
	}
	return &dialog{question: question, input: in, doing: "Revising…", do: do}
}

func reviewDialog(s *service.Service, j api.Job) *dialog {
	do := func(ctx context.Context, c service.Caller) (api.Job, string, error) {
		reviewed, err := s.Recheck(ctx, c, string(j.ID), service.Overrides{})
		return reviewed, fmt.Sprintf("Job %s is being checked and reviewed again.", j.ID), err
	}
	return &dialog{question: fmt.Sprintf("Check and review %s again?", label(j)), doing: "Starting the review…", do: do}
}

func discardDialog(s *service.Service, j api.Job) *dialog {
	do := func(ctx context.Context, c service.Caller) (api.Job, string, error) {
		discarded, err := s.Discard(ctx, c, string(j.ID))
		return discarded, fmt.Sprintf("Discarded job %s.", j.ID), err
	}
	return &dialog{
		question: fmt.Sprintf("As the owner, discard %s and all its work? That cannot be undone.", label(j)),
		doing:    "Discarding…", do: do, caller: service.Caller{Owner: store.ByTerminal},
	}
}

// offer opens the dialog of a key, or says why the key does nothing.
func (m *model) offer(key string) {
	i := slices.IndexFunc(offers, func(o offer) bool { return o.key == key })
	j, ok := m.job()
	switch {
	case i < 0, !ok, m.acting:
	case offers[i].suits(j):
		m.dialog = offers[i].open(m.service, j)
		if m.dialog.input != nil {
			m.tab = summaryTab // It has all of a question that is too long for the dialog.
		}
	default:
		m.notice = fmt.Sprintf("Cannot %s %s: it is %s.", offers[i].verb, label(j), display.Status(j))
	}
}

func (m *model) pressInDialog(key tea.KeyPressMsg) tea.Cmd {
	d, name := m.dialog, key.String()
	switch {
	case d.input == nil && strings.EqualFold(name, "y"), d.input != nil && name == "enter" && d.input.complete():
		m.dialog, m.acting = nil, true
		m.notice = display.Busy.Render(d.doing)
		return func() tea.Msg {
			j, done, err := d.do(m.ctx, d.caller)
			return acted{d, j, done, err}
		}
	case d.input == nil, name == "esc":
		m.dialog, m.notice = nil, "Nothing was changed."
	default:
		d.input.press(key)
	}
	return nil
}

func (m *model) takeOutcome(msg acted) tea.Cmd {
	leaving := m.leaving
	m.acting, m.leaving, m.notice = false, false, ""
	switch {
	case service.NeedsConsent(msg.err):
		question := redact.Printable(service.ConsentNotice(msg.err)) + "\nGo ahead, as the owner?"
		m.dialog = &dialog{question: question, doing: msg.dialog.doing, do: msg.dialog.do}
		m.dialog.caller.Owner = store.ByTerminal
	case msg.err != nil:
		m.notice = errorText(msg.err)
	case leaving:
		return tea.Quit
	default:
		m.notice = msg.done
		m.takeJob(msg.job)
	}
	return nil
}
