package git

import (
	"context"
	"fmt"
	"strings"

	"remit/internal/change"
	"remit/internal/lazy"
)

// Metadata is the refs and the configuration that make another repository with the same objects behave
// like this one. It names no program to run, and holds no credentials.
type Metadata struct {
	// Branch is the ref that HEAD names, if any, and Tip its commit.
	Branch string `json:"branch,omitempty"`
	Tip    ID     `json:"tip,omitempty"`
	// Packed lists the branches, the remote-tracking refs and the tags, as packed-refs does.
	Packed []byte `json:"packed,omitempty"`
	// Symbolic maps each symbolic ref, such as origin/HEAD, to its target.
	Symbolic map[string]string `json:"symbolic,omitempty"`
	// Config has the user's identity, the remotes and the upstreams, as a config file does.
	Config string `json:"config,omitempty"`
}

// Metadata reads the refs of r. It leaves Config to [Repo.Settings].
func (r Repo) Metadata(ctx context.Context) (Metadata, error) {
	out, err := r.output(ctx, nil, "for-each-ref", "--format=%(HEAD)%(objectname) %(refname) %(symref)",
		"refs/heads", "refs/remotes", "refs/tags")
	m := Metadata{Symbolic: map[string]string{}}
	for line := range strings.Lines(out) {
		// A ref's name holds no space, and no other ASCII white space.
		id, rest, _ := strings.Cut(strings.TrimSuffix(line[1:], "\n"), " ")
		name, target, _ := strings.Cut(rest, " ")
		if line[0] == '*' {
			m.Branch, m.Tip = name, ID(id)
		}
		if target != "" {
			m.Symbolic[name] = target
		} else {
			m.Packed = fmt.Appendf(m.Packed, "%s %s\n", id, name)
		}
	}
	return m, err
}

// metadataKeys are the keys of [Metadata.Config].
const metadataKeys = `user\.(name|email)|core\.abbrev|remote\..+\.(url|fetch)|branch\..+\.(remote|merge)`

var (
	metadataKey = lazy.Regexp(`^(?:` + metadataKeys + `)$`)
	// login matches a URL, and captures all of it but the parts that may hold a token.
	login = lazy.Regexp(`^(.*https?://)(?:[^/]*@)?([^?]*).*|^([^/]+//[^/:@]*):[^/]*(@.*)`)
)

// configEntry writes a key such as remote.origin.url with its value, for a config file.
func configEntry(key, value string) string {
	dot := strings.LastIndexByte(key, '.')
	heading, name := key[:dot], key[dot+1:]
	if section, subsection, ok := strings.Cut(heading, "."); ok {
		heading = section + " " + quote(subsection)
	}
	return fmt.Sprintf("[%s]\n\t%s = %s\n", heading, name, quote(login().ReplaceAllString(value, "$1$2$3$4")))
}

// TreeOf returns the tree of a commit, or [ErrMissing].
func (r Repo) TreeOf(ctx context.Context, commit ID) (change.Tree, error) {
	out, err := r.output(ctx, nil, "rev-parse", "--verify", "--quiet", string(commit)+"^{tree}")
	if answeredNo(err) {
		return "", fmt.Errorf("commit %s: %w", commit, ErrMissing)
	}
	return change.Tree(strings.TrimSpace(out)), err
}
