// Package demo prepares what remit demo needs: a throwaway repository with a
// real bug, and a scripted model that mends it. Everything else in the demo is
// the real thing.
package demo

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/debuglog"
	"remit/internal/lists"
	"remit/internal/opencode"
	"remit/internal/scripted"
	"remit/internal/workspace"
)

// What the demo asks for, and how it answers the builder's question.
const (
	Task   = "bytes.sh prints 1024 as \"1024 B\". It should print \"1 KiB\"."
	Answer = "Round down, as it does now"
)

//go:embed files
var files embed.FS

// A Fixture is a repository and a Remit home that share nothing with the user's.
type Fixture struct {
	// Repo is the repository, and Environ the environment to run Remit in.
	Repo    string
	Environ []string

	dir   string
	model *scripted.Server
}

// A Play says which demo a fixture's model knows.
type Play int

// The demos.
const (
	OneJob Play = iota
	Night
)

// New makes a fixture on which Remit uses the given tools and sandbox setting.
func New(ctx context.Context, play Play, tools opencode.Tools, sandbox string, environ []string) (*Fixture, error) {
	dir, err := os.MkdirTemp("", "remit-demo-")
	if err != nil {
		return nil, fmt.Errorf("set up the demo: %w", err)
	}
	f := &Fixture{dir: dir, Repo: filepath.Join(dir, "repo")}
	if err := f.build(ctx, play, tools, sandbox, environ); err != nil {
		return nil, errors.Join(fmt.Errorf("set up the demo: %w", err), f.Close())
	}
	return f, nil
}

func (f *Fixture) build(ctx context.Context, play Play, tools opencode.Tools, sandbox string, environ []string) (err error) {
	model := script
	if play == Night {
		model = nightScript()
	}
	if f.model, err = scripted.Serve(model); err != nil {
		return err
	}
	// Nothing of the user's own accounts, settings or proxies comes along.
	f.Environ = lists.Filter(environ, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"PATH", "LANG", "LC_ALL", "TERM", "TZ", "GORACE", debuglog.Variable}, name)
	})
	f.Environ = append(f.Environ,
		"HOME="+filepath.Join(f.dir, "home"), "REMIT_HOME="+f.Home(), "OPENCODE_CONFIG_CONTENT="+f.model.Config())

	content := map[string][]byte{
		"home/.gitconfig": []byte("[user]\n\tname = Remit demo\n\temail = demo@remit.invalid\n"),
		"remit/config.toml": fmt.Appendf(nil, "sandbox = %q\nkeep_awake = false\n[opencode]\npath = %q\n[ponytail]\ndir = %q\n",
			sandbox, tools.Executable, tools.PonytailDir()),
	}
	for from, to := range map[string]string{
		"bytes.sh": "bytes.sh", "test.sh": "test.sh", "sizes_test.sh": "tests/sizes_test.sh",
		"remit.toml": ".remit.toml", "gitignore": ".gitignore", "CHANGES.md": "CHANGES.md",
	} {
		if content["repo/"+to], err = files.ReadFile("files/" + from); err != nil {
			return err
		}
	}
	for name, data := range content {
		path := filepath.Join(f.dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)); err != nil {
			return err
		}
	}
	if _, err := f.Git(ctx, "init", "--quiet"); err != nil {
		return err
	}
	return f.commit(ctx, "Print sizes for people")
}

func (f *Fixture) commit(ctx context.Context, subject string) error {
	_, err := f.Git(ctx, "add", ".")
	if err == nil {
		_, err = f.Git(ctx, "commit", "--quiet", "--message", subject)
	}
	return err
}

// Git runs git in the repository, and returns what that prints.
func (f *Fixture) Git(ctx context.Context, args ...string) (string, error) {
	git := exec.CommandContext(ctx, "git", args...)
	git.Dir, git.Env = f.Repo, append(slices.Clone(f.Environ), "GIT_CONFIG_NOSYSTEM=1")
	var out strings.Builder
	git.Stdout, git.Stderr = &out, &out
	if err := debuglog.Run(git); err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, &out)
	}
	return out.String(), nil
}

// Home returns the fixture's REMIT_HOME.
func (f *Fixture) Home() string { return filepath.Join(f.dir, "remit") }

// StopModel ends the scripted model, and leaves the files.
func (f *Fixture) StopModel() error {
	if f.model == nil {
		return nil
	}
	return f.model.Close()
}

// Close ends the scripted model, and deletes the files.
func (f *Fixture) Close() error { return errors.Join(f.StopModel(), workspace.RemoveAll(f.dir)) }
