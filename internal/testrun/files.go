package testrun

import (
	"io"
	"iter"
	"os"
	"path/filepath"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"remit/internal/change"
)

// maxReport bounds what is read of one file.
const maxReport = 256 << 20

// reports yields the name and the content of each regular file below dir that matches
// pattern. A command wrote them, so no link is followed out of dir, and no pipe is waited for.
func reports(dir, pattern string) iter.Seq2[string, io.Reader] {
	return func(yield func(string, io.Reader) bool) {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return
		}
		defer root.Close()
		names, _ := doublestar.Glob(root.FS(), pattern, doublestar.WithFilesOnly(), doublestar.WithNoFollow())
		for _, name := range names {
			f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
			if err != nil {
				continue
			}
			info, err := f.Stat()
			more := err != nil || !info.Mode().IsRegular() || yield(name, io.LimitReader(f, maxReport))
			f.Close()
			if !more {
				return
			}
		}
	}
}

// inTree returns the path in the tree of an absolute one that the command reported, or "" if it lies outside.
func (req Request) inTree(path string) change.Path {
	if rel, err := filepath.Rel(req.Inside, path); err == nil && filepath.IsLocal(rel) {
		return change.Path(rel)
	}
	return ""
}
