package cli

import (
	"context"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/change"
	"remit/internal/contract"
	"remit/internal/service"
)

// steerFlags adds the flags of a command that sets a resting job going.
func (a *app) steerFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.detach, "detach", false, "return at once, instead of following the job")
	a.leaseFlags(cmd)
	a.ownerFlag(cmd)
}

// steer calls do on the job that ref names, and follows it from there.
func (a *app) steer(ctx context.Context, ref string, do func(c service.Caller, id string) (api.Job, error)) error {
	log, j, err := a.service.OpenLog(ctx, ref)
	if err != nil {
		return err
	}
	log.Skip()
	id := string(j.ID)
	if j, err = asOwnerIfNeeded(ctx, a, func(c service.Caller) (api.Job, error) { return do(c, id) }); err != nil {
		return err
	}
	if string(j.ID) != id {
		log = nil // It is a successor.
	} else if !a.detach {
		a.warnOfPolicy(j)
	}
	return a.followOrDetach(ctx, j, log)
}

// steerBatch is [app.steer] for a batch.
func (a *app) steerBatch(ctx context.Context, do func(service.Caller) (api.Batch, error)) error {
	b, err := asOwnerIfNeeded(ctx, a, do)
	if err != nil || a.detach {
		return a.presentBatch(b, err)
	}
	a.warnOfPolicy(b.Jobs...)
	return a.waitBatch(ctx, string(b.ID), service.Forever)
}

func (a *app) answerCommand() *cobra.Command {
	return with(&cobra.Command{
		Use:     "answer JOB TEXT",
		Short:   "Answer a job's open question",
		Long:    "Answer a job's open question. To choose one of its options, give the option's number.",
		Example: `  remit answer last "Round half up"`,
		RunE: a.action(func(ctx context.Context, args []string) error {
			return a.steer(ctx, args[0], func(c service.Caller, id string) (api.Job, error) {
				return a.service.Answer(ctx, c, id, args[1])
			})
		}),
	}, a.steerFlags)
}

func (a *app) overrideFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.overrides.Extend, "extend", false,
		"as the owner, let the job exceed its limits: one more round, with a fresh budget")
	cmd.Flags().StringVar((*string)(&a.overrides.Model), "model", "", "go on with another `PROVIDER/MODEL`")
	cmd.Flags().Func("patience", "allow this `DURATION` of further waiting for the provider's rate limits", func(text string) (err error) {
		a.overrides.Patience, err = contract.ParseDuration(text)
		return err
	})
}

func (a *app) reviseCommand() *cobra.Command {
	var interrupt bool
	cmd := with(&cobra.Command{
		Use:     "revise JOB [TEXT]",
		Short:   "Ask for one more round, or resume a failed, stopped or lost job",
		Example: "  remit revise last \"leave docs/ alone\"\n  remit revise last \"use the v2 API\" --interrupt\n  remit revise 7k2m --extend",
		Args: cobra.MatchAll(arguments(1, 2), func(_ *cobra.Command, args []string) error {
			return refuseIf(interrupt && service.IsBatch(args[0]), "--interrupt takes one job, and not a batch")
		}),
		RunE: a.action(func(ctx context.Context, args []string) error {
			if service.IsBatch(args[0]) {
				return a.steerBatch(ctx, func(c service.Caller) (api.Batch, error) {
					return a.service.ReviseBatch(ctx, c, args[0], optional(args, 1), a.overrides)
				})
			}
			return a.steer(ctx, args[0], func(c service.Caller, id string) (api.Job, error) {
				if interrupt {
					return a.service.Interrupt(ctx, c, id, optional(args, 1), a.overrides)
				}
				return a.service.Revise(ctx, c, id, optional(args, 1), a.overrides)
			})
		}),
	}, a.overrideFlags, a.steerFlags)
	cmd.Flags().BoolVar(&interrupt, "interrupt", false, "if the job is running, end its turn, keep its work, and go on with TEXT")
	return cmd
}

func (a *app) reviewCommand() *cobra.Command {
	var file, tree string
	cmd := with(&cobra.Command{
		Use:   "review JOB",
		Short: "Check and review a job again, or record an outside verdict",
		Long: `Check and review a job's latest snapshot again.

With --file and a reviewer's --lease, record an outside verdict instead:
  {"tree": "…", "verdict": "approve" or "request_changes", "summary": "…",
   "findings": [{"severity": "high", "file": "a.go", "line": 12, "title": "…"}],
   "prior_findings": [{"id": "F1", "status": "resolved"}]}`,
		Example: "  remit review last\n  remit review 7k2m --file verdict.json --lease l-x4nq2b7c",
		Args: cobra.MatchAll(arguments(1, 1), func(*cobra.Command, []string) error {
			return refuseIf(tree != "" && file == "", "--tree goes with --file")
		}),
		RunE: a.action(func(ctx context.Context, args []string) (err error) {
			if file == "" {
				return a.steer(ctx, args[0], func(c service.Caller, id string) (api.Job, error) {
					return a.service.Recheck(ctx, c, id, a.overrides)
				})
			}
			verdict, err := a.readText(file, contract.MaxText)
			if err != nil {
				return err
			}
			return a.steer(ctx, args[0], func(c service.Caller, id string) (api.Job, error) {
				return a.service.RecordVerdict(ctx, c, id, verdict, change.Tree(tree))
			})
		}),
	}, a.overrideFlags, a.steerFlags)
	cmd.Flags().StringVar(&file, "file", "", "record the verdict in `FILE`, or on stdin if that is -")
	cmd.Flags().StringVar(&tree, "tree", "", "the `TREE` that the verdict is about, if the file does not name it")
	cmd.MarkFlagsMutuallyExclusive("file", "extend")
	cmd.MarkFlagsMutuallyExclusive("file", "model")
	return cmd
}

func (a *app) stopCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "stop JOB",
		Short:   "Stop a job, and keep what it has written",
		Long:    "Stop a job, and return once the outcome is recorded. Its work is kept, and revise resumes it.",
		Example: "  remit stop last\n  remit stop --all",
		Args: cobra.MatchAll(arguments(0, 1), func(_ *cobra.Command, args []string) error {
			return refuseIf((len(args) == 0) != all, "name one job, or give --all")
		}),
		RunE: a.action(func(ctx context.Context, args []string) error {
			if service.IsBatch(optional(args, 0)) {
				return a.presentBatch(a.service.StopBatch(ctx, a.caller(), args[0]))
			}
			if !all {
				return a.presentJob(a.service.Stop(ctx, a.caller(), args[0]))
			}
			stopped, err := a.service.StopAll(ctx, a.caller())
			return present(a, stopped, err, func(list api.JobList) {
				if len(list.Jobs) == 0 {
					a.stdout.Println("No job is queued or running.")
				} else {
					a.printJobs(list)
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "stop every queued and running job on this machine")
	a.leaseFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("all", "lease")
	return cmd
}
