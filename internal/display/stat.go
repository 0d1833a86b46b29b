package display

import (
	"fmt"
	"strconv"

	"remit/internal/api"
)

// Stat returns a line for each file of a diff, and one for their sum. The
// counts come first, so that they line up however long a path is.
func Stat(stat api.Stat) []string {
	var added, removed int
	for _, f := range stat.Files {
		added, removed = added+f.Added, removed+f.Removed
	}
	width := max(3, len(strconv.Itoa(max(added, removed)))+1)
	counts := func(added, removed int) string {
		return Good.Render(fmt.Sprintf("%*s", width, fmt.Sprint("+", added))) + " " + Bad.Render(fmt.Sprintf("%*s", width, fmt.Sprint("-", removed)))
	}
	var out []string
	for _, f := range stat.Files {
		name, size := f.Path.Display(), counts(f.Added, f.Removed)
		if f.From != "" {
			name = f.From.Display() + " → " + name
		}
		if f.Binary {
			size = Faint.Render(fmt.Sprintf("%*s", 2*width+1, "binary"))
		}
		out = append(out, size+"  "+name)
	}
	out = append(out, counts(added, removed)+"  "+Strong.Render("in "+Count(len(stat.Files), "file")))
	for _, note := range stat.Notes {
		out = append(out, Caution.Render(Plain(note)))
	}
	return out
}
