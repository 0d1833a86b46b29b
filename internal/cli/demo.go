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
	"remit/internal/lists"
	"remit/internal/service"
	"remit/internal/store"
)

func (a *app) demoCommand() *cobra.Command {
	var keep, night bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch a job run in a throwaway repository, with no account",
		Long: `Run one job on a throwaway repository, with the real OpenCode and a scripted model
on loopback. It needs no account. Once OpenCode and Ponytail are installed, it
contacts nothing.`,
		Example: "  remit demo\n  remit demo --night",
		RunE: a.action(func(ctx context.Context, _ []string) error {
			if night {
				return a.demo(ctx, demo.Night, keep)
			}
			return a.demo(ctx, demo.OneJob, keep)
		}),
	}
	cmd.Flags().BoolVar(&night, "night", false, "run a small overnight batch instead, ending with its report and a landed branch")
	cmd.Flags().BoolVar(&keep, "keep", false, "keep the repository and the job, to look around afterwards")
	return cmd
}

func (a *app) demo(ctx context.Context, play demo.Play, keep bool) (err error) {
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
	fixture, err := demo.New(ctx, play, tools, string(user.Sandbox), os.Environ())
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
	if play == demo.Night {
		return a.playNight(ctx, fixture)
	}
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
	j, err = a.acceptAndApply(ctx, j)
	if err != nil || a.json {
		return a.presentJob(j, err)
	}
	var patch strings.Builder
	if _, err := a.service.Diff(ctx, &patch, string(j.ID), service.DiffRequest{}); err != nil {
		return err
	}
	// The diff is part of a longer output, so it is not paged.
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

// playNight runs the demo's batch unattended, and then lands it, as its owner would in the morning.
func (a *app) playNight(ctx context.Context, f *demo.Fixture) error {
	narrate := func(when, what string) { a.stderr.Println("\n"+strong.Render(when), what) }
	file, err := f.WriteNight()
	if err != nil {
		return err
	}
	narrate("In the evening:", "remit batch night.toml")
	b, err := a.service.Submit(ctx, a.caller(), file)
	if err != nil {
		return err
	}
	id := string(b.ID)
	a.stderr.Println("One task will meet a rate limit, one will ask, two will conflict, and one cannot be done. Main moves meanwhile.")
	if err := f.MoveMain(ctx); err != nil {
		return err
	}
	if _, err := a.service.WaitBatch(ctx, id, service.Forever, a.batchProgress()); err != nil {
		return err
	}

	narrate("In the morning:", "remit land "+id+" --mend --branch night")
	owner := a.caller()
	owner.Owner = store.ByFlag
	landing, err := a.service.Land(ctx, owner, service.LandRequest{Refs: []string{id}, Branch: "night", Mend: true})
	if err != nil {
		return err
	}
	page, err := a.writeNightPage(ctx, b.ID)
	if err != nil || a.json || landing.Branch == nil {
		return present(a, landing, err, a.printLanding)
	}
	log, err := f.Git(ctx, "log", "--oneline", string(*landing.Branch))
	if err != nil {
		return err
	}
	a.stdout.Println(display.LandingHeadline(landing))
	a.stdout.Println()
	a.row("Branch", lists.Map(strings.Split(strings.TrimSpace(log), "\n"), plain)...)
	a.row("Left", lists.Map(landing.Left, func(l api.Left) string { return plain(*l.TaskID + ": " + l.Detail) })...)
	a.stdout.printLines(display.Row(0, "Page", plain(page)))
	a.stdout.Println()
	a.stdout.Println("For a night of yours:", strong.Render("remit batch night.toml --preview"))
	return nil
}

// writeNightPage writes a batch's page to a file that outlasts the demo, and returns its path.
func (a *app) writeNightPage(ctx context.Context, id job.BatchID) (string, error) {
	page, err := batchReport(ctx, a.service, id, true)
	if err != nil {
		return "", err
	}
	f, err := os.CreateTemp("", "remit-night-*.html")
	if err != nil {
		return "", err
	}
	_, err = f.WriteString(page)
	return f.Name(), errors.Join(err, f.Close())
}
