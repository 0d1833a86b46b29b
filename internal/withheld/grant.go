package withheld

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"remit/internal/config"
	"remit/internal/evidence"
	"remit/internal/lazy"
)

// A Grantor holds the configuration that the owner would have to edit to grant something.
type Grantor struct {
	// File is the path of the user config, and Profiles holds the profiles in it.
	File     string
	Profiles map[string]config.Profile
	// Repo is the repository, and Profile the name that its policy gives, if any.
	Repo, Profile string
}

var notBare = lazy.Regexp(`[^A-Za-z0-9_-]+`)

// Word describes lacks, and every edit that it takes to grant them. It returns the zero value if there
// is nothing to do.
func (g Grantor) Word(lacks []Lack) (w evidence.Withheld) {
	var what, steps []string
	var more config.Profile
	for _, lack := range lacks {
		what = append(what, lack.What)
		if lack.Note != "" && !slices.Contains(steps, lack.Note) {
			steps = append(steps, lack.Note)
		}
		more.Env = append(more.Env, lack.Grant.Env...)
		more.Copy = append(more.Copy, lack.Grant.Copy...)
		more.Read = append(more.Read, lack.Grant.Read...)
		more.Sockets = append(more.Sockets, lack.Grant.Sockets...)
		more.SetupRead = append(more.SetupRead, lack.Grant.SetupRead...)
		more.Ports = append(more.Ports, lack.Grant.Ports...)
		w.EditsPolicy = w.EditsPolicy || lack.InPolicy
	}
	needsProfile := len(config.Profile{}.Widen(more, "")) > 0
	if needsProfile {
		name := cmp.Or(g.Profile, notBare().ReplaceAllString(filepath.Base(g.Repo), "-"))
		var edits []string
		if lines := g.Profiles[name].Widen(more, g.Repo); len(lines) > 0 {
			settings := strings.Join(lines, "` and `")
			edits = append(edits, fmt.Sprintf("set `%s` under `[profiles.%s]` in %s", settings, key(name), g.File))
		}
		if g.Profile == "" {
			w.EditsPolicy = true
			edits = append(edits, fmt.Sprintf("put `profile = %q` at the top of %s", name, config.ProjectFile))
		}
		steps = append(edits, steps...)
	}
	if len(steps) == 0 {
		return evidence.Withheld{} // It is granted already, and so is not the cause.
	}
	w.What = strings.Join(what, ", ")
	w.Grant = strings.Join(steps, "; ")
	return w
}

// key returns name as a TOML key, quoted if necessary.
func key(name string) string {
	if notBare().MatchString(name) {
		return strconv.Quote(name)
	}
	return name
}
