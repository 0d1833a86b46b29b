package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"remit/internal/connect"
	"remit/internal/contract"
	"remit/internal/job"
	"remit/internal/lists"
	"remit/internal/service"
)

// addCompletion adds shell completion for every argument and flag below root. The placeholder in the help,
// such as JOB or STATE, decides what is offered.
func (a *app) addCompletion(root *cobra.Command) {
	a.completeTree(root)
	root.InitDefaultCompletionCmd()
	examples := map[string]string{
		"bash":       "  source <(remit completion bash)",
		"zsh":        "  source <(remit completion zsh)",
		"fish":       "  remit completion fish | source",
		"powershell": "  remit completion powershell | Out-String | Invoke-Expression",
	}
	if cmd, _, err := root.Find([]string{"completion"}); err == nil {
		cmd.Short, cmd.Example = "Print a shell script that completes commands and ids", examples["bash"]
		for _, shell := range cmd.Commands() {
			shell.Example = examples[shell.Name()]
		}
	}
}

// takesBatch lists the commands whose JOB may be a batch.
var takesBatch = []string{"show", "wait", "watch", "stop", "revise", "rebase", "accept", "apply", "land", "diff", "verify", "report"}

func (a *app) completeTree(cmd *cobra.Command) {
	if cmd.ValidArgs == nil && cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			placeholders := strings.Fields(cmd.Use)[1:]
			if len(args) >= len(placeholders) && !strings.Contains(cmd.Use, "...") {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			placeholder := strings.Trim(placeholders[min(len(args), len(placeholders)-1)], "[.]")
			if placeholder == "JOB" && slices.Contains(takesBatch, cmd.Name()) {
				placeholder = "JOB|BATCH"
			}
			return a.complete(cmd, placeholder, typed)
		}
	}
	register := func(f *pflag.Flag) {
		// A flag that has a completion of its own keeps it.
		_ = cmd.RegisterFlagCompletionFunc(f.Name, func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			placeholder, _ := pflag.UnquoteUsage(f)
			return a.complete(cmd, placeholder, typed)
		})
	}
	cmd.Flags().VisitAll(register)
	cmd.PersistentFlags().VisitAll(register)
	for _, sub := range cmd.Commands() {
		a.completeTree(sub)
	}
}

// keywords holds the fixed choices, by their placeholder.
var keywords = map[string][]string{
	"STATE":  words(job.States()...),
	"LANE":   words(contract.Coding, contract.Other),
	"HOW":    words(contract.Ask, contract.Decide),
	"WHO":    words(contract.ExecutorWorker, contract.ExecutorSelf),
	"ROLE":   words(contract.RoleRequester, contract.RoleReviewer, contract.RoleBuilder),
	"NEED":   words(contract.NeedShell, contract.NeedNetwork, contract.NeedGitHub, contract.NeedBrowser),
	"CLIENT": words(connect.Claude, connect.Codex, connect.Cursor),
}

// complete returns the values for a placeholder that begin with typed.
func (a *app) complete(cmd *cobra.Command, placeholder, typed string) ([]string, cobra.ShellCompDirective) {
	choices := keywords[placeholder]
	switch placeholder {
	case "FILE", "PATH", "GLOB":
		return nil, cobra.ShellCompDirectiveDefault
	case "DIR":
		return nil, cobra.ShellCompDirectiveFilterDirs
	case "JOB", "JOB|BATCH", "REV|JOB", "MISSION":
		choices = a.ids(cmd, placeholder)
	}
	choices = lists.Filter(choices, func(choice string) bool { return strings.HasPrefix(choice, typed) })
	return choices, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

// ids returns the ids for a placeholder, each with its description. On an error it returns none, since a
// completion has nowhere to show one.
func (a *app) ids(cmd *cobra.Command, placeholder string) []string {
	if a.connect(os.Environ()) != nil {
		return nil
	}
	known, _ := a.service.Names(cmd.Context())
	var names []service.Name
	if len(known.Jobs) > 0 {
		names = append([]service.Name{{ID: service.Last, About: "the newest job of this repository"}}, known.Jobs...)
	}
	switch placeholder {
	case "MISSION":
		names = known.Missions
	case "JOB|BATCH":
		names = append(names, known.Batches...)
	}
	return lists.Map(names, func(n service.Name) string { return cobra.CompletionWithDesc(n.ID, plain(n.About)) })
}

func words[S ~string](values ...S) []string {
	return lists.Map(values, func(s S) string { return string(s) })
}
