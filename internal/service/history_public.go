package service

import (
	"regexp"
	"strings"

	"remit/internal/redact"
	"remit/internal/sandbox"
)

// A place is a directory of this machine, with what stands for it elsewhere.
type place struct {
	// path matches the directory, and in its groups any name that touches it.
	path *regexp.Regexp
	name string
}

// places lists the directories that a job's texts may name, the inner first.
func (s *Service) places(repo string) []place {
	var places []place
	add := func(dir, below, name string) {
		if dir = strings.TrimRight(dir, "/"); dir != "" {
			pattern := regexp.QuoteMeta(strings.ToValidUTF8(dir, "\uFFFD")) + below
			places = append(places, place{regexp.MustCompile(`(\w?)` + pattern + `([\w-]?)`), name})
		}
	}
	add(sandbox.FixedWorkspace, "", ".")
	add(s.data().Project(repo), `/workspaces/[\w-]+`, ".")
	add(repo, "", ".")
	add(s.dirs.Cache, "", "[cache]")
	add(s.dirs.Data, "", "[data]")
	add(s.getenv("HOME"), "", "~")
	return places
}

// hide replaces p in text, but not as a part of another path: with /root as
// the home, cmd/root/a.go and /rootfs stay.
func (p place) hide(text string) string {
	return p.path.ReplaceAllStringFunc(text, func(match string) string {
		if parts := p.path.FindStringSubmatch(match); parts[1] != "" || parts[2] != "" {
			return match
		}
		return p.name
	})
}

// Public returns text without credentials and control characters, and without
// the paths of the repository, of Remit's own files and of the user's home.
func (h History) Public(text string) string {
	text = h.redactor.String(redact.Printable(text))
	for _, p := range h.places {
		text = p.hide(text)
	}
	return text
}
