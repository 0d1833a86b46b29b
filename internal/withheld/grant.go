package withheld

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"remit/internal/config"
	"remit/internal/evidence"
)

// A Grantor is the configuration that a grant has to change.
type Grantor struct {
	// File says where the user config is, and Profiles is what it has.
	File     string
	Profiles map[string]config.Profile
	// Repo is the repository, and Profile the name that its policy gives, if any.
	Repo, Profile string
}

var notBare = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// Word names lacks, and gives every edit that it takes to grant them.
func (g Grantor) Word(lacks []Lack) (w evidence.Withheld) {
	var what, steps []string
	var more config.Profile
	for _, lack := range lacks {
		what = append(what, lack.What)
		if lack.Note != "" && !slices.Contains(steps, lack.Note) {
			steps = append(steps, lack.Note)
		}
		more.Env, more.Copy = append(more.Env, lack.Grant.Env...), append(more.Copy, lack.Grant.Copy...)
		more.Read, more.Sockets = append(more.Read, lack.Grant.Read...), append(more.Sockets, lack.Grant.Sockets...)
		more.SetupRead, more.Ports = append(more.SetupRead, lack.Grant.SetupRead...), append(more.Ports, lack.Grant.Ports...)
		w.EditsPolicy = w.EditsPolicy || lack.InPolicy
	}
	if len(config.Profile{}.Widen(more, "")) > 0 {
		name := cmp.Or(g.Profile, notBare.ReplaceAllString(filepath.Base(g.Repo), "-"))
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
	w.What, w.Grant = strings.Join(what, ", "), strings.Join(steps, "; ")
	return w
}

// key spells a name as a key of TOML.
func key(name string) string {
	if notBare.MatchString(name) {
		return strconv.Quote(name)
	}
	return name
}
