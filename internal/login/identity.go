package login

import (
	"context"
	"errors"
	"os/exec"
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
	cmd := exec.CommandContext(ctx, "git", "var", "GIT_AUTHOR_IDENT")
	cmd.Dir, cmd.Env = dir, append(without(environ, "GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR"), "LC_ALL=C")
	if email, _ := lookup(environ, "EMAIL"); email == "" {
		cmd.Env = append(cmd.Env, "EMAIL="+noEmail)
	}
	out, err := cmd.Output()
	name, rest, _ := strings.Cut(string(out), " <")
	email, _, _ := strings.Cut(rest, ">")

	cause := "no email address is set"
	switch exit, exited := errors.AsType[*exec.ExitError](err); {
	case exited:
		said := strings.TrimSpace(string(exit.Stderr))
		cause = strings.TrimPrefix(said[strings.LastIndex(said, "\n")+1:], "fatal: ")
	case err != nil:
		return Identity{}, fault.New(fault.Unavailable, "cannot ask git who you are: %w", err).WithHint("install git, and put it on PATH")
	case email != "" && email != noEmail:
		return Identity{name, email}, nil
	}
	return Identity{}, fault.New(fault.InvalidConfig, "git has no identity for you: %s", cause).
		WithHint(`run git config --global user.name "Your Name" && git config --global user.email you@example.com`)
}
