package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/lists"
	"remit/internal/service"
)

func (a *app) missionCommand() *cobra.Command {
	var draft contract.Draft
	var ttl string
	terms := func(cmd *cobra.Command) { draftFlags(cmd, &draft, &ttl) }
	open := with(&cobra.Command{
		Use:     "open OBJECTIVE",
		Short:   "Open a mission, and take a requester's lease on it",
		Example: `  remit mission open "Speed up search" --criterion "Queries use the index" --scope 'search/**'`,
		Args: cobra.MatchAll(arguments(0, 1), func(_ *cobra.Command, args []string) error {
			return refuseIf(len(args) > 0 && draft.Objective != "", "the objective is given twice")
		}),
		RunE: presenting(a, a.printMission, func(ctx context.Context, args []string) (api.Mission, error) {
			draft.Objective = cmp.Or(optional(args, 0), draft.Objective)
			return a.service.OpenMission(ctx, a.caller(), ".", draft, ttl)
		}),
	}, terms, a.holderFlag)

	show := a.onMission(&cobra.Command{
		Use:     "show MISSION",
		Short:   "Show a mission with its leases and jobs",
		Example: "  remit mission show m-x4nq2b7c",
	}, func(ctx context.Context, id contract.MissionID) (api.Mission, error) {
		return a.service.ShowMission(ctx, a.caller(), id)
	})
	show.Flags().StringVar(&a.lease, "lease", "", "show the mission of this `LEASE`")

	amend := a.onMission(&cobra.Command{
		Use:   "amend MISSION",
		Short: "Change a mission's terms",
		Long: `Change a mission's terms; each list that you give replaces the old one. That makes a
new version, revokes every lease, stops its running jobs and voids their evidence.
Their work is kept, and review or revise goes on with it under the new terms.`,
		Example: `  remit mission amend m-x4nq2b7c --scope 'search/**' --scope 'docs/**'
  remit mission amend m-x4nq2b7c --reload`,
	}, func(ctx context.Context, id contract.MissionID) (api.Mission, error) {
		return asOwnerIfNeeded(ctx, a, func(c service.Caller) (api.Mission, error) {
			return a.service.AmendMission(ctx, c, id, draft, ttl)
		})
	})
	amend.Flags().BoolVar(&draft.Reload, "reload", false, "as the owner, take .remit.toml as it is now")

	renew := a.onMission(&cobra.Command{
		Use:     "renew MISSION",
		Short:   "Extend a mission's time, without changing its terms",
		Example: "  remit mission renew m-x4nq2b7c --ttl 3d",
	}, func(ctx context.Context, id contract.MissionID) (api.Mission, error) {
		return a.service.RenewMission(ctx, a.caller(), id, ttl)
	})
	renew.Flags().StringVar(&ttl, "ttl", "", "the `DURATION` from now for which it lasts (default 7d)")

	end := a.onMission(&cobra.Command{
		Use:   "close MISSION",
		Short: "Close a mission, and stop its running jobs",
		Long: `Close a mission, and stop its running jobs. It is completed if each criterion has an
accepted or done job, and abandoned otherwise.`,
		Example: "  remit mission close m-x4nq2b7c",
	}, func(ctx context.Context, id contract.MissionID) (api.Mission, error) {
		return a.service.CloseMission(ctx, a.caller(), id)
	})

	return group(&cobra.Command{
		Use:   "mission",
		Short: "Manage missions, the contracts that jobs run under",
		Long: `A mission is a versioned contract for one repository. It keeps a copy of .remit.toml
from when it was opened. It can add checks and narrow the scope, but not loosen a rule.`,
		Example: `  remit mission open "Speed up search" --criterion "Queries use the index"`,
	}, open, a.missionListCommand(), show,
		with(amend, terms, a.leaseFlags, a.ownerFlag), with(renew, a.leaseFlags), with(end, a.leaseFlags))
}

// onMission makes cmd call do with the mission that its argument names. The argument may be left out if
// --lease is given.
func (a *app) onMission(cmd *cobra.Command, do missionVerb) *cobra.Command {
	cmd.Args = arguments(0, 1)
	cmd.RunE = presenting(a, a.printMission, func(ctx context.Context, args []string) (api.Mission, error) {
		return do(ctx, contract.MissionID(optional(args, 0)))
	})
	return cmd
}

