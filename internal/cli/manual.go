package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Commands returns the tree of commands, to be described and not to be run.
func Commands() *cobra.Command { return new(app).rootCommand() }

// An entry is what the manual says of one command.
type entry struct {
	name, usage, summary, details, example string
	options                                []option
}

// An option is a flag as it is typed, and what it does.
type option struct{ spelling, meaning string }

func entryOf(cmd *cobra.Command) entry {
	e := entry{
		name: cmd.CommandPath(), usage: strings.TrimSuffix(cmd.UseLine(), " [flags]"), summary: cmd.Short + ".",
		details: cmp.Or(cmd.Long, cmd.Short+"."), example: strings.TrimPrefix(strings.ReplaceAll(cmd.Example, "\n  ", "\n"), "  "),
	}
	if cmd.Name() == "completion" {
		// Cobra's own text only points at the help of each shell.
		e.usage, e.details = e.name+" bash|zsh|fish|powershell", e.summary
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			e.options = append(e.options, optionOf(f))
		}
	})
	return e
}

func optionOf(f *pflag.Flag) option {
	placeholder, meaning := pflag.UnquoteUsage(f)
	spelling := strings.TrimSpace("--" + f.Name + " " + placeholder)
	if f.Shorthand != "" {
		spelling = "-" + f.Shorthand + ", " + spelling
	}
	switch f.DefValue {
	case "", "false", "0", "0s", "[]":
	default:
		meaning += " (default " + f.DefValue + ")"
	}
	return option{spelling, meaning}
}

// entries describes the commands below parent, in the order of the help.
func entries(parent *cobra.Command) (all []entry) {
	for _, cmd := range parent.Commands() {
		if !cmd.IsAvailableCommand() {
			continue
		}
		if all = append(all, entryOf(cmd)); cmd.Name() != "completion" {
			all = append(all, entries(cmd)...)
		}
	}
	return all
}

// paragraphs splits help text. Those that are indented must keep their lines.
func paragraphs(text string, each func(paragraph string, verbatim bool)) {
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		each(paragraph, strings.Contains("\n"+paragraph, "\n  "))
	}
}

var markdownText = strings.NewReplacer("*", `\*`, "<", `\<`, "|", `\|`, "[", `\[`, "~", `\~`)

// Reference returns an index of the commands and a section on each, in Markdown.
func Reference() string {
	var b strings.Builder
	all := entries(Commands())
	b.WriteString("| Command | Does |\n|---|---|\n")
	for _, e := range all {
		fmt.Fprintf(&b, "| [`%s`](#%s) | %s |\n", e.name, strings.ReplaceAll(e.name, " ", "-"), markdownText.Replace(e.summary))
	}
	for _, e := range all {
		fmt.Fprintf(&b, "\n### %s\n\n`%s`\n", e.name, e.usage)
		paragraphs(e.details, func(paragraph string, verbatim bool) {
			if verbatim {
				fmt.Fprintf(&b, "\n```text\n%s\n```\n", paragraph)
			} else {
				fmt.Fprintf(&b, "\n%s\n", markdownText.Replace(paragraph))
			}
		})
		if len(e.options) > 0 {
			b.WriteString("\n| Flag | Meaning |\n|---|---|\n")
		}
		for _, o := range e.options {
			fmt.Fprintf(&b, "| `%s` | %s |\n", strings.ReplaceAll(o.spelling, "|", `\|`), markdownText.Replace(o.meaning))
		}
		fmt.Fprintf(&b, "\n```sh\n%s\n```\n", e.example)
	}
	return b.String()
}

var (
	roffGlyphs  = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`)
	roffRequest = regexp.MustCompile(`(?m)^\.`)
	notASCII    = regexp.MustCompile(`[^[:ascii:]]`)
)

// roff escapes text so that a man page shows it as it is.
func roff(text string) string {
	text = roffRequest.ReplaceAllLiteralString(roffGlyphs.Replace(text), `\&.`)
	return notASCII.ReplaceAllStringFunc(text, func(r string) string { return fmt.Sprintf(`\[u%04X]`, []rune(r)[0]) })
}

// ManPage returns remit(1) for the given release.
func ManPage(release string) string {
	var b strings.Builder
	root := Commands()
	fmt.Fprintf(&b, ".TH REMIT 1 \"\" \"Remit %s\"\n.nh\n.ad l\n.SH NAME\nremit \\- %s\n", roff(release), roff(root.Short))
	b.WriteString(".SH SYNOPSIS\n.B remit\n.I COMMAND\n.RI [ ARGUMENTS ]\n.RI [ FLAGS ]\n.SH DESCRIPTION\n")
	entryOf(root).writeRoff(&b)
	b.WriteString(".SH COMMANDS\n")
	for _, e := range entries(root) {
		fmt.Fprintf(&b, ".SS %s\n", roff(e.usage))
		e.writeRoff(&b)
	}
	b.WriteString(".SH EXIT STATUS\n")
	for _, s := range exitMeanings {
		fmt.Fprintf(&b, ".TP\n.B %d\n%s\n", s.status, roff(s.meaning))
	}
	b.WriteString(".SH SEE ALSO\nThe manual, which a package installs in\n.IR share/doc/remit/docs .\n")
	return b.String()
}

func (e entry) writeRoff(b *strings.Builder) {
	paragraphs(e.details, func(paragraph string, verbatim bool) {
		if verbatim {
			fmt.Fprintf(b, ".PP\n.nf\n%s\n.fi\n", roff(paragraph))
		} else {
			fmt.Fprintf(b, ".PP\n%s\n", roff(paragraph))
		}
	})
	for _, o := range e.options {
		fmt.Fprintf(b, ".TP\n\\fB%s\\fR\n%s\n", roff(o.spelling), roff(o.meaning))
	}
	fmt.Fprintf(b, ".PP\n.RS 4\n.nf\n%s\n.fi\n.RE\n", roff(e.example))
}

var exitMeanings = []struct {
	status  int
	meaning string
}{
	{exitOK, "Success."},
	{exitFailure, "Remit, the machine or the job failed."},
	{exitBadInput, "The input was wrong."},
	{exitRefused, "A rule refused the request."},
	{exitNeedsYou, "The job needs an answer, a verdict or a decision."},
	{exitOutOfTime, "The wait ran out of time, and the job goes on."},
	{exitInterrupted, "The command was interrupted."},
}
