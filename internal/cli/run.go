package cli

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/display"
	"remit/internal/fault"
	"remit/internal/job"
	"remit/internal/ledger"
	"remit/internal/lists"
	"remit/internal/service"
)

type runOptions struct {
	service.StartRequest
	file    string
	context []string
	apply   bool
}

func (a *app) runCommand() *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run TASK",
		Short: "Start a job, and follow it until it needs you or ends",
		Long: `Start a job on a copy of your work tree, and follow it until it needs you or ends.
Ctrl-C leaves it running. Without --lease it opens a mission of its own.
Put -- before a task that could be taken for a flag.`,
		Example: `  remit run "Fix the off-by-one in pagination" --check "go test ./..."
  remit run -f task.md --scope 'src/**' --context plan.md --detach
  remit run --lane other "Where is the retry policy decided?"`,
		Args: cobra.MatchAll(arguments(0, 1), func(_ *cobra.Command, args []string) error {
			return refuseIf((len(args) == 0) == (o.file == ""), "give the task either as one argument or with -f FILE")
		}),
		RunE: a.action(func(ctx context.Context, args []string) error {
			o.Task = optional(args, 0)
			return a.run(ctx, o)
		}),
	}
	f := cmd.Flags()
	f.StringVarP(&o.file, "file", "f", "", "read the task from `FILE`, or from stdin if that is -")
	f.StringArrayVar(&o.Scope, "scope", nil, "allow changes only to paths that match a `GLOB` from the repository's root (repeatable)")
	f.StringArrayVar(&o.Checks, "check", nil, "a `COMMAND` that the change must pass, besides those of .remit.toml (repeatable)")
	f.StringArrayVar(&o.MayChangeTests, "may-change-tests", nil,
		"let the job rewrite or remove failing tests in files that match a `GLOB`, if the reviewer agrees (repeatable)")
	f.StringArrayVar(&o.Acceptance, "acceptance", nil, "a line of `TEXT` that must hold when the work is done (repeatable)")
	f.StringArrayVar(&o.context, "context", nil, "a `FILE` of background: a plan, notes, a conversation, an image (repeatable)")
	f.StringVar(&o.Base, "base", "", "start from a revision or an accepted job (`REV|JOB`), and not from the work tree")
	f.StringVar(&o.Model, "model", "", "the builder's `PROVIDER/MODEL` (default: your OpenCode setting)")
	f.StringVar(&o.Variant, "variant", "", "the `NAME` of the model's reasoning effort, such as high (default: your OpenCode setting)")
	f.StringVar(&o.Timeout, "timeout", "", "stop the job after this `DURATION` of work, at most the project's limit")
	f.StringVar(&o.Patience, "patience", "", "wait out the provider's rate limits and overloads, for up to this `DURATION` in all")
	f.StringVar(&o.Questions, "questions", "", "`HOW` the builder handles a question: ask you (ask, the default), or choose itself (decide)")
	f.StringVar(&o.Title, "title", "", "the job's title, as a line of `TEXT` (default: the task's first line)")
	f.StringVar(&o.On, "on", "", "`WHERE` the job runs: local or fleet (default: your user config's choice)")
	f.StringVar(&o.Lane, "lane", string(contract.Coding), "the `LANE`: coding, or other for read-only work")
	f.StringVar(&o.Executor, "executor", "", "`WHO` does a job in lane other: worker (default), or self to record that you do it")
	f.StringSliceVar(&o.Needs, "needs", nil, "a `NEED` of the task: shell, network, github, browser, read:PATH, write:PATH (repeatable)")
	f.StringSliceVar(&o.CallerHas, "caller-has", nil, "a `NEED` (see --needs) that you can meet yourself (repeatable)")
	f.StringVar(&o.Criterion, "criterion", "", "the `ID` of the criterion that the job serves, with --lease")
	f.StringVar(&o.Key, "key", "", "a `KEY` that makes repeats safe: the same key returns the same job")
	f.BoolVar(&o.NoQueue, "no-queue", false, "fail if no slot is free, instead of waiting for one")
	f.BoolVar(&a.detach, "detach", false, "return once the job has started")
	f.BoolVar(&o.apply, "apply", false, "accept and apply the change once it is ready")
	cmd.MarkFlagsMutuallyExclusive("detach", "apply")
	return with(cmd, a.leaseFlags, a.ownerFlag)
}

func (a *app) run(ctx context.Context, o runOptions) (err error) {
	files := append([]string{o.file}, o.context...)
	if i := slices.Index(files, "-"); i >= 0 && slices.Contains(files[i+1:], "-") {
		return fault.New(fault.InvalidArgument, "the standard input is named twice, and can be read only once").WithHint("put one of the texts in a file")
	}
	if o.file != "" {
		if o.Task, err = a.readText(o.file, contract.MaxText); err != nil {
			return err
		}
	}
	for _, name := range o.context {
		d, err := a.readDocument(name)
		if err != nil {
			return err
		}
		o.Context = append(o.Context, d)
	}
	j, err := a.service.Start(ctx, a.caller(), o.StartRequest)
	if err != nil {
		return err
	}
	if !o.apply {
		return a.followOrDetach(ctx, j, nil)
	}
	j, err = a.follow(ctx, j, nil, a.askQuestion)
	if err == nil && (j.State == job.Ready || j.State == job.Accepted) {
		j, err = a.acceptAndApply(ctx, j)
	}
	return a.finish(j, err)
}

