package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/fault"
	"remit/internal/job"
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
		return fault.New(fault.InvalidArgument, "the standard input is named twice, and can be read only once").
			WithHint("put one of the texts in a file")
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
	applied, err := asOwnerIfNeeded(ctx, a, func(c service.Caller) (api.Job, error) {
		return a.service.Apply(ctx, c, string(j.ID), false)
	})
	if err != nil {
		failure := fault.From(err)
		return j, failure.WithHint("%s; job %s is accepted, and remit apply %[2]s tries again", failure.Hint, j.ID)
	}
	return applied, nil
}

func (a *app) readDocument(name string) (job.Document, error) {
	if name == "-" {
		return service.ReadDocument(a.stdin, "the standard input")
	}
	return service.ReadDocumentFile(a.path(name))
}