type missionVerb = func(context.Context, contract.MissionID) (api.Mission, error)

func draftFlags(cmd *cobra.Command, d *contract.Draft, ttl *string) {
	f := cmd.Flags()
	f.StringVar(&d.Objective, "objective", "", "the `TEXT` that says what the work is for")
	f.StringArrayVar(&d.Criteria, "criterion", nil, "the `TEXT` of an outcome that the mission needs (repeatable)")
	f.StringArrayVar(&d.NonGoals, "non-goal", nil, "the `TEXT` of something that is not part of the work (repeatable)")
	f.StringArrayVar(&d.Scope, "scope", nil, "allow changes only to paths that match this `GLOB` (repeatable)")
	f.StringArrayVar(&d.Checks, "check", nil, "a `COMMAND` that each change must pass, besides those of .remit.toml (repeatable)")
	f.StringVar(ttl, "ttl", "", "let the mission last this `DURATION` from now (a new one lasts 7d)")
	// The names of the MCP arguments work too.
	plurals := map[string]string{"criteria": "criterion", "non-goals": "non-goal", "checks": "check"}
	f.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(cmp.Or(plurals[name], name))
	})
}

func (a *app) missionListCommand() *cobra.Command {
	var openOnly bool
	var limit int
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List this repository's missions, newest first",
		Example: "  remit mission list --open",
		RunE: presenting(a, a.printMissions, func(ctx context.Context, _ []string) (api.MissionList, error) {
			return a.service.ListMissions(ctx, service.Caller{}, !openOnly, limit)
		}),
	}
	cmd.Flags().BoolVar(&openOnly, "open", false, "leave out the closed ones")
	cmd.Flags().IntVar(&limit, "limit", service.DefaultListLimit, "list at most `N` missions; 0 for all")
	return cmd
}

func missionStatus(m api.Mission) string {
	if m.Status == contract.Open && m.Expired {
		return "expired"
	}
	return string(m.Status)
}

func (a *app) printMissions(list api.MissionList) {
	if len(list.Missions) == 0 {
		a.stdout.Println("No missions.")
		return
	}
	var rows [][]string
	for _, m := range list.Missions {
		met := fmt.Sprintf("%d/%d", len(m.Criteria)-len(m.Outstanding), len(m.Criteria))
		rows = append(rows, []string{
			string(m.ID), missionStatus(m), fmt.Sprint(m.Version), met, age(m.CreatedAt), plain(m.Objective),
		})
	}
	a.table([]string{"MISSION", "STATUS", "VERSION", "MET", "AGE", "OBJECTIVE"}, rows)
	if list.More {
		a.stdout.Println(faint.Render("There are older missions; --limit 0 lists all."))
	}
}

func (a *app) printMission(m api.Mission) {
	a.stdout.Println(fmt.Sprintf("%s  %s  version %d", strong.Render(string(m.ID)), missionStatus(m), m.Version))
	a.stdout.Println()
	a.row("Objective", m.Objective)
	a.row("Criteria", lists.Map(m.Criteria, func(c api.Criterion) string {
		if slices.Contains(m.Outstanding, c.ID) {
			return fmt.Sprintf("%s %s", c.ID, c.Text)
		}
		return fmt.Sprintf("%s %s %s", c.ID, good.Render("met"), c.Text)
	})...)
	a.row("Non-goals", m.NonGoals...)
	a.row("Scope", m.Permitted)
	a.row("Checks", lines(m.Checks, mostListed, describeCheck)...)
	a.row("Expires", moment(m.ExpiresAt))
	held := lists.Filter(m.Leases, func(l api.Lease) bool { return l.Status == api.LeaseActive })
	slices.Reverse(held)
	a.row("Leases", lines(held, mostListed, describeLease)...)
	a.row("Jobs", lines(m.Jobs, mostListed, func(j api.JobSummary) string {
		return strings.Join([]string{string(j.ID), string(j.Criterion), stateStyle(j.State).Render(string(j.State)), j.Title}, " ")
	})...)
	a.printNext(m.Next)
}

