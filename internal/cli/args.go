package cli

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"remit/internal/config"
)

// shelterText lets a task or an answer begin with a dash, as a list does. An
// argument with a space that sets no known flag goes behind a "--".
func shelterText(root *cobra.Command, args []string) []string {
	cmd, _, err := root.Find(args)
	if err != nil || slices.Contains(args, "--") {
		return args
	}
	for i := 0; i < len(args); i++ {
		name, _, hasValue := strings.Cut(args[i], "=")
		switch {
		case !strings.HasPrefix(name, "-"):
		case strings.ContainsFunc(args[i], unicode.IsSpace) && !takesValue(cmd, name):
			return slices.Concat(args[:i], args[i+1:], []string{"--", args[i]})
		case !hasValue && takesValue(cmd, name):
			i++
		}
	}
	return args
}

func takesValue(cmd *cobra.Command, arg string) (takes bool) {
	visit := func(f *pflag.Flag) {
		takes = takes || (arg == "--"+f.Name || arg == "-"+f.Shorthand && f.Shorthand != "") && f.NoOptDefVal == ""
	}
	cmd.Flags().VisitAll(visit)
	cmd.InheritedFlags().VisitAll(visit)
	return takes
}

// arguments requires between least and most of them, in the user's terms.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing: the usage is %s", cmd.UseLine())
		case len(args) > most:
			return fmt.Errorf("%.60q is one argument too many; put quotes around text and globs", args[most])
		}
		return nil
	}
}

// optional returns the i'th argument, or "".
func optional(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}

// group makes cmd the parent of subcommands, and refuses an unknown one.
func group(cmd *cobra.Command, subcommands ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(subcommands...)
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	return cmd
}

// readText reads a file argument, of which "-" is the standard input.
func (a *app) readText(name string, limit int64) (string, error) {
	if name == "-" {
		return config.ReadText(a.stdin, "the standard input", limit)
	}
	return config.ReadTextFile(a.path(name), limit)
}
