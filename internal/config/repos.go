package config

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"remit/internal/realpath"
)

// Repos is a list of absolute doublestar globs for repository roots.
type Repos []string

// Covers reports whether a glob matches where repo really is. Symbolic links
// are followed in repo, and in a glob up to its first wildcard.
func (rs Repos) Covers(repo string) bool {
	repo = realpath.Resolve(filepath.Clean(repo))
	return slices.ContainsFunc(rs, func(glob string) bool {
		// The added element makes a glob without wildcards all prefix.
		prefix, rest := doublestar.SplitPattern(glob + "/.")
		return doublestar.MatchUnvalidated(filepath.Join(quoteGlob(realpath.Resolve(prefix)), rest), repo)
	})
}

// quoteGlob returns the glob that matches only the given path.
var quoteGlob = strings.NewReplacer(
	`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`,
).Replace
