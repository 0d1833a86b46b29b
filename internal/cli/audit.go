package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"remit/internal/api"
	"remit/internal/contract"
)

func (a *app) auditCommand() *cobra.Command {
	var mission string
	cmd := &cobra.Command{
		Use:   "audit [JOB]",
		Short: "Print the audit chain, and check that it is whole",
		Long: `Print the hash-chained record of every state change and decision. The whole chain is
checked, whatever is printed; an edited, removed or reordered event gives exit 3.`,
		Example: "  remit audit\n  remit audit last",
		Args:    arguments(0, 1),
		RunE: a.action(func(ctx context.Context, args []string) error {
			audit, err := a.service.Audit(ctx, optional(args, 0), contract.MissionID(mission))
			if err != nil {
				return err
			}
			defer a.conclude(audit.Error)
			return present(a, audit, a.printAudit)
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
			fmt.Sprint(e.Seq), moment(e.At), plain(string(e.Kind)), plain(cmp.Or(string(e.Job), string(e.Mission))), plain(e.Actor), plain(string(detail)),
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
}
