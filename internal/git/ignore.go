package git

import (
	"context"
	"fmt"
	"strings"

	"remit/internal/change"
)

// An Ignorer tells which paths the ignore rules of a work tree cover.
type Ignorer struct{ git *coprocess }

// Ignorer starts a process, which [Ignorer.Close] ends. The rules in
// excludesFile rank below those of the work tree. The index plays no part.
func (r Repo) Ignorer(ctx context.Context, excludesFile string) (*Ignorer, error) {
	d, err := r.with("-c", "core.excludesFile="+excludesFile).withEnv("GIT_FLUSH=1").
		start(ctx, "check-ignore", "--no-index", "--stdin", "-z", "--verbose", "--non-matching")
	if err != nil {
		return nil, err
	}
	return &Ignorer{d}, nil
}

// Ignored reports whether path is ignored. A rule for directories applies only
// if path is a directory in the work tree.
func (i *Ignorer) Ignored(path change.Path) (bool, error) {
	// The prefix keeps a leading colon from being read as pathspec magic.
	fmt.Fprintf(i.git.in, "./%s\x00", path)
	err := i.git.in.Flush()
	var answer [4]string // file, line, pattern, path
	for n := 0; n < len(answer) && err == nil; n++ {
		answer[n], err = i.git.out.ReadString(0)
	}
	if err != nil {
		return false, i.git.abort(fmt.Errorf("match %s with ignore rules: %w", path.Display(), err))
	}
	return answer[2] != "\x00" && !strings.HasPrefix(answer[2], "!"), nil
}

// Close ends the process.
func (i *Ignorer) Close() {
	_ = i.git.finish() // Its status says only whether any path was ignored.
}
