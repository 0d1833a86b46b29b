// Package manual writes the help of all commands as one man page, and as Markdown.
// Only packaging and tests link it. Its tests generate the marked parts of docs/
// from the code:
//
//	go test ./internal/manual -update
//
// It does not use cobra/doc, which repeats the global flags on a page for each
// command, and in a man page shows "--check=[]" for "--check COMMAND".
package manual

import (
	"cmp"
	"embed"
	"fmt"
	"io"
	"regexp"
	"strings"
	"text/template"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

//go:embed *.tmpl
var files embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"roff":     roff,
	"markdown": Markdown,
	"cell":     strings.NewReplacer("|", `\|`).Replace,
	"anchor":   strings.NewReplacer(" ", "-").Replace,
	"indented": regexp.MustCompile(`(?m)^  `).MatchString,
}).ParseFS(files, "*.tmpl"))

var markup = strings.NewReplacer("*", `\*`, "<", `\<`, "[", `\[`, "~", `\~`)

// Markdown escapes plain text, so that a page shows it as it is.
func Markdown(text string) string { return markup.Replace(text) }

// WriteReference writes an index of the commands below root, the global flags, and a section on each command.
func WriteReference(w io.Writer, root *cobra.Command) error {
	return templates.ExecuteTemplate(w, "reference.md.tmpl", page{Root: entryOf(root), Commands: entries(root)})
}

// WriteManPage writes remit(1) for the given release.
func WriteManPage(w io.Writer, root *cobra.Command, release string) error {
	return templates.ExecuteTemplate(w, "remit.1.tmpl", page{release, entryOf(root), entries(root)})
}

// A page is what a template shows.
type page struct {
	Release  string
	Root     entry
	Commands []entry
}

// An entry is what the manual says of one command.
type entry struct {
	Name, Usage, Summary, Example string
	Paragraphs                    []string
	Flags                         []flag
}

// A flag is how one is typed, and what it does.
type flag struct{ Spelling, Meaning string }

// entries describes the commands below parent, in the order of the help.
func entries(parent *cobra.Command) (all []entry) {
	for _, cmd := range parent.Commands() {
		e := entryOf(cmd)
		if cmd.Name() == "completion" {
			// Cobra's own text only points at the help of each shell.
			e.Usage, e.Paragraphs = e.Name+" bash|zsh|fish|powershell", []string{e.Summary + "."}
			all = append(all, e)
		} else if cmd.IsAvailableCommand() {
			all = append(append(all, e), entries(cmd)...)
		}
	}
	return all
}

func entryOf(cmd *cobra.Command) entry {
	e := entry{
		Name:       cmd.CommandPath(),
		Usage:      strings.TrimSuffix(cmd.UseLine(), " [flags]"),
		Summary:    cmd.Short,
		Example:    strings.TrimPrefix(strings.ReplaceAll(cmd.Example, "\n  ", "\n"), "  "),
		Paragraphs: strings.Split(cmp.Or(cmd.Long, cmd.Short+"."), "\n\n"),
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			e.Flags = append(e.Flags, flagOf(f))
		}
	})
	return e
}

func flagOf(f *pflag.Flag) flag {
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
	return flag{spelling, meaning}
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