func (a *app) leaseCommand() *cobra.Command {
	var req service.GrantRequest
	grant := &cobra.Command{
		Use:     "grant MISSION",
		Short:   "Grant a lease",
		Example: "  remit lease grant m-x4nq2b7c --role reviewer --holder sam --ttl 2h",
		Args:    arguments(0, 1),
		RunE: presenting(a, a.printLease, func(ctx context.Context, args []string) (api.Lease, error) {
			req.Mission = cmp.Or(contract.MissionID(optional(args, 0)), req.Mission)
			return a.service.GrantLease(ctx, a.caller(), req)
		}),
	}
	f := grant.Flags()
	f.StringVar((*string)(&req.Mission), "mission", "", "the `MISSION`, in place of the argument")
	f.StringVar(&req.Role, "role", string(contract.RoleRequester), "the `ROLE`: requester, reviewer or builder")
	f.StringVar(&req.Holder, "holder", service.CommandLine, "the holder's `NAME`")
	f.StringVar(&req.TTL, "ttl", "", "the `DURATION` for which it lasts (default 24h)")
	f.StringSliceVar(&req.Criteria, "criterion", nil, "restrict it to the criterion with this `ID` (repeatable)")

	revoke := &cobra.Command{
		Use:     "revoke LEASE",
		Short:   "Revoke a lease, and stop the jobs that run under it",
		Example: "  remit lease revoke l-x4nq2b7c",
		RunE: presenting(a, a.printLease, func(ctx context.Context, args []string) (api.Lease, error) {
			return a.service.RevokeLease(ctx, a.caller(), contract.LeaseID(args[0]))
		}),
	}

	return group(&cobra.Command{
		Use:   "lease",
		Short: "Grant and revoke roles in a mission",
		Long: `A lease is one holder's time-limited role in one version of a mission.
It is not a security boundary: anyone who can run remit as you can take one.`,
		Example: "  remit lease grant m-x4nq2b7c --role reviewer --holder sam",
	}, grant, revoke)
}

func (a *app) printLease(l api.Lease) { a.stdout.Println(describeLease(l)) }

func describeLease(l api.Lease) string {
	text := fmt.Sprintf("%s %s %s", l.ID, l.Role, l.Holder)
	if len(l.Criteria) > 0 {
		text += fmt.Sprint(" for ", l.Criteria)
	}
	if l.Status != api.LeaseActive {
		return text + ", " + string(l.Status)
	}
	return text + ", until " + moment(l.ExpiresAt)
}

func (a *app) auditCommand() *cobra.Command {
	var mission string
	cmd := &cobra.Command{
		Use:   "audit [JOB]",
		Short: "Print the record of all actions, and check that it is whole",
		Long: `Print the hash-chained record of every state change and decision. The whole chain is
checked, whatever is printed; an edited, removed or reordered event gives exit 3.`,
		Example: "  remit audit\n  remit audit last",
		RunE: presenting(a, a.printAudit, func(ctx context.Context, args []string) (api.Audit, error) {
			audit, err := a.service.Audit(ctx, optional(args, 0), contract.MissionID(mission))
			a.status = statusOfError(audit.Error)
			return audit, err
		}),
	}
	cmd.Flags().StringVar(&mission, "mission", "", "print only the events of this `MISSION`")
	return cmd
}

func (a *app) printAudit(audit api.Audit) {
	var rows [][]string
	for _, e := range audit.Events {
		detail, _ := json.Marshal(e.Detail) // It was decoded from JSON.
		rows = append(rows, []string{
			fmt.Sprint(e.Seq), moment(e.At), plain(string(e.Kind)),
			plain(cmp.Or(string(e.Job), string(e.Mission))), plain(e.Actor), plain(string(detail)),
		})
	}
	if len(rows) > 0 {
		a.table([]string{"SEQ", "TIME", "EVENT", "OF", "ACTOR", "DETAIL"}, rows)
	}
	for _, b := range audit.Breaks {
		a.stdout.Println(bad.Render("Broken:"), b.Problem)
	}
	if audit.Whole {
		a.stdout.Println(good.Render("The audit chain is whole."))
	}
	a.complain(audit.Error)
}
