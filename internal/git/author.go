package git

import (
	"context"
	"errors"
	"slices"
	"strings"

	"remit/internal/fault"
)

// An Identity is the author of a commit.
type Identity struct{ Name, Email string }

func (id Identity) String() string { return id.Name + " <" + id.Email + ">" }

// noEmail stands in for the address that git would make up from the host's name.
const noEmail = "nobody@remit.invalid"

// Author returns whom git would name as the author of a commit made in dir
// with the given environment. An address that git could only guess counts as
// no identity, which is [fault.InvalidConfig].
func Author(ctx context.Context, dir string, environ []string) (Identity, error) {
	environ = slices.DeleteFunc(slices.Clone(environ), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return pair == "EMAIL=" || slices.Contains(repoVariables, name)
	})
	// Of two values for one variable, the later counts.
	r := Repo{dir: dir}.withEnv("EMAIL=" + noEmail).withEnv(environ...).withEnv("LC_ALL=C")
	out, err := r.output(ctx, nil, "var", "GIT_AUTHOR_IDENT")
	name, rest, _ := strings.Cut(out, " <")
	email, _, _ := strings.Cut(rest, ">")

	cause := "no email address is set"
	switch failure, failed := errors.AsType[*Error](err); {
	case failed:
		said := failure.Stderr
		cause = strings.TrimPrefix(said[strings.LastIndex(said, "\n")+1:], "fatal: ")
	case err != nil:
		return Identity{}, fault.New(fault.Unavailable, "cannot ask git who you are: %w", err).
			WithHint("install git, and put it on PATH")
	case email != "" && email != noEmail:
		return Identity{name, email}, nil
	}
	return Identity{}, fault.New(fault.InvalidConfig, "git has no identity for you: %s", cause).
		WithHint(`run git config --global user.name "Your Name" && git config --global user.email you@example.com`)
}
