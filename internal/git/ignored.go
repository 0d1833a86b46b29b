package git

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"remit/internal/change"
	"remit/internal/lists"
)

// ListIgnored returns the untracked paths that are ignored. It does not look
// into a directory that is ignored as a whole.
func (r Repo) ListIgnored(ctx context.Context) ([]change.Path, error) {
	out, err := r.output(ctx, nil, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	return lists.Map(records(out), func(p string) change.Path { return change.Path(strings.TrimSuffix(p, "/")) }), err
}

// WhollyIgnored returns the paths that git ignores and that have nothing tracked at, below or above
// them, in any letter case. A final slash makes a path count as a directory even if it does not exist.
// The directory of r must be the work tree.
func (r Repo) WhollyIgnored(ctx context.Context, paths []change.Path) ([]change.Path, error) {
	// The prefix keeps a leading colon from being read as pathspec magic.
	asked := lists.Map(paths, func(p change.Path) change.Path { return "./" + p })
	out, err := r.output(ctx, terminated(asked, 0), "check-ignore", "--no-index", "--stdin", "-z")
	if answeredNo(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	ignored := lists.Map(records(out), func(p string) change.Path { return change.Path(strings.TrimPrefix(p, "./")) })

	if out, err = r.output(ctx, nil, "ls-files", "-z"); err != nil {
		return nil, err
	}
	tracked := map[string]bool{}
	holders := map[string]bool{} // the directories that hold a tracked file
	for _, file := range records(out) {
		file = strings.ToLower(file)
		tracked[file] = true
		for dir := path.Dir(file); dir != "." && !holders[dir]; dir = path.Dir(dir) {
			holders[dir] = true
		}
	}
	return lists.Filter(ignored, func(p change.Path) bool {
		name := path.Clean(strings.ToLower(string(p)))
		// What is tracked above a path is a submodule, or a file that it would replace.
		for above := name; above != "."; above = path.Dir(above) {
			if tracked[above] {
				return false
			}
		}
		return !holders[name]
	}), nil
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
	source, pattern, err := i.answer()
	if err != nil {
		return false, "", i.git.abort(fmt.Errorf("match %s with ignore rules: %w", path.Display(), err))
	}
	ignored = pattern != "" && !strings.HasPrefix(pattern, "!")
	if ignored && !filepath.IsAbs(source) {
		by = change.Path(source)
	}
	return ignored, by, nil
}

// answer sends the pending question, and returns the pattern that matches and the file that has it.
// Both are empty if no pattern matches.
func (i Ignorer) answer() (source, pattern string, err error) {
	if err := i.git.in.Flush(); err != nil {
		return "", "", err
	}
	var fields [4]string // source, line number, pattern, path
	for n := range fields {
		field, err := i.git.out.ReadString(0)
		if err != nil {
			return "", "", err
		}
		fields[n] = strings.TrimSuffix(field, "\x00")
	}
	return fields[0], fields[2], nil
}

// Close ends the process.
func (i Ignorer) Close() {
	_ = i.git.finish() // Its status says only whether any path was ignored.
}
