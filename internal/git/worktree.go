package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"remit/internal/change"
	"remit/internal/fault"
)

// Locate returns the absolute paths of the work tree and of the git directory
// that all its linked work trees share.
func (r Repo) Locate(ctx context.Context) (workTree, commonDir string, err error) {
	out, err := r.output(ctx, nil, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir")
	if err != nil {
		return "", "", err
	}
	// Either path may hold a newline.
	workTree, rest, ok := strings.Cut(strings.TrimSuffix(out, "\n"), "\n/")
	if !ok || !filepath.IsAbs(workTree) {
		return "", "", fmt.Errorf("git rev-parse: unexpected output %q", out)
	}
	return workTree, "/" + rest, nil
}

// Commit returns the commit that rev names, or [ErrMissing].
func (r Repo) Commit(ctx context.Context, rev string) (ID, error) {
	missing := fmt.Errorf("revision %q: %w", rev, ErrMissing)
	if strings.HasPrefix(rev, "^") || strings.Contains(rev, "\x00") {
		return "", missing
	}
	// A search by message runs to the end of rev, and finds only commits.
	if !strings.HasPrefix(rev, ":/") {
		rev += "^{commit}"
	}
	out, err := r.output(ctx, nil, "rev-parse", "--verify", "--quiet", "--end-of-options", rev)
	// Git dies, in spite of --quiet, over an upstream or a reflog entry that is not there.
	if answeredNo(err) || err != nil && ctx.Err() == nil && strings.Contains(rev, "@{") {
		return "", missing
	}
	return ID(strings.TrimSpace(out)), err
}

// Settings are the parts of the configuration that shape a work tree.
type Settings struct {
	// FileMode says that the executable bits of files can be trusted.
	FileMode bool
	// CRLF says that a checkout may convert files that have no attributes.
	CRLF bool
	// Sparse says that tracked files may be missing on purpose.
	Sparse bool
	// ExcludesFile is the path of the user's own ignore rules. It need not exist.
	ExcludesFile string
	// Likeness is the text of [Likeness.Config].
	Likeness string
}

// Settings reads the configuration. The directory of r must be the work tree.
func (r Repo) Settings(ctx context.Context) (Settings, error) {
	out, err := r.output(ctx, nil, "config", "-z", "--get-regexp",
		`^(core\.(filemode|autocrlf|eol|excludesfile|sparsecheckout)|`+likenessKeys+`)$`)
	if err != nil && !answeredNo(err) {
		return Settings{}, err
	}
	values := map[string]string{"core.filemode": "true", "core.excludesfile": "~/.config/git/ignore"}
	if dir := os.Getenv("XDG_CONFIG_HOME"); dir != "" {
		values["core.excludesfile"] = filepath.Join(dir, "git", "ignore")
	}
	var likeness strings.Builder
	for _, record := range records(out) {
		key, value, ok := strings.Cut(record, "\n")
		if !ok {
			value = "true"
		}
		values[key] = value
		if isLikenessKey(key) {
			likeness.WriteString(configEntry(key, value))
		}
	}
	isOn := func(key string) bool {
		return !slices.Contains([]string{"", "0", "false", "no", "off", "input"}, strings.ToLower(values[key]))
	}
	excludes := values["core.excludesfile"]
	if rest, ok := strings.CutPrefix(excludes, "~/"); ok {
		excludes = filepath.Join(os.Getenv("HOME"), rest)
	} else if !filepath.IsAbs(excludes) {
		excludes = filepath.Join(r.dir, excludes)
	}
	return Settings{
		FileMode:     isOn("core.filemode"),
		CRLF:         isOn("core.autocrlf") || strings.EqualFold(values["core.eol"], "crlf"),
		Sparse:       isOn("core.sparsecheckout"),
		ExcludesFile: excludes,
		Likeness:     likeness.String(),
	}, nil
}

// A Listed path is in the index, or is neither tracked nor ignored.
type Listed struct {
	Path change.Path
	// Mode is the index's, and zero for an untracked path.
	Mode Mode
	// Repository marks a submodule or an untracked repository.
	Repository bool
}

// List returns each path once. Tracked paths need not exist in the work tree.
func (r Repo) List(ctx context.Context) ([]Listed, error) {
	out, err := r.output(ctx, nil, "ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard")
	if err != nil {
		return nil, err
	}
	lines := records(out)
	listed := make([]Listed, 0, len(lines))
	for _, line := range lines {
		if path, untracked := strings.CutPrefix(line, "? "); untracked {
			path, repository := strings.CutSuffix(path, "/")
			listed = append(listed, Listed{Path: change.Path(path), Repository: repository})
			continue
		}
		head, path, _ := strings.Cut(line, "\t")
		mode := parseMode(head[len("H "):len("H 100644")])
		listed = append(listed, Listed{change.Path(path), mode, mode == Submodule})
	}
	// A path in conflict is listed once for each side.
	return slices.CompactFunc(listed, func(a, b Listed) bool { return a.Path == b.Path }), nil
}

// IgnoresDir reports whether git ignores all of a directory, which need not exist.
func (r Repo) IgnoresDir(ctx context.Context, dir string) (bool, error) {
	err := r.run(ctx, nil, nil, "check-ignore", "--quiet", "--no-index", "--", "./"+dir+"/")
	if answeredNo(err) {
		return false, nil
	}
	return err == nil, err
}

// An Ignorer tells which paths the ignore rules of a work tree cover.
type Ignorer struct{ git *coprocess }

// Ignorer starts a process, which [Ignorer.Close] ends. The rules in
// excludesFile rank below those of the work tree. The index plays no part.
func (r Repo) Ignorer(ctx context.Context, excludesFile string) (Ignorer, error) {
	d, err := r.with("-c", "core.excludesFile="+excludesFile).withEnv("GIT_FLUSH=1").
		start(ctx, "check-ignore", "--no-index", "--stdin", "-z", "--verbose", "--non-matching")
	return Ignorer{d}, err
}

// Ignored reports whether path is ignored, and by which file of the work tree, if
// by any. A rule for directories applies only if path is a directory there.
func (i Ignorer) Ignored(path change.Path) (ignored bool, by change.Path, err error) {
	// The prefix keeps a leading colon from being read as pathspec magic.
	fmt.Fprintf(i.git.in, "./%s\x00", path)
	err = i.git.in.Flush()
	var answer [4]string // file, line, pattern, path
	for n := 0; n < len(answer) && err == nil; n++ {
		answer[n], err = i.git.out.ReadString(0)
	}
	if err != nil {
		return false, "", i.git.abort(fmt.Errorf("match %s with ignore rules: %w", path.Display(), err))
	}
	ignored = answer[2] != "\x00" && !strings.HasPrefix(answer[2], "!")
	if ignored && !filepath.IsAbs(answer[0]) {
		by = change.Path(strings.TrimSuffix(answer[0], "\x00"))
	}
	return ignored, by, nil
}

// Close ends the process.
func (i Ignorer) Close() {
	_ = i.git.finish() // Its status says only whether any path was ignored.
}

// A Checkout gives the files of a commit as git would check them out, while
// leaving the repository and its work tree alone.
type Checkout struct {
	// Converted has the paths whose attributes make them differ from their blobs,
	// each with its filter driver if it has one. See also [Settings].
	Converted map[change.Path]string

	repo Repo
	dir  string
}

// Checkout prepares a checkout of paths as commit has them. It writes only to
// scratch, which is the absolute path of an empty directory.
func (r Repo) Checkout(ctx context.Context, commit ID, paths []change.Path, scratch string) (Checkout, error) {
	r = r.withIndex(filepath.Join(scratch, "index"))
	if err := r.run(ctx, nil, nil, "read-tree", "--no-recurse-submodules", string(commit)); err != nil {
		return Checkout{}, err
	}
	out, err := r.output(ctx, terminated(paths, 0), "check-attr", "--cached", "--all", "--stdin", "-z")
	conversions := map[change.Path]string{}
	for rest := records(out); len(rest) >= 3; rest = rest[3:] {
		switch path, name, value := change.Path(rest[0]), rest[1], rest[2]; {
		case value == "unset":
		case name == "filter" && value != "set":
			conversions[path] = value
		case name == "ident", name == "working-tree-encoding", name == "eol" && value == "crlf":
			conversions[path] += "" // It keeps any filter.
		}
	}
	return Checkout{conversions, r, filepath.Join(scratch, "files")}, err
}

// Write checks out paths, and returns the directory that holds them.
// It runs the filter of any path that has one.
func (c Checkout) Write(ctx context.Context, paths []change.Path) (string, error) {
	if err := os.Mkdir(c.dir, 0o700); err != nil {
		return "", fmt.Errorf("check out: %w", err)
	}
	// With --prefix instead, the real work tree's .gitattributes would apply.
	return c.dir, c.repo.with("--work-tree="+c.dir).
		run(ctx, terminated(paths, 0), nil, "checkout-index", "-z", "--stdin")
}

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
		return Identity{}, fault.New(fault.Unavailable, "cannot ask git who you are: %w", err).WithHint("install git, and put it on PATH")
	case email != "" && email != noEmail:
		return Identity{name, email}, nil
	}
	return Identity{}, fault.New(fault.InvalidConfig, "git has no identity for you: %s", cause).
		WithHint(`run git config --global user.name "Your Name" && git config --global user.email you@example.com`)
}
