package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"remit/internal/fleet"
	"remit/internal/host"
	"remit/internal/redact"
)

func statusCommand(asJSON *bool) *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "List the machines that are up, with their slots and jobs",
		Args:  cobra.NoArgs,
		RunE: connected(func(ctx context.Context, _ *host.Machine, f *fleet.Fleet) error {
			machines, err := f.Machines(ctx)
			if err != nil {
				return err
			}
			if *asJSON {
				return json.NewEncoder(os.Stdout).Encode(map[string][]fleet.Machine{"machines": machines})
			}
			return printMachines(machines)
		}),
	}
}

func printMachines(machines []fleet.Machine) error {
	if len(machines) == 0 {
		fmt.Println("No worker is up. Start one with remit-fleet worker.")
		return nil
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MACHINE\tSLOTS\tSANDBOX\tJOBS")
	for _, m := range machines {
		jobs := strings.Trim(fmt.Sprint(m.Jobs), "[]")
		fmt.Fprintln(table, redact.Printable(fmt.Sprintf("%s\t%d/%d\t%s\t%s", m.Label, len(m.Jobs), m.Slots, m.Sandbox, jobs)))
	}
	return table.Flush()
}
