package sandbox

import (
	"os"
	"path/filepath"
	"slices"
)

// Finds reports whether a command is certain to find a program on its PATH. It does not look in the
// workspace or the private home, so the command may find a program for which Finds is false.
func (b Box) Finds(s Spec, program string) bool {
	p, err := b.plan(s)
	return err == nil && slices.ContainsFunc(filepath.SplitList(p.searchPath()), func(dir string) bool {
		path, ok := resolve(filepath.Join(dir, program))
		info, err := os.Stat(path)
		return ok && err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o001 != 0 &&
			!within(p.inside.workspace, dir) && !p.shared.at(path).conceals()
	})
}

// Hides returns a function that reports whether a command is unable to read a file of the user's at
// its usual path. Without a sandbox, it reports the files that the command would not find through its
// $HOME or its workspace.
func (b Box) Hides(s Spec) (func(path string) bool, error) {
	p, err := b.plan(s)
	return func(path string) bool { return p.shared.at(realPath(path)).conceals() }, err
}

// ListMissing returns a command line that prints each of programs that cannot be started, one on a
// line. The script opens each program that it finds, since some levels let a file be seen but not
// read.
func ListMissing(programs ...string) []string {
	const script = `for name; do
		(path=$(command -v -- "$name") && case $path in /*) : <"$path"; esac) 2>/dev/null || printf '%s\n' "$name"
	done`
	return append([]string{"/bin/sh", "-c", script, "sh"}, programs...)
}
