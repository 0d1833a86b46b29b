package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/contract"
	"remit/internal/service"
)

func (a *app) leaseCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "lease",
		Short: "Grant and revoke roles in a mission",
		Long: `A lease is one holder's time-limited role in one version of a mission.
It coordinates; it does not authenticate against the local user.`,
		Example: "  remit lease grant m-x4nq2b7c --role reviewer --holder sam",
	}, a.leaseGrantCommand(), a.leaseRevokeCommand())
}

func (a *app) leaseGrantCommand() *cobra.Command {
	var req service.GrantRequest
	cmd := &cobra.Command{
		Use:     "grant MISSION",
		Short:   "Grant a lease",
		Example: "  remit lease grant m-x4nq2b7c --role reviewer --holder sam --ttl 2h",
		Args:    arguments(0, 1),
		RunE: a.action(func(ctx context.Context, args []string) error {
			req.Mission = cmp.Or(contract.MissionID(optional(args, 0)), req.Mission)
			l, err := a.service.GrantLease(ctx, a.caller(), req)
			if err != nil {
				return err
			}
			return present(a, l, a.printLease)
		}),
	}
	f := cmd.Flags()
	f.StringVar((*string)(&req.Mission), "mission", "", "the `MISSION`, in place of the argument")
	f.StringVar(&req.Role, "role", string(contract.RoleRequester), "the `ROLE`: requester, reviewer or builder")
	f.StringVar(&req.Holder, "holder", service.CommandLine, "the holder's `NAME`")
	f.StringVar(&req.TTL, "ttl", "", "the `DURATION` for which it lasts (default 24h)")
	f.StringSliceVar(&req.Criteria, "criterion", nil, "restrict it to the criterion with this `ID` (repeatable)")
	return cmd
}

func (a *app) leaseRevokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke LEASE",
		Short:   "Revoke a lease, and stop the jobs that run under it",
		Example: "  remit lease revoke l-x4nq2b7c",
		Args:    arguments(1, 1),
		RunE: a.action(func(ctx context.Context, args []string) error {
			l, err := a.service.RevokeLease(ctx, a.caller(), contract.LeaseID(args[0]))
			if err != nil {
				return err
			}
			return present(a, l, a.printLease)
		}),
	}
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