func (a *app) acceptAndApply(ctx context.Context, j api.Job) (api.Job, error) {
	if _, err := a.service.Accept(ctx, a.caller(), string(j.ID), service.AcceptRequest{Tree: *j.Tree}); err != nil {
		return j, err
	}
	applied, err := asOwnerIfNeeded(ctx, a, func(c service.Caller) (api.Job, error) { return a.service.Apply(ctx, c, string(j.ID), false) })
	if err != nil {
		failure := fault.From(err)
		return j, failure.WithHint("%s; job %s is accepted, and remit apply %[2]s tries again", failure.Hint, j.ID)
	}
	return applied, nil
}

// followOrDetach ends a command that has set a job going: it follows the job
// until that needs someone or ends, unless --detach is given. log is where the
// job's log stood before, or nil for a new job.
func (a *app) followOrDetach(ctx context.Context, j api.Job, log *ledger.Tail) error {
	if a.detach && j.State.Active() {
		a.warn(j.Warnings)
		return present(a, j, nil, func(j api.Job) {
			a.printHeadline(j)
			a.printNext(j.Next)
		})
	}
	return a.finish(a.follow(ctx, j, log, a.askQuestion))
}

// finish presents a job that was followed, and exits as it stands.
func (a *app) finish(j api.Job, err error) error {
	if err == nil && j.State.Active() {
		a.leave("Job", string(j.ID))
		return present(a, j, nil, func(api.Job) {})
	}
	a.status = statusOfState(j.State)
	return a.presentJob(j, err)
}

// leave ends a command that was interrupted while it followed a job or a batch.
func (a *app) leave(what, id string) {
	a.status = exitInterrupted
	a.stderr.Println(what, id, "goes on. Follow it with remit wait "+id+", or stop it with remit stop "+id+".")
}

// warnOfPolicy warns about jobs that were just set going again. Their other
// warnings are about what came before.
func (a *app) warnOfPolicy(jobs ...api.Job) {
	var frozen []api.Warning
	for _, j := range jobs {
		frozen = append(frozen, lists.Filter(j.Warnings, func(w api.Warning) bool {
			return w.Code == job.WarnPolicyFrozen && !slices.Contains(frozen, w)
		})...)
	}
	a.warn(frozen)
}

func (a *app) warn(warnings []api.Warning) {
	for _, w := range warnings {
		a.stderr.printLines(display.Wrap(a.stderr.width(), caution.Render("warning:")+" "+w.Message))
	}
}

// follow shows a job's progress until it rests, passing on what answer says to
// its questions. If ctx ends first, it returns the job as last seen.
func (a *app) follow(ctx context.Context, j api.Job, log *ledger.Tail, answer func(context.Context, api.Question) string) (_ api.Job, err error) {
	if !j.State.Active() {
		return j, nil
	}
	if log == nil {
		a.stderr.Println(fmt.Sprintf("Job %s: %s", strong.Render(string(j.ID)), j.Title))
		a.warn(j.Warnings)
		if log, _, err = a.service.OpenLog(context.WithoutCancel(ctx), string(j.ID)); err != nil {
			return j, err
		}
	}
	p := &progress{screen: a.stderr, log: log, last: j}
	defer a.stderr.Status("")
	for {
		j, err = a.service.Wait(ctx, string(j.ID), service.Forever, p.show)
		if ctx.Err() != nil {
			return p.last, nil
		}
		if err != nil || j.Question == nil {
			return j, err
		}
		text := answer(ctx, *j.Question)
		if text == "" {
			return j, nil
		}
		if j, err = asOwnerIfNeeded(ctx, a, func(c service.Caller) (api.Job, error) {
			return a.service.Answer(ctx, c, string(j.ID), text)
		}); err != nil {
			return j, err
		}
		a.warnOfPolicy(j)
	}
}

// A progress shows what a job does: each step on a line of its own, and on a
// terminal a status line below them.
type progress struct {
	screen *screen
	log    *ledger.Tail
	// partial is the start of a line whose end has not been logged yet.
	partial []byte
	last    api.Job
	// phase is the last one that was announced.
	phase string
}

func (p *progress) show(j api.Job) {
	p.last = j
	_, _ = p.log.WriteTo(p) // Progress is a courtesy; the job's state is what counts.
	if !j.State.Active() {
		p.screen.Status("")
		return
	}
	phase := jobStatus(j)
	line := phase + " · " + display.Progress(j)
	if !p.screen.terminal && phase != p.phase {
		p.phase = phase
		p.screen.Println(time.Now().Format(time.TimeOnly), "["+line+"]")
	}
	const frames = `|/-\`
	frame := frames[time.Now().UnixMilli()/250%int64(len(frames))]
	p.screen.Status(display.Busy.Render(string(frame) + " " + line))
}

// Write takes new text of the log, and prints its timed lines.
func (p *progress) Write(text []byte) (int, error) {
	p.partial = append(p.partial, text...)
	end := bytes.LastIndexByte(p.partial, '\n') + 1
	for line := range strings.Lines(string(p.partial[:end])) {
		if step, ok := display.Step(line); ok {
			p.screen.Println(p.screen.fit(step))
		}
	}
	p.partial = append(p.partial[:0], p.partial[end:]...)
	return len(text), nil
}

func (a *app) readDocument(name string) (job.Document, error) {
	if name == "-" {
		return service.ReadDocument(a.stdin, "the standard input")
	}
	return service.ReadDocumentFile(a.path(name))
}
