package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/demo"
	"remit/internal/display"
	"remit/internal/job"
	"remit/internal/service"
)

func (a *app) demoCommand() *cobra.Command {
	var keep bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See the whole path on a throwaway repository, with no account",
		Long: `Run one job on a throwaway repository, with the real OpenCode and a scripted model
on loopback. It needs no account. Once OpenCode and Ponytail are installed, it
contacts nothing.`,
		Example: "  remit demo",
		RunE:    a.action(func(ctx context.Context, _ []string) error { return a.demo(ctx, keep) }),
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "keep the repository and the job, to look around afterwards")
	return cmd
}

func (a *app) demo(ctx context.Context, keep bool) (err error) {
	a.stderr.Println(strong.Render("The model in this demo is scripted:"), "its words are canned, and it needs no account.")
	a.stderr.Println("OpenCode, the sandbox, the checks and the gates are real.")
	a.stderr.Println()
	user, err := a.service.UserConfig()
	if err != nil {
		return err
	}
	tools, err := a.service.Locator(user).Ensure(ctx)
	if err != nil {
		return err
	}
	fixture, err := demo.New(ctx, tools, string(user.Sandbox), os.Environ())
	if err != nil {
		return err
	}
	a.dir = fixture.Repo
	if err := a.connect(fixture.Environ); err != nil {
		return errors.Join(err, fixture.Close())
	}
	defer func() {
		// After Ctrl-C the job must not go on, since its model will be gone.
		_, stopErr := a.service.StopAll(context.WithoutCancel(ctx), a.caller())
		err = errors.Join(err, stopErr)
		if !keep {
			err = errors.Join(err, fixture.Close())
			return
		}
		err = errors.Join(err, fixture.StopModel())
		a.stderr.Println(fmt.Sprintf("Look around with: REMIT_HOME=%s remit -C %s show last",
			fixture.Home(), fixture.Repo))
	}()
	return a.playDemo(ctx, keep)
}

func (a *app) playDemo(ctx context.Context, keep bool) error {
	j, err := a.service.Start(ctx, a.caller(), service.StartRequest{Task: demo.Task})
	if err != nil {
		return err
	}
	j, err = a.follow(ctx, j, nil, func(context.Context, api.Question) string {
		a.stderr.Println(caution.Render("The demo answers:"), demo.Answer)
		return demo.Answer
	})
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	if j.State != job.Ready {
		return a.finish(j, nil)
	}
	if j, err = a.acceptAndApply(ctx, j); err != nil || a.json {
		return a.presentJob(j, err)
	}
	var patch strings.Builder
	if _, err := a.service.Diff(ctx, &patch, string(j.ID), service.DiffRequest{}); err != nil {
		return err
	}
	// Amid other output, it does without a pager.
	a.stdout.Println()
	a.stdout.printLines(slices.Collect(display.Patch(patch.String())))
	a.stdout.Println()
	if !keep {
		j.Ledger = "" // It is about to be deleted.
	}
	a.printJob(j)
	a.stdout.Println()
	if !keep {
		a.stdout.Println("The demo's files are gone again; --keep leaves them.")
	}
	a.stdout.Println("In a repository of yours:", strong.Render(`remit run "…" --check "your tests"`))
	return nil
}
